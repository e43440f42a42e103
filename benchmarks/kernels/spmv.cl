// global 524288 1 local 128 1 out float expect 264632302
// A sparse matrix in compressed rows times a vector, with one work-item for each row of 1 to 31
// entries. The rows' starts and the column indices are made from `b`, and `values` is also the
// vector.
//
// The first line is for the benchmark runner. It gives the global and local sizes in two
// dimensions, the type of the values to read from `out`, and the checksum that `out` must have.
// Every benchmark gets two buffers of random floats in [0, 1) and a zeroed `out`.

int row_start(global const float *jitter, int row) {
    return row * 16 + (int)(jitter[row] * 16);
}

kernel void run(global const float *values, global const float *b, global float *out) {
    global const uint *columns = (global const uint *)b;
    int row = get_global_id(0), end = row_start(b, row + 1);
    float sum = 0;
    for (int j = row_start(b, row); j < end; j++) sum += values[j] * values[columns[j] >> 4 & 0xffff];
    out[row] = sum;
}
