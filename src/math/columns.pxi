# Coordinate descent over the columns, for one Newton step under an L1 penalty.

def sweep_columns(
    columns,
    const int64_t[::1] chosen,
    const double[:] gradient,
    const double[:] means,
    const double[:] diagonal,
    const double[::1] curvatures,
    double penalty,
    double l1,
    double[:] weights,
    double[::1] residuals,
    double bias_slope,
):
    """Minimise a quadratic model of the loss, plus the penalties, along each chosen column.

    `columns` is the transposed matrix. The model's slope along a column is its `gradient` plus
    its product with `residuals`, which gain `curvatures` times each change of the margins.
    The bias, whose curvature ends `diagonal`, is taken to follow every move to its own optimum.
    That takes from each slope the column's mean times the slope along the bias.

    Returns the new slope along the bias, and a lower bound on the model's fall.
    """
    cdef Rows rows = rows_of(columns)
    cdef int64_t i, column
    cdef double slope, old, new, pull, bend, gain = 0
    cdef double bias_curvature = diagonal[diagonal.shape[0] - 1]
    with nogil:
        for i in range(chosen.shape[0]):
            column = chosen[i]
            slope = gradient[column] + row_dot(rows, column, &residuals[0])
            slope -= means[column] * bias_slope
            old = weights[column]
            bend = diagonal[column] + penalty
            pull = shrink(diagonal[column] * old - slope, l1)
            new = pull / bend if bend > 0 else 0.0
            if new != old:
                weights[column] = new
                row_add_weighted(rows, column, new - old, &curvatures[0], &residuals[0])
                bias_slope += (new - old) * means[column] * bias_curvature
                gain += bend * (new - old) * (new - old) / 2
    return bias_slope, gain
