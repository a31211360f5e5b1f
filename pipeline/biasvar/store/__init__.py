"""A store as bytes: its folder, lock, manifest, checkpoint files and Zarr files."""
