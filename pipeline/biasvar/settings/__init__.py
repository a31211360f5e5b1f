"""What every table of settings is made of: validation, axes, formulas, and Python objects."""
