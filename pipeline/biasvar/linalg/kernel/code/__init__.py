"""What numba compiles. It allocates nothing and checks no index: its callers provide arrays that fit."""
