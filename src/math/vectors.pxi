# The solvers' arithmetic on parameter arrays, whose last row is the bias.

cdef extern from "math/vectors.h" namespace "lrcore" nogil:
    double inner_product(const double* a, const double* b, int64_t count)
    void add_lane_products(
        const double* a, const double* b, int64_t count, int64_t width, double* totals
    )
    void centre_and_scale(
        const double* residual, const double* means, const double* shift, const double* scales,
        int64_t count, int64_t width, double* out,
    )
    void centre_rows(double* rows, int64_t count, int64_t width)
    double shrink(double x, double amount)
    void descend(
        double* weights, double* gradient, double rate, const double* penalties, int64_t count,
        int64_t width, double* squares,
    )


def inner(const double[:, ::1] a, const double[:, ::1] b):
    """The sum of a * b."""
    cdef double total = 0
    if a.shape[0]:
        with nogil:
            total = inner_product(&a[0, 0], &b[0, 0], a.shape[0] * a.shape[1])
    return total


def combine(double[:, ::1] target, double keep, const double[:, ::1] source, double scale):
    """target = keep * target + scale * source"""
    cdef int64_t i
    cdef double* out = &target[0, 0]
    cdef const double* other = &source[0, 0]
    with nogil:
        for i in range(target.shape[0] * target.shape[1]):
            out[i] = keep * out[i] + scale * other[i]


def centre_classes(double[:, ::1] parameters):
    """Take from each row its mean."""
    with nogil:
        centre_rows(&parameters[0, 0], parameters.shape[0], parameters.shape[1])


def precondition(
    const double[:, ::1] residual,
    const double[:, ::1] means,
    const double[:, ::1] scales,
    double[:, ::1] out,
):
    """Multiply by `scales` in the coordinates where each column has had its mean taken off."""
    cdef int64_t count = out.shape[0] - 1, width = out.shape[1], lane
    cdef vector[double] shift = vector[double](width)
    cdef vector[double] moved = vector[double](width)
    with nogil:
        for lane in range(width):
            shift[lane] = -residual[count, lane]
        centre_and_scale(
            &residual[0, 0], &means[0, 0], shift.data(), &scales[0, 0], count, width, &out[0, 0]
        )
        add_lane_products(&means[0, 0], &out[0, 0], count, width, moved.data())
        for lane in range(width):
            out[count, lane] = residual[count, lane] * scales[count, lane] - moved[lane]


def gradient_step(
    double[:, ::1] parameters,
    double[:, ::1] gradient,
    double rate,
    double bias_rate,
    const double[::1] penalties,
    double[::1] squares,
):
    """Step down the loss gradient plus each lane's L2 penalty, and clear the gradient.

    Sets `squares` to each lane's sum of squared weights after the step.
    """
    cdef int64_t count = parameters.shape[0] - 1, width = parameters.shape[1], lane
    with nogil:
        for lane in range(width):
            parameters[count, lane] -= bias_rate * gradient[count, lane]
            gradient[count, lane] = squares[lane] = 0
        descend(&parameters[0, 0], &gradient[0, 0], rate, &penalties[0], count, width, &squares[0])
