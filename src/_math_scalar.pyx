"""The math kernels, compiled for any CPU."""

include "math.pxi"
