# Everything in a _math_<target> module.

include "common/rows.pxi"
include "math/products.pxi"
include "math/passes.pxi"
include "math/vectors.pxi"
include "math/columns.pxi"
include "math/sketches.pxi"
include "math/layers.pxi"
