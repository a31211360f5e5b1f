"""Ways to turn samples into fitted functions. Each is a `Learner`."""
