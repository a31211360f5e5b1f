"""Statistics as functions of arrays: moments that merge, losses, their splits and standard errors."""
