"""The loops over a sparse matrix that wait on memory. Wider vectors would gain them nothing."""

include "common/rows.pxi"
include "matrix/layout.pxi"
include "matrix/tables.pxi"
