"""The math kernels, compiled for AVX2."""

include "math/math.pxi"
