// global 4194304 1 local 256 1 out int expect 2025154331077
// Blelloch's work-efficient prefix sum of 512 values for each group: a sweep up a tree and then
// down, with a barrier for each level.
//
// The first line is for the benchmark runner. It gives the global and local sizes in two
// dimensions, the type of the values to read from `out`, and the checksum that `out` must have.
// Every benchmark gets two buffers of random floats in [0, 1) and a zeroed `out`, though this one
// does not use `b`.

kernel void run(global const float *a, global const float *b, global int *out) {
    local int sums[512];
    int me = get_local_id(0), n = 2 * get_local_size(0), at = 2 * get_global_id(0), offset = 1;
    sums[2 * me] = a[at] * 16;
    sums[2 * me + 1] = a[at + 1] * 16;
    for (int active = n >> 1; active > 0; active >>= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < active) sums[offset * (2 * me + 2) - 1] += sums[offset * (2 * me + 1) - 1];
        offset *= 2;
    }
    if (me == 0) sums[n - 1] = 0;
    for (int active = 1; active < n; active *= 2) {
        offset >>= 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < active) {
            int left = offset * (2 * me + 1) - 1, right = offset * (2 * me + 2) - 1, carried = sums[left];
            sums[left] = sums[right];
            sums[right] += carried;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[at] = sums[2 * me];
    out[at + 1] = sums[2 * me + 1];
}
