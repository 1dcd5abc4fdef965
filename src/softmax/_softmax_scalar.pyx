"""Dual ascent for softmax, compiled for the scalar target."""

include "softmax/softmax.pxi"
