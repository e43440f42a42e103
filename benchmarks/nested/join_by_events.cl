// global 1 1 local 0 0 out int expect 2104613839
// The tree of `fork_join.cl` with no waits: a third child, which follows the events of the other
// two, adds their counts.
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
    queue_t q = get_default_queue();
    clk_event_t sides[2];
    for (int side = 0; side < 2; side++)
        enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 0, NULL, &sides[side], ^{ count(out, 2 * node + side); });
    enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 2, sides, NULL,
                   ^{ out[node] = out[2 * node] + out[2 * node + 1]; });
    release_event(sides[0]);
    release_event(sides[1]);
}
kernel void run(global const float *a, global const float *b, global int *out) { count(out, 1); }
