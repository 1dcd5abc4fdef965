"""The loops of _text, compiled for the avx2 target."""

include "text/scan.pxi"
