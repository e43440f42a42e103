// global 524288 1 local 128 1 out float expect 264632302
// A sparse matrix in compressed rows times a vector: one work-item for each row of 1 to 31 entries.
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
