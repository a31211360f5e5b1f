"""Where training and test data come from: random streams, simulated laws, and tables."""
