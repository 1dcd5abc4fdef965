"""The loops of _text, compiled for the avx512 target."""

include "text/scan.pxi"
