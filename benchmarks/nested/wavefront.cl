// global 1 1 local 1 1 out int expect 445582101
// The longest common subsequence of two strings of four letters, made from `a` and `b`, by dynamic
// programming in tiles. Each tile is a child, and waits for a marker that joins the events of the
// tiles above it and to its left.
//
// A *child* is a kernel that another launches with `enqueue_kernel`. The first line is for the
// benchmark runner. It gives the global and local sizes in two dimensions, the type of the values
// to read from `out`, and the checksum that `out` must have. Every benchmark gets two buffers of
// random floats in [0, 1) and a zeroed `out`.

#define TILES 30
#define TILE 8
#define PITCH (TILES * TILE + 1)

void fill_tile(global const float *a, global const float *b, global int *table, int top, int left) {
    for (int row = top + 1; row <= top + TILE; row++)
        for (int column = left + 1; column <= left + TILE; column++) {
            global int *cell = table + row * PITCH + column;
            *cell = (int)(a[row] * 4) == (int)(b[column] * 4) ? cell[-PITCH - 1] + 1 : max(cell[-PITCH], cell[-1]);
        }
}

kernel void run(global const float *a, global const float *b, global int *out) {
    queue_t q = get_default_queue();
    clk_event_t start = create_user_event(), latest[TILES];
    for (int y = 0; y < TILES; y++)
        for (int x = 0; x < TILES; x++) {
            clk_event_t neighbours[] = {y ? latest[x] : start, x ? latest[x - 1] : start}, joined;
            enqueue_marker(q, 2, neighbours, &joined);
            enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 1, &joined, &latest[x],
                           ^{ fill_tile(a, b, out, y * TILE, x * TILE); });
            release_event(joined);
            if (y) release_event(neighbours[0]);
        }
    for (int x = 0; x < TILES; x++) release_event(latest[x]);
    set_user_event_status(start, CL_COMPLETE);
    release_event(start);
}
