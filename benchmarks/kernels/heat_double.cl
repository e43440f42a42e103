// global 256 256 local 32 4 out float expect 7730616468
// One step of heat diffusion, by a seven-point stencil in doubles. Each work-item walks through the
// 128 planes of one column.
//
// The first line is for the benchmark runner. It gives the global and local sizes in two
// dimensions, the type of the values to read from `out`, and the checksum that `out` must have.
// Every benchmark gets two buffers of random floats in [0, 1) and a zeroed `out`. An input that is
// declared with another type reinterprets those bytes.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void run(global const double *field, global const float *conductivity, global float *out) {
    int nx = get_global_size(0), ny = get_global_size(1), x = get_global_id(0), y = get_global_id(1);
    int c = y * nx + x, plane = nx * ny;
    int west = x == 0 ? c : c - 1, east = x == nx - 1 ? c : c + 1, north = y == 0 ? c : c - nx, south = y == ny - 1 ? c : c + nx;
    double below = field[c], here = below;
    for (int z = 0; z < 128; z++) {
        double above = z == 127 ? here : field[c + plane];
        double flow = field[west] + field[east] + field[north] + field[south] + below + above - 6 * here;
        out[c] = 1e4 * (here + flow * conductivity[c] / 6.5);
        below = here, here = above;
        c += plane, west += plane, east += plane, north += plane, south += plane;
    }
}
