# Coordinate descent over the columns, for one Newton step under an L1 penalty.

def sweep_columns(
    columns,
    const int64_t[::1] chosen,
    const double[::1] gradient,
    const double[::1] means,
    const double[::1] diagonal,
    const double[::1] curvatures,
    double penalty,
    double l1,
    double[::1] weights,
    double[::1] residuals,
    double total_curvature,
    double total_residual,
    double[::1] slopes,
):
    """Minimise a quadratic model of the loss, plus the penalties, along each chosen column.

    `columns` is the transposed matrix. The model's slope along a column is its `gradient` plus
    its product with `residuals`, which gain `curvatures` times each change of the margins.
    The bias is taken to follow every move to its own optimum: that takes off the column's mean
    times `total_residual`, the model's slope along the bias.

    Records the slopes met, and returns the new total residual and the fall of the model's cost.
    """
    cdef Rows rows = rows_of(columns)
    cdef int64_t i, column
    cdef double slope, old, new, bend, fall = 0
    with nogil:
        for i in range(chosen.shape[0]):
            column = chosen[i]
            slope = gradient[column] + row_dot(rows, column, &residuals[0])
            slope -= means[column] * total_residual
            slopes[column] = slope
            old = weights[column]
            bend = diagonal[column] + penalty
            new = shrink(diagonal[column] * old - slope, l1) / bend
            if new != old:
                weights[column] = new
                row_add_weighted(rows, column, new - old, &curvatures[0], &residuals[0])
                total_residual += (new - old) * means[column] * total_curvature
                fall += bend * (new - old) * (new - old) / 2
    return total_residual, fall
