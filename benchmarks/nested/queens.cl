// global 10 1 local 0 0 out int expect 36562
// Backtracking: each work-item tries one column for the next queen, and a safe place gets a child for the next row.
#define SIDE 10

void place(global int *out, int row, uint columns, uint rising, uint falling, int first) {
    uint queen = 1u << get_global_id(0);
    if ((columns | rising | falling) & queen) return;
    if (row == SIDE - 1) atomic_inc(out + first * SIDE + get_global_id(0));
    else enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(SIDE),
                        ^{ place(out, row + 1, columns | queen, (rising | queen) << 1, (falling | queen) >> 1, first); });
}

kernel void run(global const float *a, global const float *b, global int *out) { place(out, 0, 0, 0, 0, get_global_id(0)); }
