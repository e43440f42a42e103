// global 4194304 1 local 0 0 out float expect 1408112021
// One radix-2 pass of a Stockham transform on float2 values.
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
