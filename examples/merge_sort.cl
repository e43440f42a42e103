// A recursive merge sort, with Sluice's extension `cl_sluice_wait`. Two children sort the halves,
// while their parent waits. It then merges them with a third, which has a work-item for each key.

#define SHORT 32

// How many of the sorted `keys` go before `key`. Equal ones do if `are_first`.
int rank(global const uint *keys, int count, uint key, bool are_first) {
  int low = 0, high = count;
  while (low < high) {
    int middle = (low + high) / 2;
    if (keys[middle] < key || (are_first && keys[middle] == key))
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

// Both arrays hold the same keys at first, and `to` holds them sorted at the end.
void sort(global uint *to, global uint *from, int count) {
  if (count <= SHORT) {
    for (int i = 1; i < count; i++) {
      uint key = to[i];
      int at = i;
      for (; at > 0 && to[at - 1] > key; at--)
        to[at] = to[at - 1];
      to[at] = key;
    }
    return;
  }

  queue_t queue = get_default_queue();
  int left = count / 2, right = count - left;
  enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{
    sort(from, to, left);
  });
  enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{
    sort(from + left, to + left, right);
  });
  wait_for_children_sluice();

  // Whoever waits for this call waits for the merge too, since that is a descendant.
  enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(count), ^{
    int i = get_global_id(0);
    uint key = from[i];
    if (i < left)
      to[i + rank(from + left, right, key, false)] = key;
    else
      to[i - left + rank(from, left, key, true)] = key;
  });
}

kernel void merge_sort(global uint *keys, global uint *copy, int count) { sort(keys, copy, count); }
