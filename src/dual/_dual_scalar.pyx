"""Dual coordinate descent, compiled for the scalar target."""

include "dual/dual.pxi"
