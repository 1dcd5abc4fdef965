"""The loops of _text, compiled for the scalar target."""

include "text/scan.pxi"
