"""From a file, a data frame or arrays to a `Table`."""

from biasvar.data.tables.arrays import from_arrays, inputs_like
from biasvar.data.tables.cells import folded
from biasvar.data.tables.frames import is_frame
from biasvar.data.tables.read import read_inputs, read_table
from biasvar.data.tables.reading import Reading

__all__ = ["Reading", "folded", "from_arrays", "inputs_like", "is_frame", "read_inputs", "read_table"]
