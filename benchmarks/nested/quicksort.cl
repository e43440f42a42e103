// global 32768 1 local 0 0 out int expect 2163194323859
// Quicksort: a kernel of one work-item splits its part, and makes a child for each side.
//
// A *child* is a kernel that another launches with `enqueue_kernel`. The first line is for the
// benchmark runner. It gives the global and local sizes in two dimensions (a local size of 0 lets
// the driver choose), the type of the values to read from `out`, and the checksum that `out` must
// have. Every benchmark gets two buffers of random floats in [0, 1) and a zeroed `out`, though this
// one does not use `b`.

void insertion_sort(global int *keys, int count) {
    for (int i = 1; i < count; i++) {
        int key = keys[i], at = i;
        for (; at > 0 && keys[at - 1] > key; at--) keys[at] = keys[at - 1];
        keys[at] = key;
    }
}

void sort(global int *keys, int count) {
    if (count <= 16) {
        insertion_sort(keys, count);
        return;
    }
    int pivot = keys[count / 2], left = 0, right = count - 1;
    while (left <= right) {
        while (keys[left] < pivot) left++;
        while (keys[right] > pivot) right--;
        if (left <= right) {
            int key = keys[left];
            keys[left++] = keys[right];
            keys[right--] = key;
        }
    }
    queue_t q = get_default_queue();
    enqueue_kernel(q, CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), ^{ sort(keys, right + 1); });
    enqueue_kernel(q, CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), ^{ sort(keys + left, count - left); });
}

kernel void run(global const float *a, global const float *b, global int *out) {
    int i = get_global_id(0), count = get_global_size(0);
    out[i] = (int)(a[i] * 1048576);
    if (i == 0) enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), ^{ sort(out, count); });
}
