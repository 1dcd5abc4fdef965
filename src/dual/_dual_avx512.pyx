"""Dual coordinate descent, compiled for the avx512 target."""

include "dual/dual.pxi"
