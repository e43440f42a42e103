// global 16384 1 local 0 0 out int expect 2165079685543
// Merge sort: two children sort the halves, and a third, which waits for their events, merges them.
//
// A *child* is a kernel that another launches with `enqueue_kernel`. The first line is for the
// benchmark runner. It gives the global and local sizes in two dimensions (a local size of 0 lets
// the driver choose), the type of the values to read from `out`, and the checksum that `out` must
// have. Every benchmark gets two buffers of random floats in [0, 1) and a zeroed `out`, though this
// one does not use `b`.

// How many of the sorted `keys` are below `limit`. `count` is a power of two.
int count_below(global const int *keys, int count, int limit) {
    int below = 0;
    for (int stride = count / 2; stride > 0; stride /= 2) below += keys[below + stride - 1] < limit ? stride : 0;
    return below + (keys[below] < limit);
}

// Both arrays hold the same keys at first, and `to` holds them sorted at the end.
void sort(global int *to, global int *from, int count) {
    if (count <= 8) {
        for (int i = 1; i < count; i++) {
            int key = to[i], at = i;
            for (; at > 0 && to[at - 1] > key; at--) to[at] = to[at - 1];
            to[at] = key;
        }
        return;
    }
    queue_t q = get_default_queue();
    int middle = count / 2;
    clk_event_t halves[2];
    enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 0, NULL, &halves[0], ^{ sort(from, to, middle); });
    enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 0, NULL, &halves[1],
                   ^{ sort(from + middle, to + middle, middle); });
    enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(middle), 2, halves, NULL, ^{
        int i = get_global_id(0), left = from[i], right = from[middle + i];
        to[i + count_below(from + middle, middle, left)] = left;
        to[i + count_below(from, middle, right + 1)] = right;
    });
    release_event(halves[0]);
    release_event(halves[1]);
}

kernel void run(global const float *a, global const float *b, global int *out) {
    int i = get_global_id(0), count = get_global_size(0);
    out[i] = out[count + i] = (int)(a[i] * 1048576);
    if (i == 0)
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), ^{ sort(out, out + count, count); });
}
