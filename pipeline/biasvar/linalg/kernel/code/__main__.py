"""Writes the machine code of all entries to the standard output."""

import sys

import llvmlite.binding as llvm

from biasvar.linalg.kernel.code import cholesky, entries, fits, householder, sums
from biasvar.linalg.kernel.machine_code import machine

if __name__ == "__main__":
    module, target = entries.linked(cholesky, fits, householder, sums), machine()
    # Seeing the whole program, LLVM finds that nothing raises, and drops the calls that would report it.
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    # The loops are so short that the branches around an unrolled one cost more than it saves.
    options.loop_unrolling = options.loop_vectorization = False
    builder = llvm.create_pass_builder(target, options)
    builder.getModulePassManager().run(module, builder)
    needed = [own.name for own in module.functions if own.is_declaration and not own.name.startswith("llvm.")]
    if needed:
        sys.exit(f"this numba's code needs {', '.join(needed)}")
    sys.stdout.buffer.write(target.emit_object(module))
