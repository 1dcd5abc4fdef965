"""Dual ascent for softmax, compiled for the avx512 target."""

include "softmax/softmax.pxi"
