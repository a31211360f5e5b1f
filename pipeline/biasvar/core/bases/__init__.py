"""Feature maps. Each module builds `Family` values for one kind of basis."""
