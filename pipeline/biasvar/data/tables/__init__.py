"""From a file (`read.py`), or from data frames and arrays (`arrays.py`), to a `Table`."""
