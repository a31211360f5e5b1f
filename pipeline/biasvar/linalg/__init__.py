"""The numerical core: arrays in, arrays out. It knows nothing of settings, labels, files or Dask."""
