"""The kinds of basis."""
