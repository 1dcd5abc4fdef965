# The loops of dual coordinate descent. solvers/dual.py owns the arrays and decides.

from libc.math cimport copysign, sqrtf
from libc.stdint cimport int64_t, uint32_t, uint64_t

include "common/rows.pxi"

cdef extern from "dual/certificate.h" namespace "lrcore" nogil:
    cdef struct Descent:
        Rows rows
        int lanes
        bint scaled
        const float* squares
        const float* own_squares
        const float* row_scales
        const double* doubts
        float* reach
        float* logits
        float* shares
        float* weights
        float* bias
        float* imbalance
        const float* bias_square

    cdef struct Certificate:
        int64_t n_rows
        const double* own_squares
        const double* row_scales
        const double* row_weights
        const double* penalties
        const double* corrections
        double* margins
        double* coefficients
        double* dual_weights
        double* losses
        double* entropies
        double* own_norms

    void sweep(const Descent& d, const int64_t* order, int64_t count, float damping, double* gaps)
    double survey(
        const Descent& d, int64_t n_rows, const float* attention, float* importance,
        double* curvatures, double* costs,
    )
    void measure_imbalance(const Descent& d, const Certificate& c, double* sums, double* slopes)
    void certify(const Descent& d, const Certificate& c, int64_t first, int64_t last)


cdef float* floats(float[:, ::1] array):
    return &array[0, 0] if array.shape[0] else NULL


cdef double* doubles(double[:, ::1] array):
    return &array[0, 0] if array.shape[0] else NULL


cdef inline uint64_t next_random(uint64_t* state) noexcept nogil:
    """SplitMix64."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = state[0]
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef void shuffle_runs(int64_t* order, int64_t count, int64_t run, uint64_t* seed) noexcept nogil:
    """Shuffle whole runs of neighbours. Where they are cut changes from call to call."""
    cdef uint64_t state = seed[0]
    cdef int64_t skipped = min(<int64_t>(next_random(&state) % run), count)
    cdef int64_t i, j, other
    order += skipped
    for i in range(1, (count - skipped) // run):
        other = (<uint32_t>next_random(&state) * <uint64_t>(i + 1)) >> 32
        for j in range(run):
            order[i * run + j], order[other * run + j] = order[other * run + j], order[i * run + j]
    seed[0] = state


@cython.final
@cython.auto_pickle(False)
cdef class Loops:
    """Loops over the arrays of a `State`, which has 1, 4 or 8 lanes and under 2^32 rows.

    Those that read entries are given a window of the matrix. Methods that only pass their
    arguments on are described in the headers.
    """

    cdef object state
    cdef Descent descent
    cdef int64_t n_rows
    cdef uint64_t seed

    def __init__(self, const int64_t[::1] indptr, state, uint64_t seed):
        cdef float[:, ::1] per_lane = state.per_lane
        cdef const double[::1] doubts = state.doubts
        self.state, self.seed = (indptr, state), seed
        self.n_rows = indptr.shape[0] - 1
        self.descent.rows.indptr = &indptr[0]
        self.descent.lanes = per_lane.shape[1]
        self.descent.scaled = state.scaled
        self.descent.squares = floats(state.squares)
        self.descent.own_squares = floats(state.own_squares)
        self.descent.row_scales = floats(state.row_scales)
        if doubts is not None:
            self.descent.doubts = &doubts[0]
        self.descent.reach = floats(state.reach)
        self.descent.logits = floats(state.logits)
        self.descent.shares = floats(state.shares)
        self.descent.weights = floats(state.columns)
        self.descent.bias = &per_lane[0, 0]
        self.descent.imbalance = &per_lane[1, 0]
        self.descent.bias_square = &per_lane[2, 0]

    def weigh(
        self, int lane, const double[::1] source, const int32_t[::1] codes, double penalty,
        double[:, ::1] row_weights,
    ):
        """Give a lane its signed row weights, and the reach that follows from them."""
        cdef int64_t row, lanes = self.descent.lanes
        cdef double weight
        with nogil:
            for row in range(self.n_rows):
                weight = copysign(source[row], codes[row] - 0.5)
                row_weights[row, lane] = weight
                self.descent.reach[row * lanes + lane] = <float>(weight / penalty)

    def survey(
        self, const float[::1] attention, float[::1] importance, double[::1] curvatures,
        double[::1] costs,
    ):
        cdef double total
        with nogil:
            total = survey(
                self.descent, self.n_rows, &attention[0], &importance[0], &curvatures[0], &costs[0]
            )
        return total

    def schedule(
        self, float[::1] importance, float scale, float least, float[::1] credit,
        int64_t run, int64_t[::1] order,
    ):
        """Put the rows that are due in `order`, shuffled. Return how many, and their entries.

        Each round a row earns sqrt(scale * importance) of a visit, but from `least` to 1.
        A row that no lane trains on has no importance, and earns nothing.
        """
        cdef const int64_t* indptr = self.descent.rows.indptr
        cdef int64_t row, count = 0, entries = 0
        cdef float rate
        cdef int due
        with nogil:
            for row in range(self.n_rows):
                rate = min(max(sqrtf(importance[row] * scale), least), <float>1)
                credit[row] += rate if importance[row] > 0 else <float>0
            for row in range(self.n_rows):
                due = credit[row] >= 1
                credit[row] -= due
                order[count] = row
                count += due
                entries += due * (indptr[row + 1] - indptr[row])
            shuffle_runs(&order[0], count, run, &self.seed)
        return count, entries

    def sweep(self, window, const int64_t[::1] order, float damping, double[::1] gaps):
        cdef Descent descent = self.descent
        descent.rows = rows_of(window)
        with nogil:
            sweep(descent, &order[0], order.shape[0], damping, &gaps[0])

    def measure_imbalance(self, double[:, ::1] row_weights, double[::1] sums, double[::1] slopes):
        cdef Certificate c
        c.n_rows = self.n_rows
        c.row_weights = doubles(row_weights)
        with nogil:
            measure_imbalance(self.descent, c, &sums[0], &slopes[0])

    def certify(
        self, window, int64_t first, int64_t last, double[:, ::1] own_squares,
        double[:, ::1] row_scales, double[:, ::1] row_weights, const double[::1] penalties,
        const double[::1] corrections, double[:, ::1] margins, double[:, ::1] coefficients,
        double[:, ::1] dual_weights, double[:, ::1] sums,
    ):
        cdef Descent descent = self.descent
        descent.rows = rows_of(window)
        cdef Certificate c
        c.n_rows = self.n_rows
        c.own_squares = doubles(own_squares)
        c.row_scales = doubles(row_scales)
        c.row_weights = doubles(row_weights)
        c.penalties = &penalties[0]
        c.corrections = &corrections[0]
        c.margins = doubles(margins)
        c.coefficients = doubles(coefficients)
        c.dual_weights = doubles(dual_weights)
        c.losses, c.entropies, c.own_norms = &sums[0, 0], &sums[1, 0], &sums[2, 0]
        with nogil:
            certify(descent, c, first, last)

    def add_norms(
        self, double[:, ::1] dual_weights, double[:, ::1] column_scales, double[::1] primal,
        double[::1] dual,
    ):
        """Add each lane's sum of squares, of its own weights and of `dual_weights`.

        If scaled, those are the weights of the scaled columns, which `dual_weights` become.
        """
        cdef const float* weights = self.descent.weights
        cdef bint scaled = self.descent.scaled
        cdef int64_t column, lane, lanes = self.descent.lanes
        cdef double weight, scale
        with nogil:
            for column in range(dual_weights.shape[0]):
                for lane in range(lanes):
                    weight = weights[column * lanes * (1 + scaled) + lane]
                    if scaled:
                        scale = column_scales[column, lane]
                        weight /= scale if scale else 1.0
                        dual_weights[column, lane] *= scale
                    primal[lane] += weight * weight
                    dual[lane] += dual_weights[column, lane] * dual_weights[column, lane]
