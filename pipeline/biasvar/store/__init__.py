"""The Dataset, and the folder that holds it with its manifest and checkpoints."""
