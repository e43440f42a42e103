// global 16384 1 local 0 0 out int expect 258057698
// A child of one work-item for each task. A task uses only the variables that its block captures:
// it counts how many of 128 to 191 pseudo-random points lie in a quarter circle.
//
// A *child* is a kernel that another launches with `enqueue_kernel`. The first line is for the
// benchmark runner. It gives the global and local sizes in two dimensions (a local size of 0 lets
// the driver choose), the type of the values to read from `out`, and the checksum that `out` must
// have. Every benchmark gets two buffers of random floats in [0, 1) and a zeroed `out`.

kernel void run(global const float *a, global const float *b, global int *out) {
    uint task = get_global_id(0), seed = (uint)(a[task] * 16777216), rounds = 128 + (uint)(b[task] * 64);
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{
        uint state = seed, hits = 0;
        for (uint turn = 0; turn < rounds; turn++) {
            state = (state ^ state >> 15) * 2246822519u + turn;
            uint x = state >> 17, y = state & 32767;
            hits += x * x + y * y < 1u << 30;
        }
        out[task] = hits;
    });
}
