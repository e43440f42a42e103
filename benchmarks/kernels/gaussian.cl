// global 2048 2048 local 16 16 out int expect 555470741790341952
// A 5x5 Gaussian blur of RGBA bytes, with coordinates clamped at the edges.
//
// The first line is for the benchmark runner. It gives the global and local sizes in two
// dimensions, the type of the values to read from `out`, and the checksum that `out` must have.
// Every benchmark gets two buffers of random floats in [0, 1) and a zeroed `out`, though this one
// does not use `b`. An input that is declared with another type reinterprets those bytes.

constant int weights[5] = {1, 4, 6, 4, 1};

kernel void run(global const uchar4 *image, global const float *b, global uchar4 *out) {
    int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0), height = get_global_size(1);
    float4 sum = 0;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++) {
            int at = clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1);
            sum += convert_float4(image[at]) * (weights[dy + 2] * weights[dx + 2]);
        }
    out[y * width + x] = convert_uchar4_sat_rte(sum / 256.0f);
}
