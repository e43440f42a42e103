// global 4096 1 local 64 1 out int expect 10407605009
// Each work-item makes a child of one to four groups, which sums a segment with barriers and local
// memory.
//
// A *child* is a kernel that another launches with `enqueue_kernel`. The first line is for the
// benchmark runner. It gives the global and local sizes in two dimensions, the type of the values
// to read from `out`, and the checksum that `out` must have. Every benchmark gets two buffers of
// random floats in [0, 1) and a zeroed `out`.

#define GROUP 64

kernel void run(global const float *a, global const float *b, global int *out) {
    int segment = get_global_id(0), groups = 1 + (int)(b[segment] * 4);
    global const float *values = a + segment * 4 * GROUP;
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(groups * GROUP, GROUP), ^(local void *scratch) {
        local int *sums = scratch;
        int i = get_local_id(0);
        sums[i] = (int)(values[get_global_id(0)] * 256);
        for (int half_size = GROUP / 2; half_size > 0; half_size /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (i < half_size) sums[i] += sums[i + half_size];
        }
        if (i == 0) atomic_add(out + segment, sums[0]);
    }, (uint)(GROUP * sizeof(int)));
}
