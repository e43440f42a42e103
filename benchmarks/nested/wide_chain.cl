// global 16384 1 local 0 0 out int expect 135482344304
// 400 steps of diffusion along a rod. Each step is a kernel, whose first work-item enqueues the
// next as its child.
//
// A *child* is a kernel that another launches with `enqueue_kernel`. The first line is for the
// benchmark runner. It gives the global and local sizes in two dimensions (a local size of 0 lets
// the driver choose), the type of the values to read from `out`, and the checksum that `out` must
// have. Every benchmark gets two buffers of random floats in [0, 1) and a zeroed `out`, though this
// one does not use `b`.

void diffuse(global int *from, global int *to, int steps) {
    int i = get_global_id(0), cells = get_global_size(0);
    to[i] = (from[i - 1] + 2 * from[i] + from[i + 1] + 2) / 4;
    if (i == 0 && steps > 1)
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(cells), ^{ diffuse(to, from, steps - 1); });
}

kernel void run(global const float *a, global const float *b, global int *out) {
    int i = get_global_id(0), cells = get_global_size(0);
    // Gaps of 64 zeros set the two copies of the rod apart, so a read past either end gives 0.
    global int *rod = out + 64, *spare = rod + cells + 64;
    rod[i] = (int)(a[i] * 65536);
    if (i == 0)
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(cells), ^{ diffuse(rod, spare, 400); });
}
