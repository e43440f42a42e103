// Runs a tree of kernels that a table describes. Every work-item takes *ticks* from one atomic
// counter, the clock, so the host can tell what ran before what. A parent's `gate` is a user event
// that it sets after its last enqueue, and a leaf is a child that the table does not list.
//
// With `WAITS`, parents may wait for their children. With `IN_GROUPS`, a barrier follows that.

#define MAX_CHILDREN 6

// A poll gives up in the end, so that a fault cannot hold a GPU. On the CPU it must outlast a
// thread that has no core.
#ifdef __NV_CL_C_VERSION
#define MOST_LOOKS 2000000
#else
#define MOST_LOOKS 2000000000
#endif

enum { NO_JOIN, JOIN_CHILDREN, JOIN_EVENTS, JOIN_BY_POLLING };

typedef struct {
  // The global size, the local size or 0 to leave it to the device, and the enqueue flags.
  int width, group, flags;
  int first_child, child_count;
  // A bit for each earlier sibling that it waits for.
  int waits;
  int has_event, waits_through_marker, waits_for_gate;
  // Whether each of its work-items also enqueues a child that the table does not list.
  int has_leaves;
  // How the work-item that enqueues its children waits for them: see `Join` in `tree.rs`.
  int join;
} Node;

// What happened at one node: how many work-items and leaves ran, and at which ticks.
typedef struct {
  int items, first_tick, last_tick, gate_tick;
  int leaves, last_leaf_tick;
  int joined_tick;
  // Only the root's is used.
  int clock;
} Trace;

int tick(global Trace *traces) { return atomic_inc(&traces->clock); }

void visit(global const Node *nodes, global Trace *traces, int index);

void spawn(global const Node *nodes, global Trace *traces, int parent) {
  queue_t queue = get_default_queue();
  clk_event_t events[MAX_CHILDREN], gate = create_user_event();
  int first = nodes[parent].first_child, count = nodes[parent].child_count;
  for (int i = 0; i < count; i++) {
    Node child = nodes[first + i];
    clk_event_t list[MAX_CHILDREN + 1];
    uint length = 0;
    for (int sibling = 0; sibling < i; sibling++)
      if (child.waits >> sibling & 1)
        list[length++] = events[sibling];
    if (child.waits_for_gate)
      list[length++] = gate;
    bool has_marker = length && child.waits_through_marker;
    if (has_marker) {
      clk_event_t marker;
      enqueue_marker(queue, length, list, &marker);
      list[0] = marker, length = 1;
    }
    ndrange_t range = child.group ? ndrange_1D(child.width, child.group) : ndrange_1D(child.width);
    int index = first + i;
    enqueue_kernel(queue, child.flags, range, length, length ? list : NULL,
                   child.has_event ? events + i : NULL, ^{
                     visit(nodes, traces, index);
                   });
    if (has_marker)
      release_event(list[0]);
  }
  traces[parent].gate_tick = tick(traces);
  set_user_event_status(gate, CL_COMPLETE);
  release_event(gate);
#ifdef WAITS
  if (nodes[parent].join == JOIN_CHILDREN)
    wait_for_children_sluice();
  for (int i = 0; i < count; i++)
    if (nodes[parent].join == JOIN_EVENTS && nodes[first + i].has_event)
      wait_for_events_sluice(1, events + i);
    else if (nodes[parent].join == JOIN_BY_POLLING)
      for (int look = 0; look < MOST_LOOKS && !atomic_or(&traces[first + i].items, 0); look++)
        ;
  traces[parent].joined_tick = tick(traces);
#endif
  for (int i = 0; i < count; i++)
    if (nodes[first + i].has_event)
      release_event(events[i]);
}

void visit(global const Node *nodes, global Trace *traces, int index) {
  atomic_min(&traces[index].first_tick, tick(traces));
  // One work-item enqueues the listed children. Which one it is varies from node to node.
  if (get_global_id(0) == index % get_global_size(0))
    spawn(nodes, traces, index);
#ifdef IN_GROUPS
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
  if (nodes[index].has_leaves)
    enqueue_kernel(get_default_queue(), nodes[index].flags, ndrange_1D(1), ^{
      atomic_inc(&traces[index].leaves);
      atomic_max(&traces[index].last_leaf_tick, tick(traces));
    });
  atomic_inc(&traces[index].items);
  atomic_max(&traces[index].last_tick, tick(traces));
}

kernel void run(global const Node *nodes, global Trace *traces) { visit(nodes, traces, 0); }
