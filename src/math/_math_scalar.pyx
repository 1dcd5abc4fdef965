"""The math kernels, compiled for any CPU."""

include "math/math.pxi"
