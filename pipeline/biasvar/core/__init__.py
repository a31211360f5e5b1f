"""The numerical core: arrays in, arrays out. It knows nothing of labels, files or Dask."""
