// global 1 1 local 0 0 out int expect 2104613839
// Fork and join over a million leaves: each node waits for its two children, and adds their counts.
// `join_by_events.cl` is the same tree in standard OpenCL C.
//
// A *child* is a kernel that another launches with `enqueue_kernel`. The first line is for the
// benchmark runner. It gives the global and local sizes in two dimensions (a local size of 0 lets
// the driver choose), the type of the values to read from `out`, and the checksum that `out` must
// have. Every benchmark gets two buffers of random floats in [0, 1) and a zeroed `out`, though this
// one uses neither input.

#define LEAVES (1 << 20)

void count(global int *out, int node) {
    if (node >= LEAVES) {
        out[node] = 1;
        return;
    }
    for (int side = 0; side < 2; side++)
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{ count(out, 2 * node + side); });
    wait_for_children_sluice();
    out[node] = out[2 * node] + out[2 * node + 1];
}
kernel void run(global const float *a, global const float *b, global int *out) { count(out, 1); }
