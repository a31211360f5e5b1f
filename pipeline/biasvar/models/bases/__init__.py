"""The kinds of `model.basis`. A new one is a file here and a row in `BASES`."""

from biasvar.models.bases import custom, local, polynomials, random, sine
from biasvar.models.bases.basis import Basis

BASES: dict[str, type[Basis]] = {
    "polynomial": polynomials.Polynomial,
    "legendre": polynomials.Orthogonal,
    "chebyshev": polynomials.Orthogonal,
    "sine": sine.Sine,
    "gaussian": local.Centred,
    "sigmoid": local.Centred,
    "tanh": local.Centred,
    "kernel": local.Kernel,
    "linear": polynomials.FirstInputs,
    "relu": random.Random,
    "cosine": random.Random,
    "custom": custom.Custom,
    "python": custom.PythonBasis,
}
