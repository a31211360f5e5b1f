"""Ways to choose the coefficients of a model that is linear in them. Each is a `Solver`."""
