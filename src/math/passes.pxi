# Trips through the matrix for the loss and its derivatives.
#
# A trip goes by chunks of rows: their margins, then one vector loop over the margins, then the
# rows again while they are still in the first-level cache.

from libc.math cimport fabs, log1p
from libc.string cimport memcpy
from libcpp.vector cimport vector

cdef extern from "math/design.h" namespace "lrcore" nogil:
    cdef struct Design:
        Rows rows
        const double* lone
        int64_t n_lone
        int64_t n_columns
        int64_t width

    void design_dot(
        const Design& design, int64_t first, int64_t last, const double* parameters, double* out
    )
    void design_add(
        const Design& design, int64_t first, int64_t last, const double* scales, double* target,
        bint squared,
    )
    void add_lanes(const double* rows, int64_t count, int64_t width, double* totals)

cdef extern from "math/classes.h" namespace "lrcore" nogil:
    double row_max(const double* scores, int64_t width)
    double row_sum(const double* scores, int64_t width)
    void best_of_row(const double* scores, int64_t width, int64_t count, int64_t* columns)

cdef enum:
    CHUNK = 64


cdef inline void two_class_terms(
    int64_t count, const double* signed_weights, const double* margins, double* losses,
    double* residuals, double* curvatures
) noexcept nogil:
    """Find each row's loss, and its first and second derivative."""
    cdef int64_t i
    cdef double error, small, large
    # Short loops let the CPU overlap more of their long chains. Outputs serve as scratch.
    for i in range(count):
        curvatures[i] = exp_negative(-fabs(margins[i]))
    for i in range(count):
        losses[i] = log1p_unit(curvatures[i])
    for i in range(count):
        error = -margins[i] if signed_weights[i] > 0 else margins[i]
        small = curvatures[i]
        large = 1 / (1 + small)
        losses[i] = fabs(signed_weights[i]) * (losses[i] + (error if error > 0 else 0.0))
        curvatures[i] = fabs(signed_weights[i]) * small * large * large
        residuals[i] = -signed_weights[i] * large * (1.0 if error > 0 else small)


cdef inline void add_doubts(
    int64_t count, int64_t width, const double* doubts, const double* signed_weights,
    const double* margins, double* losses, double* residuals
) noexcept nogil:
    """Give each row's doubt to its other class, which adds a multiple of the margin to its loss."""
    cdef int64_t row, i
    for row in range(count):
        for i in range(row * width, (row + 1) * width):
            losses[i] += signed_weights[i] * doubts[row] * margins[i]
            residuals[i] += signed_weights[i] * doubts[row]


cdef inline void softmax_rows(
    int64_t count, int64_t width, double* margins, double* out
) noexcept nogil:
    """Write probabilities to `out`, and lower each row's margins so that its largest is 0."""
    cdef int64_t row, i
    cdef double top, total
    for row in range(count):
        top = row_max(margins + row * width, width)
        for i in range(row * width, (row + 1) * width):
            # Not a plain subtraction, which would make NaN of an infinite top.
            margins[i] = 0.0 if margins[i] == top else margins[i] - top
    for i in range(count * width):
        out[i] = exp_negative(margins[i])
    for row in range(count):
        total = row_sum(out + row * width, width)
        for i in range(row * width, (row + 1) * width):
            out[i] /= total


cdef inline double multinomial_terms(
    int64_t width, int32_t code, double weight, const double* p, double* margins, double* curvatures
) noexcept nogil:
    """Return one row's loss, find its curvatures, and replace its lowered margins by residuals."""
    cdef int64_t k, top = 0
    cdef double rest = 0, loss
    for k in range(width):
        top = k if margins[k] == 0 else top
    # Summing the others keeps the digits that 1 - p[top] would lose.
    for k in range(width):
        rest += 0.0 if k == top else p[k]
    loss = log1p(rest / p[top]) - margins[code]
    for k in range(width):
        margins[k] = weight * p[k]
        curvatures[k] = weight * p[k] * (1 - p[k])
    margins[code] = -weight * (rest if code == top else 1 - p[code])
    curvatures[top] = weight * p[top] * rest
    return weight * loss


def sigmoids(const double[::1] margins, double[::1] out):
    cdef int64_t i
    with nogil:
        for i in range(margins.shape[0]):
            out[i] = sigmoid(margins[i])


def two_class_losses(const double[::1] margins, const int32_t[::1] codes, double[::1] out):
    cdef int64_t i
    with nogil:
        for i in range(margins.shape[0]):
            out[i] = softplus(margins[i] * (1 - 2 * codes[i]))


def softmaxes(const double[:, ::1] margins, double[:, ::1] out):
    cdef int64_t width = margins.shape[1], chunk, first, count
    cdef vector[double] lowered = vector[double](CHUNK * width)
    with nogil:
        for chunk in range((margins.shape[0] + CHUNK - 1) // CHUNK):
            first = chunk * CHUNK
            count = min(<int64_t>CHUNK, margins.shape[0] - first)
            memcpy(lowered.data(), &margins[first, 0], count * width * sizeof(double))
            softmax_rows(count, width, lowered.data(), &out[first, 0])


def best_columns(const double[:, ::1] scores, int64_t[:, ::1] out):
    """Find the columns of each row's few highest scores, falling. Of equals, the first wins."""
    cdef int64_t width = scores.shape[1], count = out.shape[1], row
    cdef vector[int64_t] columns = vector[int64_t](width)
    with nogil:
        for row in range(scores.shape[0]):
            best_of_row(&scores[row, 0], width, count, columns.data())
            memcpy(&out[row, 0], columns.data(), count * sizeof(int64_t))


def add_outer_products(
    const double[:, ::1] rows, const double[::1] row_weights, double[:, ::1] out
):
    """out += rows.T @ (row_weights * rows)"""
    cdef int64_t row, j, k
    cdef double scale
    with nogil:
        for row in range(rows.shape[0]):
            for j in range(rows.shape[1]):
                scale = row_weights[row] * rows[row, j]
                for k in range(rows.shape[1]):
                    out[j, k] += scale * rows[row, k]


@cython.final
@cython.auto_pickle(False)
cdef class Trips:
    """The trips through one matrix. Each covers rows first to last, and adds to its outputs.

    `parameters`, and the outputs of their shape, are laid out as design.h says. `moments` may
    be None. Otherwise moments[0] gains X'd for the curvatures d, and moments[1], if it is
    there, the same with X squared.
    """

    cdef Design design
    cdef object matrix
    cdef const double[::1] lone

    @cython.boundscheck(False)
    def __cinit__(self, matrix, int64_t n_columns, const double[::1] lone, int64_t width):
        self.matrix = matrix
        self.lone = lone
        self.design.rows = rows_of(matrix)
        self.design.lone = &lone[0]
        self.design.n_lone = lone.shape[0]
        self.design.n_columns = n_columns
        self.design.width = width

    def margins(
        self, int64_t first, int64_t last, const double[:, ::1] parameters, double[:, ::1] out
    ):
        """Set out[row] to the row's margins."""
        cdef int64_t end
        with nogil:
            while first < last:
                end = min(first + CHUNK, last)
                design_dot(self.design, first, end, &parameters[0, 0], &out[first, 0])
                first = end

    def two_class(
        self,
        int64_t first,
        int64_t last,
        const double[:, ::1] parameters,
        const double[:, ::1] signed_weights,
        const double[::1] doubts,
        double[::1] loss,
        double[:, ::1] gradient,
        double[:, ::1] curvatures,
        double[:, :, ::1] moments,
    ):
        """Loss and gradient of a model a lane. A negative row weight marks the negative class.

        With soft labels, `doubts` has the part of each that is not of its row's class. Sets
        `curvatures` for each row, if there are moments.
        """
        cdef int64_t width = self.design.width, end
        cdef vector[double] scratch = vector[double](4 * CHUNK * width)
        cdef const double* weights
        cdef double* margins = scratch.data()
        cdef double* residuals = margins + CHUNK * width
        cdef double* losses = residuals + CHUNK * width
        cdef double* bends = losses + CHUNK * width
        with nogil:
            while first < last:
                end = min(first + CHUNK, last)
                if moments is not None:
                    bends = &curvatures[first, 0]
                design_dot(self.design, first, end, &parameters[0, 0], margins)
                weights = &signed_weights[first, 0]
                two_class_terms((end - first) * width, weights, margins, losses, residuals, bends)
                if doubts is not None:
                    add_doubts(
                        end - first, width, &doubts[first], weights, margins, losses, residuals
                    )
                add_lanes(losses, end - first, width, &loss[0])
                self.add_derivatives(first, end, residuals, bends, &gradient[0, 0], moments)
                first = end

    def multinomial(
        self,
        int64_t first,
        int64_t last,
        const double[:, ::1] parameters,
        const int32_t[::1] codes,
        const double[::1] row_weights,
        double[::1] loss,
        double[:, ::1] gradient,
        double[:, ::1] probabilities,
        double[:, :, ::1] moments,
    ):
        """Loss and gradient with a class a lane. Sets `probabilities`, if there are moments."""
        cdef int64_t width = self.design.width, end, row, at
        cdef vector[double] scratch = vector[double](3 * CHUNK * width)
        cdef double* margins = scratch.data()
        cdef double* bends = margins + CHUNK * width
        cdef double* p = bends + CHUNK * width
        cdef double total
        with nogil:
            while first < last:
                end = min(first + CHUNK, last)
                if moments is not None:
                    p = &probabilities[first, 0]
                design_dot(self.design, first, end, &parameters[0, 0], margins)
                softmax_rows(end - first, width, margins, p)
                total = 0
                for row in range(first, end):
                    at = (row - first) * width
                    total += multinomial_terms(
                        width, codes[row], row_weights[row], p + at, margins + at, bends + at
                    )
                loss[0] += total
                self.add_derivatives(first, end, margins, bends, &gradient[0, 0], moments)
                first = end

    cdef inline void add_derivatives(
        self,
        int64_t first,
        int64_t last,
        const double* residuals,
        const double* curvatures,
        double* gradient,
        double[:, :, ::1] moments,
    ) noexcept nogil:
        cdef int64_t power
        design_add(self.design, first, last, residuals, gradient, False)
        if moments is not None:
            for power in range(moments.shape[0]):
                design_add(self.design, first, last, curvatures, &moments[power, 0, 0], power)

    def two_class_hessian(
        self,
        int64_t first,
        int64_t last,
        const double[:, ::1] direction,
        const double[:, ::1] curvatures,
        double[:, ::1] out,
    ):
        """The Hessian of the loss times `direction`."""
        cdef int64_t width = self.design.width, end, i
        cdef vector[double] changes = vector[double](CHUNK * width)
        cdef const double* bends
        with nogil:
            while first < last:
                end = min(first + CHUNK, last)
                design_dot(self.design, first, end, &direction[0, 0], changes.data())
                bends = &curvatures[first, 0]
                for i in range((end - first) * width):
                    changes[i] *= bends[i]
                design_add(self.design, first, end, changes.data(), &out[0, 0], False)
                first = end

    def multinomial_hessian(
        self,
        int64_t first,
        int64_t last,
        const double[:, ::1] direction,
        const double[:, ::1] probabilities,
        const double[::1] row_weights,
        double[:, ::1] out,
    ):
        """The Hessian of the loss times `direction`."""
        cdef int64_t width = self.design.width, end, row, k
        cdef vector[double] changes = vector[double](CHUNK * width)
        cdef double* change
        cdef double mean
        with nogil:
            while first < last:
                end = min(first + CHUNK, last)
                design_dot(self.design, first, end, &direction[0, 0], changes.data())
                for row in range(first, end):
                    change = &changes[(row - first) * width]
                    mean = 0
                    for k in range(width):
                        mean += probabilities[row, k] * change[k]
                    for k in range(width):
                        change[k] = row_weights[row] * probabilities[row, k] * (change[k] - mean)
                design_add(self.design, first, end, changes.data(), &out[0, 0], False)
                first = end
