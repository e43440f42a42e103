// global 4 4 local 0 0 out int expect 251112840
// The Mandelbrot set by recursive subdivision: a small square whose corners and centre agree is
// filled, and any other is cut in four, down to 4x4 squares whose pixels are all computed.
//
// A *child* is a kernel that another launches with `enqueue_kernel`. The first line is for the
// benchmark runner. It gives the global and local sizes in two dimensions (a local size of 0 lets
// the driver choose), the type of the values to read from `out`, and the checksum that `out` must
// have. Every benchmark gets two buffers of random floats in [0, 1) and a zeroed `out`, though this
// one uses neither input.

#define SIDE 512
#define ONE 4096

// How many iterations a pixel's point takes to escape, at most 24. It is computed in fixed point,
// where `ONE` is 1, so that every device gets the same picture.
int dwell(int column, int row) {
    int cx = column * (3 * ONE / SIDE) - 2 * ONE, cy = row * (3 * ONE / SIDE) - 3 * ONE / 2, x = 0, y = 0, turns = 0;
    for (; turns < 24 && x * x + y * y < 4 * ONE * ONE; turns++) {
        int next = (x * x - y * y) / ONE + cx;
        y = 2 * x * y / ONE + cy;
        x = next;
    }
    return turns;
}

void draw(global int *out, int left, int top, int side) {
    int x = left + get_global_id(0) * side, y = top + get_global_id(1) * side, last = side - 1;
    int shade = dwell(x + side / 2, y + side / 2);
    bool is_flat = side <= 32 && dwell(x, y) == shade && dwell(x + last, y) == shade &&
                   dwell(x, y + last) == shade && dwell(x + last, y + last) == shade;
    queue_t q = get_default_queue();
    size_t square[] = {side, side}, quarters[] = {2, 2};
    global int *corner = out + y * SIDE + x;
    if (is_flat)
        enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_2D(square),
                       ^{ corner[get_global_id(1) * SIDE + get_global_id(0)] = shade; });
    else if (side <= 4)
        enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_2D(square), ^{
            corner[get_global_id(1) * SIDE + get_global_id(0)] = dwell(x + get_global_id(0), y + get_global_id(1));
        });
    else enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_2D(quarters), ^{ draw(out, x, y, side / 2); });
}

kernel void run(global const float *a, global const float *b, global int *out) { draw(out, 0, 0, SIDE / 4); }
