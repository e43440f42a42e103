// global 10 1 local 0 0 out int expect 36562
// Counts the solutions of the ten queens problem by backtracking, for each pair of columns of the
// first and the last queen. Each work-item tries one column for the next queen, and a safe place
// gets a child for the next row. `columns`, `rising` and `falling` are bit masks of the squares in
// this row that are attacked along columns and the two diagonals.
//
// A *child* is a kernel that another launches with `enqueue_kernel`. The first line is for the
// benchmark runner. It gives the global and local sizes in two dimensions (a local size of 0 lets
// the driver choose), the type of the values to read from `out`, and the checksum that `out` must
// have. Every benchmark gets two buffers of random floats in [0, 1) and a zeroed `out`, though this
// one uses neither input.

#define SIDE 10

void place(global int *out, int row, uint columns, uint rising, uint falling, int first) {
    uint queen = 1u << get_global_id(0);
    if ((columns | rising | falling) & queen) return;
    if (row == SIDE - 1) atomic_inc(out + first * SIDE + get_global_id(0));
    else enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(SIDE),
                        ^{ place(out, row + 1, columns | queen, (rising | queen) << 1, (falling | queen) >> 1, first); });
}

kernel void run(global const float *a, global const float *b, global int *out) { place(out, 0, 0, 0, 0, get_global_id(0)); }
