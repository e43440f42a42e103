// global 4194304 1 local 0 0 out float expect 1408112021
// One radix-2 pass of a Stockham fast Fourier transform, on complex numbers held as float2.
//
// The first line is for the benchmark runner. It gives the global and local sizes in two dimensions
// (a local size of 0 lets the driver choose), the type of the values to read from `out`, and the
// checksum that `out` must have. Every benchmark gets two buffers of random floats in [0, 1) and a
// zeroed `out`, though this one does not use `b`.

float2 multiply(float2 p, float2 q) {
    return (float2)(p.x * q.x - p.y * q.y, p.x * q.y + p.y * q.x);
}

kernel void run(global const float2 *in, global const float *b, global float2 *out) {
    int i = get_global_id(0), pairs = get_global_size(0), span = pairs >> 12;
    int k = i & (span - 1), j = (i << 1) - k;
    float cosine, sine = sincos(-M_PI_F * k / span, &cosine);
    float2 even = in[i], odd = multiply(in[i + pairs], (float2)(cosine, sine));
    out[j] = even + odd;
    out[j + span] = even - odd;
}
