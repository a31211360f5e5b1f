"""What the user asked for: the study file, its formulas and tables, and the plan of work."""
