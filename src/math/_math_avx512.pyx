"""The math kernels, compiled for AVX-512."""

include "math/math.pxi"
