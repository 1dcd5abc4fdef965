"""Dual ascent for softmax, compiled for the avx2 target."""

include "softmax/softmax.pxi"
