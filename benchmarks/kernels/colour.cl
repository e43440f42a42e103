// global 2048 2048 local 0 0 out float expect 1462567248
// Applies a sepia colour matrix and the sRGB curve to float4 pixels.
//
// The first line is for the benchmark runner. It gives the global and local sizes in two dimensions
// (a local size of 0 lets the driver choose), the type of the values to read from `out`, and the
// checksum that `out` must have. Every benchmark gets two buffers of random floats in [0, 1) and a
// zeroed `out`, though this one does not use `b`.

float encode(float linear) {
    return linear <= 0.0031308f ? 12.92f * linear : 1.055f * pow(linear, 1 / 2.4f) - 0.055f;
}

kernel void run(global const float4 *image, global const float *b, global float4 *out) {
    int at = get_global_id(1) * get_global_size(0) + get_global_id(0);
    float4 pixel = image[at];
    float4 mixed = (float4)(dot(pixel, (float4)(0.393f, 0.769f, 0.189f, 0)), dot(pixel, (float4)(0.349f, 0.686f, 0.168f, 0)),
                            dot(pixel, (float4)(0.272f, 0.534f, 0.131f, 0)), pixel.w);
    mixed = clamp(mix(pixel, mixed, 0.75f), 0.0f, 1.0f);
    out[at] = (float4)(encode(mixed.x), encode(mixed.y), encode(mixed.z), mixed.w);
}
