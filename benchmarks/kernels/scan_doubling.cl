// global 8388608 1 local 256 1 out float expect 67903154035
// A Hillis-Steele prefix sum in each group, which doubles the distance at each step and has two
// barriers for each.
//
// The first line is for the benchmark runner. It gives the global and local sizes in two
// dimensions, the type of the values to read from `out`, and the checksum that `out` must have.
// Every benchmark gets two buffers of random floats in [0, 1) and a zeroed `out`, though this one
// does not use `b`.

kernel void run(global const float *a, global const float *b, global float *out) {
    local float sums[256];
    uint me = get_local_id(0);
    sums[me] = a[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint distance = 1; distance < get_local_size(0); distance *= 2) {
        float earlier = 0;
        if (me >= distance) earlier = sums[me - distance];
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[me] += earlier;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0)] = sums[me];
}
