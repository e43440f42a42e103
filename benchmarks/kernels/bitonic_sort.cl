// global 524288 1 local 256 1 out int expect 923173771264893
// A bitonic sort of runs of 512 keys in local memory, with two keys for each work-item and a
// barrier for each step.
//
// The first line is for the benchmark runner. It gives the global and local sizes in two
// dimensions, the type of the values to read from `out`, and the checksum that `out` must have.
// Every benchmark gets two buffers of random floats in [0, 1) and a zeroed `out`, though this one
// does not use `b`. An input that is declared with another type reinterprets those bytes.

#define KEYS 512

void order(local uint *first, local uint *second, uint ascending) {
    if ((*first > *second) == ascending) {
        uint swapped = *first;
        *first = *second;
        *second = swapped;
    }
}

kernel void run(global const uint *in, global const float *b, global uint *out) {
    local uint keys[KEYS];
    uint me = get_local_id(0), at = get_group_id(0) * KEYS + me;
    keys[me] = in[at] & 0xffffff;
    keys[me + KEYS / 2] = in[at + KEYS / 2] & 0xffffff;
    for (uint size = 2; size <= KEYS; size <<= 1)
        for (uint stride = size / 2; stride > 0; stride >>= 1) {
            barrier(CLK_LOCAL_MEM_FENCE);
            uint position = 2 * me - (me & (stride - 1));
            order(&keys[position], &keys[position + stride], (me & (size / 2)) == 0);
        }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[at] = keys[me];
    out[at + KEYS / 2] = keys[me + KEYS / 2];
}
