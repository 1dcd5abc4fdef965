# The loops of dual ascent for softmax. The softmax modules of solvers/ own the arrays and decide.
# Functions that only pass their arguments on are described in the headers.

from libc.stdint cimport int32_t, int64_t, uint16_t

include "common/rows.pxi"

cdef extern from "softmax/ascent.h" namespace "lrcore" nogil:
    const int REGISTER_LANES "lrcore::LANES"
    const float ABSENT_MARGIN "lrcore::ABSENT"
    const int N_VARIATE_SHIFTS "lrcore::VARIATE_SHIFTS"

    cdef enum Place:
        UNUSED
        LONE
        RARE

    cdef struct Design:
        Rows rows
        const double* column_scale
        const double* row_scale
        const double* reach
        const int32_t* codes
        const int32_t* places
        int width

    cdef cppclass Residuals[T]:
        T* values
        uint16_t* classes
        int32_t* lengths
        int slots

    cdef cppclass Model:
        float* table
        Rows rare
        Residuals[float] residuals

    cdef struct Round:
        float* bias
        float* imbalance
        float bias_square
        float damping
        float least_share
        const float* variates
        float* gaps
        float* costs

    void tally(
        const Design& d, const int64_t* rows, int64_t count, int32_t* counts, double* squares
    )
    void transpose(
        const Design& d, const int64_t* rows, int64_t count, int64_t* cursors, int32_t* out_rows,
        double* out_values,
    )
    void sweep(
        const Design& d, const Model& model, const Round& round, const int64_t* order, int64_t count
    ) except +
    void write_margins(
        const Design& d, const Model& model, const double* bias, const int64_t* rows, int64_t count,
        int n_classes, double* out,
    ) except +
    void write_dense(
        const Design& d, const Model& model, int64_t first, int64_t last, int n_classes, double* out
    ) except +
    int64_t write_sparse(
        const Design& d, const Model& model, int64_t first, int64_t last, int n_classes,
        int64_t* lengths, int32_t* classes, double* weights,
    ) except +

cdef extern from "softmax/certificate.h" namespace "lrcore" nogil:
    cdef struct Balancing:
        const double* tilts
        const double* outflows
        const double* inflows

    double sum_losses(
        const Design& d, const Model& model, const double* bias, const int64_t* rows, int64_t count
    ) except +
    void sum_imbalances(
        const Design& d, const Model& model, const int64_t* rows, int64_t count, double* imbalances,
        double* flows,
    ) except +
    double balance(
        const Design& d, const Model& model, const Balancing& how, const int64_t* rows,
        int64_t count, double* residuals, double* pooled,
    ) except +
    double sum_squares[T](
        const Rows& columns, int64_t first, int64_t last, const Residuals[T]& residuals, int width,
        const double* pooled, const double* inflows,
    ) except +

LANES = REGISTER_LANES
ABSENT = ABSENT_MARGIN
VARIATE_SHIFTS = N_VARIATE_SHIFTS
UNUSED_PLACE, LONE_PLACE, RARE_PLACE = UNUSED, LONE, RARE


# An empty array has no item 0, but its address is harmless.
@cython.boundscheck(False)
cdef void* address(array, str dtype) except? NULL:
    """The data of a C-contiguous array, which must outlive its use. None gives NULL."""
    if array is None:
        return NULL
    if array.dtype != dtype or not array.flags.c_contiguous:
        raise TypeError(f"expected a contiguous array of {dtype}")
    cdef const unsigned char[::1] data = array.reshape(-1).view("u1")
    return <void*>&data[0]


cdef Design design_of(rows, window=None) except *:
    """View a `TrainingRows`, with a window of its matrix if entries are to be read."""
    cdef Rows entries = Rows(NULL, NULL, NULL, False)
    if window is not None:
        entries = rows_of(window)
    return Design(
        entries,
        <double*>address(rows.column_scale, "f8"),
        <double*>address(rows.row_scale, "f8"),
        <double*>address(rows.reach, "f8"),
        <int32_t*>address(rows.codes, "i4"),
        <int32_t*>address(rows.places, "i4"),
        rows.width,
    )


cdef Model model_of(weights) except *:
    """View a `DualWeights`."""
    cdef Model model
    model.table = <float*>address(weights.table, "f4")
    model.rare = rows_of(weights.rare)
    model.residuals.values = <float*>address(weights.residuals, "f4")
    model.residuals.classes = <uint16_t*>address(weights.classes, "u2")
    model.residuals.lengths = <int32_t*>address(weights.lengths, "i4")
    model.residuals.slots = weights.residuals.shape[1]
    return model


def count_features(rows, window, const int64_t[::1] chosen, counts, double[::1] squares):
    cdef Design d = design_of(rows, window)
    cdef int32_t* out = <int32_t*>address(counts, "i4")
    with nogil:
        tally(d, &chosen[0], chosen.shape[0], out, &squares[0])


def fill_columns(rows, window, const int64_t[::1] chosen, cursors, columns):
    cdef Design d = design_of(rows, window)
    cdef int64_t* at = <int64_t*>address(cursors, "i8")
    cdef Rows out = rows_of(columns)
    with nogil:
        transpose(d, &chosen[0], chosen.shape[0], at, <int32_t*>out.indices, <double*>out.values)


def improve_rows(weights, window, const int64_t[::1] order, ascent):
    cdef Design d = design_of(weights.rows, window)
    cdef Model model = model_of(weights)
    cdef Round round = Round(
        <float*>address(ascent.bias, "f4"),
        <float*>address(ascent.imbalance, "f4"),
        ascent.bias_square,
        ascent.damping,
        ascent.least_share,
        <float*>address(ascent.variates, "f4"),
        <float*>address(ascent.gaps, "f4"),
        <float*>address(ascent.costs, "f4"),
    )
    with nogil:
        sweep(d, model, round, &order[0], order.shape[0])


def margins(weights, const double[::1] bias, window, const int64_t[::1] chosen, double[:, ::1] out):
    cdef Design d = design_of(weights.rows, window)
    cdef Model model = model_of(weights)
    with nogil:
        write_margins(d, model, &bias[0], &chosen[0], chosen.shape[0], out.shape[1], &out[0, 0])


def dense_weights(weights, int64_t first, int64_t last, double[:, ::1] out):
    cdef Design d = design_of(weights.rows)
    cdef Model model = model_of(weights)
    with nogil:
        write_dense(d, model, first, last, out.shape[1], &out[0, 0])


def sparse_weights(weights, int64_t first, int64_t last, int64_t[::1] lengths, classes, values):
    cdef Design d = design_of(weights.rows)
    cdef Model model = model_of(weights)
    cdef int n_classes = weights.rows.n_classes
    cdef int32_t* out_classes = <int32_t*>address(classes, "i4")
    cdef double* out = <double*>address(values, "f8")
    cdef int64_t count
    with nogil:
        count = write_sparse(d, model, first, last, n_classes, &lengths[0], out_classes, out)
    return count


def losses(weights, const double[::1] bias, window, const int64_t[::1] chosen):
    cdef Design d = design_of(weights.rows, window)
    cdef Model model = model_of(weights)
    cdef double total
    with nogil:
        total = sum_losses(d, model, &bias[0], &chosen[0], chosen.shape[0])
    return total


def add_imbalances(weights, const int64_t[::1] chosen, double[::1] imbalances, flows):
    cdef Design d = design_of(weights.rows)
    cdef Model model = model_of(weights)
    cdef double* out = <double*>address(flows, "f8")
    with nogil:
        sum_imbalances(d, model, &chosen[0], chosen.shape[0], &imbalances[0], out)


def balance_rows(
    weights,
    const double[:, ::1] how,
    const int64_t[::1] chosen,
    double[:, ::1] residuals,
    double[::1] pooled,
):
    cdef Design d = design_of(weights.rows)
    cdef Model model = model_of(weights)
    cdef Balancing moves = Balancing(&how[0, 0], &how[1, 0], &how[2, 0])
    cdef double entropy
    with nogil:
        entropy = balance(d, model, moves, &chosen[0], len(chosen), &residuals[0, 0], &pooled[0])
    return entropy


def squares(
    weights, columns, int64_t first, int64_t last, residuals, pooled, const double[::1] inflows
):
    """The residuals are the weights' own, or float64 ones for the same classes."""
    cdef Model model = model_of(weights)
    cdef Rows view = rows_of(columns)
    cdef const double* pool = <double*>address(pooled, "f8")
    cdef int width = inflows.shape[0]
    cdef double total
    if residuals is weights.residuals:
        with nogil:
            total = sum_squares[float](view, first, last, model.residuals, width, pool, &inflows[0])
        return total
    cdef Residuals[double] exact
    exact.values = <double*>address(residuals, "f8")
    exact.classes, exact.lengths = model.residuals.classes, model.residuals.lengths
    exact.slots = model.residuals.slots
    with nogil:
        total = sum_squares[double](view, first, last, exact, width, pool, &inflows[0])
    return total
