// global 4 4 local 0 0 out int expect 251112840
// The Mandelbrot set by subdivision: a square whose corners and centre agree is filled, and any other is cut in four.
#define SIDE 512
#define ONE 4096

// In fixed point, so that every device gets the same picture.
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
