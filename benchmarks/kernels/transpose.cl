// global 4096 4096 local 16 16 out float expect 1057039570
// A matrix transpose through a tile of local memory, whose rows are padded to avoid bank conflicts.
//
// The first line is for the benchmark runner. It gives the global and local sizes in two
// dimensions, the type of the values to read from `out`, and the checksum that `out` must have.
// Every benchmark gets two buffers of random floats in [0, 1) and a zeroed `out`, though this one
// does not use `b`.

#define TILE 16

kernel void run(global const float *a, global const float *b, global float *out) {
    local float tile[TILE * (TILE + 1)];
    unsigned width = get_global_size(0), height = get_global_size(1);
    unsigned x = get_global_id(0), y = get_global_id(1);
    if (x < width && y < height) tile[get_local_id(1) * (TILE + 1) + get_local_id(0)] = a[y * width + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    x = get_group_id(1) * TILE + get_local_id(0);
    y = get_group_id(0) * TILE + get_local_id(1);
    if (x < height && y < width) out[y * height + x] = tile[get_local_id(0) * (TILE + 1) + get_local_id(1)];
}
