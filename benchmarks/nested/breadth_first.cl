// global 1 1 local 1 1 out int expect 33069587
// Breadth-first search of a random graph from four sources: a kernel for each level, and a child
// for each vertex of many edges. `a` gives each vertex's degree and then the edges' targets. `out`
// gets each vertex's level, from 1, and then the number of vertices found.
//
// A *child* is a kernel that another launches with `enqueue_kernel`. The first line is for the
// benchmark runner. It gives the global and local sizes in two dimensions, the type of the values
// to read from `out`, and the checksum that `out` must have. Every benchmark gets two buffers of
// random floats in [0, 1) and a zeroed `out`.

#define VERTICES 32768
#define MOST_EDGES 64
#define MOST_LEVELS 64

// The queue of vertices is in an order that varies within a level, so it is kept in `b`, which is
// not part of the result.
#define ORDER(b) ((global int *)(b))
#define FOUND(out) ((out) + VERTICES)

void follow(global const float *a, global float *b, global int *out, int vertex, int edge, int level) {
    int target = (int)(a[VERTICES + vertex * MOST_EDGES + edge] * VERTICES);
    int seen = atomic_load_explicit((global atomic_int *)out + target, memory_order_relaxed);
    if (seen == 0 && atomic_cmpxchg(out + target, 0, level + 1) == 0) ORDER(b)[atomic_inc(FOUND(out))] = target;
}

void expand(global const float *a, global float *b, global int *out, int vertex, int level) {
    int edges = a[vertex] < 0.125f ? 16 + (int)(a[vertex] * 256) : 1 + (int)(a[vertex] * 2);
    if (edges < 16) for (int edge = 0; edge < edges; edge++) follow(a, b, out, vertex, edge, level);
    else enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(edges),
                        ^{ follow(a, b, out, vertex, get_global_id(0), level); });
}

void search(global const float *a, global float *b, global int *out, int first, int level) {
    int end = *FOUND(out);
    if (first == end || level == MOST_LEVELS) return;
    queue_t q = get_default_queue();
    clk_event_t expanded;
    if (enqueue_kernel(q, CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(end - first), 0, NULL, &expanded,
                       ^{ expand(a, b, out, ORDER(b)[first + get_global_id(0)], level); })) return;
    enqueue_kernel(q, CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), 1, &expanded, NULL,
                   ^{ search(a, b, out, end, level + 1); });
    release_event(expanded);
}

kernel void run(global const float *a, global float *b, global int *out) {
    for (int source = 0; source < 4; source++) ORDER(b)[source] = source, out[source] = 1;
    *FOUND(out) = 4;
    search(a, b, out, 0, 1);
}
