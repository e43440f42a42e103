// global 1024 1024 local 8 8 out float expect 66036925
// A 3x3 median filter by insertion sort. It measures a private array with indices that differ
// between work-items.
//
// The first line is for the benchmark runner. It gives the global and local sizes in two
// dimensions, the type of the values to read from `out`, and the checksum that `out` must have.
// Every benchmark gets two buffers of random floats in [0, 1) and a zeroed `out`, though this one
// does not use `b`.

kernel void run(global const float *a, global const float *b, global float *out) {
    int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0), height = get_global_size(1);
    float window[9];
    int count = 0;
    for (int row = y - 1; row <= y + 1; row++)
        for (int column = x - 1; column <= x + 1; column++)
            window[count++] = a[min(max(row, 0), height - 1) * width + min(max(column, 0), width - 1)];
    for (int i = 1; i < 9; i++) {
        float value = window[i];
        int j = i - 1;
        for (; j >= 0 && window[j] > value; j--) window[j + 1] = window[j];
        window[j + 1] = value;
    }
    out[y * width + x] = window[4];
}
