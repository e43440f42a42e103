// global 16384 1 local 0 0 out int expect 135482344304
// 400 steps of diffusion along a rod. The first work-item of each step launches the next.
void diffuse(global int *from, global int *to, int steps) {
    int i = get_global_id(0), cells = get_global_size(0);
    to[i] = (from[i - 1] + 2 * from[i] + from[i + 1] + 2) / 4;
    if (i == 0 && steps > 1)
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(cells), ^{ diffuse(to, from, steps - 1); });
}

kernel void run(global const float *a, global const float *b, global int *out) {
    int i = get_global_id(0), cells = get_global_size(0);
    global int *rod = out + 64, *spare = rod + cells + 64;
    rod[i] = (int)(a[i] * 65536);
    if (i == 0)
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(cells), ^{ diffuse(rod, spare, 400); });
}
