// global 32768 1 local 0 0 out float expect 26048550
// Prices an Asian option by Monte Carlo simulation in doubles. Each step uses a 64-bit linear
// congruential generator and the Box-Muller transform, so it measures log, sqrt, cos and exp.
//
// The first line is for the benchmark runner. It gives the global and local sizes in two dimensions
// (a local size of 0 lets the driver choose), the type of the values to read from `out`, and the
// checksum that `out` must have. Every benchmark gets two buffers of random floats in [0, 1) and a
// zeroed `out`, though this one does not use `b`.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

double uniform(ulong *state) {
    *state = *state * 6364136223846793005ul + 1442695040888963407ul;
    return ((*state >> 11) + 1) * 0x1p-53;
}

kernel void run(global const float *a, global const float *b, global float *out) {
    size_t id = get_global_id(0);
    ulong state = id * 0x9e3779b97f4a7c15ul;
    double price = 90 + 20 * a[id], total = 0;
    for (int step = 0; step < 64; step++) {
        double radius = sqrt(-2 * log(uniform(&state)));
        price *= exp(0.0003 + 0.025 * radius * cos(2 * M_PI * uniform(&state)));
        total += price;
    }
    out[id] = fmax(total / 64 - 100, 0.0);
}
