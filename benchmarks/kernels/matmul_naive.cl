// global 500 500 local 0 0 out float expect 3936571143
// A plain matrix product in which dimension 0 is the row, so that neighbouring work-items use
// addresses that are far apart.
//
// The first line is for the benchmark runner. It gives the global and local sizes in two dimensions
// (a local size of 0 lets the driver choose), the type of the values to read from `out`, and the
// checksum that `out` must have. Every benchmark gets two buffers of random floats in [0, 1) and a
// zeroed `out`.

kernel void run(global const float *a, global const float *b, global float *out) {
    int row = get_global_id(0), column = get_global_id(1), n = get_global_size(0);
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
    out[row * n + column] = sum;
}
