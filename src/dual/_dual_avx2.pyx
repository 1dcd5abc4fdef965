"""Dual coordinate descent, compiled for the avx2 target."""

include "dual/dual.pxi"
