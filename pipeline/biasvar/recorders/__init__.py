"""From fits to named statistics."""
