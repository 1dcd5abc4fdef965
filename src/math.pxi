# Everything in a _math_<target> module.

include "rows.pxi"
include "matrix.pxi"
include "passes.pxi"
include "vectors.pxi"
include "columns.pxi"
