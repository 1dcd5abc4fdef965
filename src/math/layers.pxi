# The last steps of a fastText model.

cdef extern from "math/layers.h" namespace "lrcore" nogil:
    enum:
        PANEL
    void times_panels(const float*, int64_t n_rows, int64_t depth, const float*, int64_t, double*)
    void descend_tree(const double* odds, const int32_t* children, int64_t n_forks, double* out)

PANEL_COLUMNS = PANEL


def project(const float[:, ::1] rows, const float[:, :, ::1] panels, double[:, ::1] out):
    """out = rows @ matrix, where panels[p] is the matrix's p-th run of PANEL_COLUMNS columns."""
    cdef int64_t n_rows = rows.shape[0], depth = rows.shape[1]
    if n_rows:
        with nogil:
            times_panels(&rows[0, 0], n_rows, depth, &panels[0, 0, 0], out.shape[1], &out[0, 0])


def leaf_logs(const double[:, ::1] odds, const int32_t[:, ::1] children, double[:, ::1] out):
    """Find each leaf's log probability. Forks are numbered on from the leaves, the root last."""
    cdef int64_t row, n_leaves = out.shape[1]
    cdef vector[double] reached = vector[double](3 * n_leaves)
    with nogil:
        for row in range(odds.shape[0]):
            descend_tree(&odds[row, 0], &children[0, 0], n_leaves - 1, reached.data())
            memcpy(&out[row, 0], reached.data(), n_leaves * sizeof(double))
