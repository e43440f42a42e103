// global 32768 1 local 64 1 out int expect 34623613943488
// One pass of a radix sort within each group: count digits, scan the counts, and scatter the keys.
//
// The first line is for the benchmark runner. It gives the global and local sizes in two
// dimensions, the type of the values to read from `out`, and the checksum that `out` must have.
// Every benchmark gets two buffers of random floats in [0, 1) and a zeroed `out`, though this one
// does not use `b`. An input that is declared with another type reinterprets those bytes.

#define DIGITS 16
#define ITEMS 64
#define KEYS_EACH 256

kernel void run(global const uint *keys, global const float *b, global uint *out) {
    local uint counts[DIGITS * ITEMS], totals[DIGITS];
    int me = get_local_id(0), first = get_global_id(0) * KEYS_EACH;
    for (int digit = 0; digit < DIGITS; digit++) counts[digit * ITEMS + me] = 0;
    for (int i = 0; i < KEYS_EACH; i++) counts[(keys[first + i] >> 8 & (DIGITS - 1)) * ITEMS + me]++;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me < DIGITS) {
        uint sum = 0;
        for (int item = 0; item < ITEMS; item++) {
            uint count = counts[me * ITEMS + item];
            counts[me * ITEMS + item] = sum;
            sum += count;
        }
        totals[me] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    uint start = get_group_id(0) * ITEMS * KEYS_EACH;
    for (int digit = 0; digit < DIGITS; digit++) {
        counts[digit * ITEMS + me] += start;
        start += totals[digit];
    }
    for (int i = 0; i < KEYS_EACH; i++) {
        uint key = keys[first + i];
        out[counts[(key >> 8 & (DIGITS - 1)) * ITEMS + me]++] = key & 0xffff;
    }
}
