"""What numba compiles. It allocates nothing and checks no index: its callers provide arrays that fit.

Nothing here may raise, as a `range` with a variable step can, since numba is not loaded when it runs.
"""
