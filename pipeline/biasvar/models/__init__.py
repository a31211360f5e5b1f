"""The kinds of model. Each has its settings, its fit, its cost and its labels in one file."""
