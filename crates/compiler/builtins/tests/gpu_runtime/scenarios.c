// Tests of the GPU's runtime for child kernels, as programs for the simulated GPU of `machine.h`.
// Usage: scenarios NAME SEED
//
// Each function that takes an `Item`, the runtime's state for one work-item, stands for a kernel or
// a block. `launch(parent, items, cap_cells)` runs one with its descendants, and returns the
// outcome. `launch_in_parts` has the runtime run the parent too. A *cell* is the fixed-size record
// that holds a child or an event, and `mailbox` has the launch's counts.
//
// A *child* is a kernel that another enqueues. `__sluice_item_NAME` is the runtime's form of the
// OpenCL C function of a like name. `Code` is the type of a kernel's function, and `Arguments` is a
// child's function with one value. A request's `kernel_index` doubles as the block's
// `SLUICE_GPU_TRAIT_` bits. `host_cells` is the most cells that the host grants, and `host_pause`
// delays its answers. A launch ends `AT_CAP` if it needs more than `cap_cells`, `NO_MEMORY` if the
// host denies cells, `STUCK` if children wait for a user event that is never set, and `CANCELLED`
// if one waited for an event that failed.

#include "machine.h"

enum { AMPLE_CELLS = 400000 };

static Code count_run;

static SluiceChildRequest request_for(const Arguments *arguments, uint wait_count,
                                      const ulong *waits, ulong *event) {
  return (SluiceChildRequest){.range = {.global_size = {1, 1, 1}, .work_dim = 1},
                              .queue = QUEUE,
                              .kernel_index =
                                  arguments->code == count_run ? 0 : SLUICE_GPU_TRAIT_ENQUEUES,
                              .arguments = (ulong)arguments,
                              .argument_bytes = sizeof *arguments,
                              .wait_count = wait_count,
                              .wait_list = (ulong)waits,
                              .event_out = (ulong)event};
}

static int enqueue(Item *item, Code *code, ulong value, uint wait_count, const ulong *waits,
                   ulong *event) {
  Arguments arguments = {code, value};
  SluiceChildRequest request = request_for(&arguments, wait_count, waits, event);
  return __sluice_item_enqueue(item, &request);
}

// A random tree of children, with random ranges and wait lists, checked against a model.

enum { NODES = 600, MOST_WAITS = 40, MOST_ITEMS = 600 };

typedef struct Node {
  struct Node *parent, *waits[MOST_WAITS];
  uint wait_count;
  SluiceRange range;
  bool has_barriers, waits_for_parent;
  // The work-items of it and of its descendants that are yet to finish, and its own.
  ulong unfinished, own_unfinished;
  bool has_run[MOST_ITEMS];
} Node;

static Node nodes[NODES];
static uint node_count;

static void count_items(Node *node, long change) {
  for (; node; node = node->parent)
    node->unfinished += change;
}

static SluiceRange random_range(void) {
  static const uint longest[] = {MOST_ITEMS, 24, 8}, widest[] = {BLOCK_THREADS, 11, 5};
  SluiceRange range = {.work_dim = 1 + random_below(3)};
  bool is_small = random_below(3);
  for (uint dim = 0; dim < 3; dim++) {
    bool is_used = dim < range.work_dim;
    uint size = is_small ? 3 : longest[range.work_dim - 1];
    range.global_size[dim] = is_used ? random_below(size) + (random_below(20) > 0) : 1;
    range.global_offset[dim] = is_used ? random_below(1000) : 0;
    range.local_size[dim] = is_used ? 1 + random_below(widest[range.work_dim - 1]) : 1;
  }
  return range;
}

static Code run_node;

static void add_children(Item *item, Node *parent) {
  Node *made[MOST_WAITS];
  ulong events[MOST_WAITS], gate = __sluice_item_create_user_event(item);
  uint count = 0;
  for (uint left = random_below(12); left && node_count < NODES; left--) {
    Node *node = &nodes[node_count++];
    *node = (Node){.parent = parent, .range = random_range(), .has_barriers = !random_below(3)};
    const ulong *size = node->range.global_size;
    count_items(node, node->own_unfinished = size[0] * size[1] * size[2]);
    node->waits_for_parent = parent && random_below(2);

    ulong waits[MOST_WAITS + 1];
    node->wait_count = count ? random_below(random_below(8) ? 3 : MOST_WAITS) : 0;
    for (uint index = 0; index < node->wait_count; index++) {
      uint earlier = random_below(count);
      node->waits[index] = made[earlier];
      waits[index] = events[earlier];
    }
    waits[node->wait_count] = gate;
    Arguments arguments = {run_node, (ulong)node};
    ulong event = 0;
    SluiceChildRequest request = request_for(&arguments, node->wait_count + random_below(2), waits,
                                             random_below(3) ? &event : 0);
    request.range = node->range;
    request.flags = node->waits_for_parent ? SLUICE_WAIT_KERNEL : SLUICE_NO_WAIT;
    if (node->has_barriers) {
      request.kernel_index |= SLUICE_GPU_TRAIT_BARRIERS;
      request.local_bytes = BLOCK_THREADS * sizeof(ulong) << random_below(6);
    }
    CHECK(__sluice_item_enqueue(item, &request) == 0);
    if (event && !random_below(3)) {
      ulong marked = event;
      CHECK(__sluice_item_marker(item, QUEUE, 1, &marked, &event) == 0);
      __sluice_item_release_event(item, marked);
    }
    if (event) {
      made[count] = node;
      events[count++] = event;
    }
  }
  __sluice_item_set_user_event_status(item, gate, 0);
  __sluice_item_release_event(item, gate);
  while (count)
    __sluice_item_release_event(item, events[--count]);
}

static void run_node(Item *item) {
  Node *node = (Node *)arguments_of(item)->value;
  for (uint index = 0; index < node->wait_count; index++)
    CHECK(node->waits[index]->unfinished == 0);
  CHECK(!node->waits_for_parent || node->parent->own_unfinished == 0);
  CHECK(__sluice_item_work_dim(item) == node->range.work_dim);

  ulong index = 0, group = 0;
  uint member = 0, members = 1;
  for (uint dim = 0; dim < 3; dim++) {
    ulong position = __sluice_item_global_id(item, dim) - node->range.global_offset[dim];
    uint id = __sluice_item_local_id(item, dim), size = __sluice_item_local_size(item, dim);
    CHECK(position < node->range.global_size[dim] && id < size);
    CHECK(position == __sluice_item_group_id(item, dim) * node->range.local_size[dim] + id);
    index = index * node->range.global_size[dim] + position;
    group = group * __sluice_item_group_count(item, dim) + __sluice_item_group_id(item, dim);
    member = member * size + id;
    members *= size;
  }
  CHECK(!node->has_run[index]);
  node->has_run[index] = true;

  if (node->has_barriers) {
    ulong *shared = (ulong *)__sluice_item_local_memory(item);
    ulong mark = (ulong)node << 16 | group;
    shared[member] = mark;
    __sluice_item_barrier(item);
    CHECK(shared[members - 1 - member] == mark);
  }
  if (index == 0)
    add_children(item, node);
  count_items(node, -1);
  node->own_unfinished--;
}

static void plant(Item *item) { add_children(item, 0); }

static void check_forest(uint items, uint cap_cells) {
  node_count = 0;
  CHECK(launch(plant, items, cap_cells) == SLUICE_GPU_COMPLETE);
  CHECK(mailbox.total == node_count && mailbox.refused == 0);
  for (uint index = 0; index < node_count; index++)
    CHECK(nodes[index].unfinished == 0);
}

static void random_trees(void) {
  for (uint items = 1; items < 200; items *= 12)
    check_forest(items, AMPLE_CELLS);
}

// With so few cells, most generations come from the backlog, and wide children run in parts.
static void random_trees_in_parts(void) {
  check_forest(3, 4000);
  check_forest(12, 30000);
}

static uint runs;

static void count_run(Item *item) { runs++; }

// One link in a chain of children. Each has events, a long wait list and a marker, none of which
// outlasts the next link.
static void link(Item *item) {
  ulong events[20], marker;
  for (uint index = 0; index < 20; index++)
    enqueue(item, count_run, 0, 0, 0, &events[index]);
  __sluice_item_marker(item, QUEUE, 20, events, &marker);
  if (runs < 20 * 150)
    enqueue(item, link, 0, 1, &marker, 0);
  for (uint index = 0; index < 20; index++)
    __sluice_item_release_event(item, events[index]);
  __sluice_item_release_event(item, marker);
}

static void memory_is_reused(void) {
  CHECK(launch(link, 1, 64) == SLUICE_GPU_COMPLETE);
  CHECK(runs == 20 * 151 && mailbox.peak == 22);
}

// Trees whose last level is far larger than the store. Each work-item makes `brood` children of
// `width` work-items, down to depth 0.

static uint brood, width, group_items, root_depth;
static bool is_joined;
static uint joins;

static void count_join(Item *item) { joins++; }

static Code branch;

static void branch_from(Item *item, uint depth) {
  if (!depth) {
    runs++;
    return;
  }
  for (uint index = 0; index < brood; index++) {
    Arguments arguments = {branch, depth - 1};
    ulong event;
    SluiceChildRequest request = request_for(&arguments, 0, 0, is_joined ? &event : 0);
    request.range.global_size[0] = width;
    if (group_items) {
      request.kernel_index |= SLUICE_GPU_TRAIT_BARRIERS;
      request.range.local_size[0] = group_items;
      request.range.local_size[1] = request.range.local_size[2] = 1;
    }
    CHECK(__sluice_item_enqueue(item, &request) == 0);
    if (is_joined) {
      CHECK(enqueue(item, count_join, 0, 1, &event, 0) == 0);
      __sluice_item_release_event(item, event);
    }
  }
}

static void branch(Item *item) { branch_from(item, arguments_of(item)->value); }
static void root(Item *item) { branch_from(item, root_depth); }

static void check_tree(uint children, uint items, uint depth, uint cap_cells) {
  brood = children, width = items, root_depth = depth, runs = joins = 0;
  ulong leaves = 1, total = 0;
  for (uint level = 0; level < depth; level++, leaves *= brood * width)
    total += leaves * brood;
  CHECK(leaves / width > 2 * cap_cells);
  CHECK(launch(root, 1, cap_cells) == SLUICE_GPU_COMPLETE);
  CHECK(runs == leaves && joins == is_joined * total && mailbox.total == total + joins);
}

static void large_trees_run_depth_first(void) {
  check_tree(1, 2, 11, 400);
  check_tree(2, 1, 8, 40);
  check_tree(70, 1, 2, 1000);
  check_tree(1, 30, 3, 400);
  is_joined = true;
  check_tree(2, 1, 9, 200);
  group_items = 2;
  check_tree(1, 5, 5, 300);
}

static void start_branches(Item *item) {
  for (uint index = 0; index < 16; index++)
    enqueue(item, root, 0, 0, 0, 0);
}

// Each branch is a chain that leaves an event and a waiting child at every level, so it holds more
// cells the deeper it gets. A few fill the store, though they start with one cell each.
static void deep_branches_take_turns(void) {
  brood = width = 1, root_depth = 150, is_joined = true;
  CHECK(launch(start_branches, 1, 1600) == SLUICE_GPU_COMPLETE);
  CHECK(runs == 16 && joins == 16 * 150);
}

static uint parents_left;

static void count_if_last(Item *item) { runs += parents_left == 0; }

// Every work-item makes a tree, and a few make a child that must wait for the whole parent.
static void large_parent(Item *item) {
  root(item);
  if (__sluice_item_global_id(item, 0) % 100 == 0) {
    Arguments arguments = {count_if_last};
    SluiceChildRequest request = request_for(&arguments, 0, 0, 0);
    request.flags = SLUICE_WAIT_KERNEL;
    CHECK(__sluice_item_enqueue(item, &request) == 0);
  }
  parents_left--;
}

static void a_large_parent_runs_in_parts(void) {
  brood = 1, width = 2, root_depth = 2;
  for (uint parent_group = 0; parent_group <= 7; parent_group += 7) {
    parents_left = 2000, runs = 0;
    CHECK(launch_in_parts(large_parent, 2000, parent_group, 700) == SLUICE_GPU_COMPLETE);
    CHECK(runs == 2000 * 4 + 20 && mailbox.total == 2000 * 3 + 20 && mailbox.peak < 700);
  }
}

// Chains side by side, in which the first work-item of each link enqueues the next.

enum { LINKS = 24 };

static uint chains, links_alone, items_run[LINKS + 1];

static Code chain_link;

static void enqueue_link(Item *item, uint link) {
  Arguments arguments = {chain_link, link};
  SluiceChildRequest request = request_for(&arguments, 0, 0, 0);
  request.range.global_size[0] = width;
  request.flags = SLUICE_WAIT_KERNEL;
  if (group_items) {
    request.kernel_index |= SLUICE_GPU_TRAIT_BARRIERS;
    request.range.local_size[0] = group_items;
    request.range.local_size[1] = request.range.local_size[2] = 1;
  }
  CHECK(__sluice_item_enqueue(item, &request) == 0);
}

static void chain_link(Item *item) {
  uint link = arguments_of(item)->value;
  CHECK(link == 1 || items_run[link - 1] == chains * width);
  if (__sluice_item_global_id(item, 0) == 0 && link < LINKS)
    enqueue_link(item, link + 1);
  // The record must outlast the enqueue, which reuses the cell of the link before.
  CHECK(arguments_of(item)->value == link);
  if (++items_run[link] == 1)
    links_alone += is_alone(&item->runtime.block->plan);
  if (link == LINKS / 2)
    most_cycles = 1000000;
}

static void start_chain(Item *item) { enqueue_link(item, 1); }

// Links are brief at first, and far longer from the middle on. Returns how many ran in one block.
static uint check_chains(uint count, uint items, uint group) {
  chains = count, width = items, group_items = group, links_alone = 0, most_cycles = 1000;
  memset(items_run, 0, sizeof items_run);
  CHECK(launch(start_chain, chains, AMPLE_CELLS) == SLUICE_GPU_COMPLETE);
  CHECK(items_run[LINKS] == chains * width);
  CHECK(mailbox.total == chains * LINKS && mailbox.peak == 2 * chains);
  return links_alone;
}

static void chains_repeat_their_plan(void) {
  CHECK(check_chains(1, 1, 0) == LINKS);
  CHECK(check_chains(1, 70, 0) == LINKS);
  CHECK(check_chains(3, 5, 5) == LINKS);
  CHECK(check_chains(1, 300, 0) == 0);
  // Block 0 takes these over after a few links, and gives them back once they are long.
  uint alone = check_chains(1, 7 * 20, 20);
  CHECK(alone > LINKS / 4 && alone < LINKS / 2 + 2);
}

static void split(Item *item) {
  enqueue(item, split, 0, 0, 0, 0);
  enqueue(item, split, 0, 0, 0, 0);
}

static void multiply(Item *item) {
  for (;;)
    enqueue(item, multiply, 0, 0, 0, 0);
}

static void multiply_between_barriers(Item *item) {
  for (;; __sluice_item_barrier(item))
    if (__sluice_item_local_id(item, 0) == 0)
      enqueue(item, count_run, 0, 0, 0, 0);
}

static void start_multiplying(Item *item) {
  Arguments arguments = {multiply_between_barriers};
  SluiceChildRequest request = request_for(&arguments, 0, 0, 0);
  request.range.global_size[0] = 70;
  request.kernel_index |= SLUICE_GPU_TRAIT_BARRIERS;
  __sluice_item_enqueue(item, &request);
}

static void fill_room(Item *item) {
  while (__sluice_item_children_room(item))
    enqueue(item, count_run, 0, 0, 0, 0);
  CHECK(__sluice_item_children_pending(item) == 2999);
}

static void runaways_fail(void) {
  CHECK(launch(multiply, 200, 3000) == SLUICE_GPU_AT_CAP && mailbox.refused == 200);
  CHECK(launch(start_multiplying, 9, 3000) == SLUICE_GPU_AT_CAP);
  CHECK(launch(split, 1, 1000) == SLUICE_GPU_AT_CAP && mailbox.peak >= 990);
  host_cells = 500;
  CHECK(launch(multiply, 50, 3000) == SLUICE_GPU_NO_MEMORY);
  host_cells = -1;
  CHECK(launch(fill_room, 1, 3000) == SLUICE_GPU_COMPLETE && runs == 2999);
}

static void have_many(Item *item) {
  for (uint index = 0; index < 100; index++)
    enqueue(item, count_run, 0, 0, 0, 0);
}

static void a_stopped_host_fails_nothing(void) {
  host_pause = 10000;
  CHECK(launch(have_many, 1, AMPLE_CELLS) == SLUICE_GPU_COMPLETE && runs == 100);
  CHECK(!host_pause && nanoseconds() > 100000000000);
}

enum { SUB_GROUP_ITEMS = 40, SUB_GROUP_ROUNDS = 5 };

// One lane of each sub-group enqueues, and then all meet, through the calls that the compiler emits
// for a sub-group function.
static void enqueue_then_meet(Item *item) {
  uint id = __sluice_item_local_id(item, 0);
  uint lanes = id < WARP ? ~0u : (1u << SUB_GROUP_ITEMS % WARP) - 1;
  Arguments arguments = {count_run};
  SluiceChildRequest request = request_for(&arguments, 0, 0, 0);
  request.flags = SLUICE_WAIT_KERNEL;
  for (uint round = 0; round < SUB_GROUP_ROUNDS; round++) {
    if (id % WARP == round)
      while (__sluice_item_enqueue(item, &request)) {
      }
    __sluice_item_await_lanes(item, lanes);
    warp_barrier(lanes);
    if (round == 2)
      __sluice_item_barrier(item);
  }
}

static void start_sub_groups(Item *item) {
  Arguments arguments = {enqueue_then_meet};
  SluiceChildRequest request = request_for(&arguments, 0, 0, 0);
  request.range.global_size[0] = 20 * SUB_GROUP_ITEMS;
  request.range.local_size[0] = SUB_GROUP_ITEMS;
  request.range.local_size[1] = request.range.local_size[2] = 1;
  request.kernel_index |= SLUICE_GPU_TRAIT_BARRIERS;
  __sluice_item_enqueue(item, &request);
}

static void multiply_in_one_lane(Item *item) {
  for (;;) {
    if (thread_index() % WARP == 3)
      enqueue(item, count_run, 0, 0, 0, 0);
    __sluice_parent_await_lanes(item, ~0u);
    CHECK(living_lanes(~0u) == ~0u || store->outcome);
  }
}

static void sub_groups_end_together(void) {
  CHECK(launch(multiply_in_one_lane, 2 * WARP, 50) == SLUICE_GPU_AT_CAP);
  for (uint cells = 10; cells < 200; cells += 37)
    CHECK(launch(start_sub_groups, 1, cells) == SLUICE_GPU_AT_CAP && runs == 0);
  CHECK(launch(start_sub_groups, 1, AMPLE_CELLS) == SLUICE_GPU_COMPLETE);
  CHECK(runs == 20 * 2 * SUB_GROUP_ROUNDS);
}

static ulong gate, stale;
static int gate_status;

static void set_gate(Item *item) {
  __sluice_item_set_user_event_status(item, gate, gate_status);
  __sluice_item_release_event(item, gate);
  __sluice_item_release_event(item, gate);
}

static void wait_at_gate(Item *item) { CHECK(enqueue(item, count_run, 0, 1, &gate, 0) == 0); }

// 300 grandchildren wait for the user event `gate`, and one child waits for their parent.
static void gather_at_gate(Item *item) {
  CHECK(!__sluice_item_is_valid_event(item, stale));
  stale = gate = __sluice_item_create_user_event(item);
  ulong gathered;
  Arguments arguments = {wait_at_gate};
  SluiceChildRequest request = request_for(&arguments, 0, 0, &gathered);
  request.range.global_size[0] = 300;
  __sluice_item_enqueue(item, &request);
  enqueue(item, count_run, 0, 1, &gathered, 0);

  ulong delay;
  enqueue(item, count_run, 0, 0, 0, &delay);
  enqueue(item, set_gate, 0, 1, &delay, 0);
}

static void user_events_decide(void) {
  gate_status = 1;
  CHECK(launch(gather_at_gate, 1, AMPLE_CELLS) == SLUICE_GPU_STUCK && runs == 1);
  gate_status = -5;
  CHECK(launch(gather_at_gate, 1, AMPLE_CELLS) == SLUICE_GPU_CANCELLED && runs == 2);
  gate_status = 0;
  CHECK(launch(gather_at_gate, 1, AMPLE_CELLS) == SLUICE_GPU_COMPLETE && runs == 304);
}

static ulong times[2][2];

static void use_stale_event(Item *item) {
  ulong event = __sluice_item_create_user_event(item);
  CHECK((Id)event == (Id)stale);
  __sluice_item_release_event(item, stale);
  __sluice_item_retain_event(item, SLUICE_NULL_EVENT);
  CHECK(__sluice_item_is_valid_event(item, event));
  CHECK(enqueue(item, count_run, 0, 1, &stale, 0) == SLUICE_INVALID_EVENT_WAIT_LIST);
}

static void make_stale_event(Item *item) {
  stale = __sluice_item_create_user_event(item);
  __sluice_item_release_event(item, stale);
  CHECK(!__sluice_item_is_valid_event(item, stale));
  enqueue(item, use_stale_event, 0, 0, 0, 0);
}

static void stale_handles_are_harmless(void) {
  CHECK(launch(make_stale_event, 1, AMPLE_CELLS) == SLUICE_GPU_COMPLETE && mailbox.refused == 1);
}

static void have_child(Item *item) { enqueue(item, count_run, 0, 0, 0, 0); }

static void capture_late(Item *item) {
  __sluice_item_capture_profiling(item, arguments_of(item)->value, times[1]);
}

static void capture_early(Item *item) {
  ulong event;
  enqueue(item, have_child, 0, 0, 0, &event);
  __sluice_item_capture_profiling(item, event, times[0]);
  enqueue(item, capture_late, event, 1, &event, 0);
}

static void times_cover_descendants(void) {
  CHECK(launch(capture_early, 1, AMPLE_CELLS) == SLUICE_GPU_COMPLETE);
  CHECK(times[0][0] > 0 && times[0][1] > times[0][0]);
  CHECK(times[1][0] == times[0][0] && times[1][1] == times[0][1]);
}

#include "tight_trees.h"
#include "waits.h"

int main(int argc, char **argv) {
  CHECK(argc == 3);
  random_state = strtoul(argv[2], 0, 10);
#define SCENARIO(name)                                                                             \
  if (strcmp(argv[1], #name) == 0)                                                                 \
    return name(), 0;
  SCENARIO(random_trees)
  SCENARIO(random_trees_in_parts)
  SCENARIO(large_trees_run_depth_first)
  SCENARIO(deep_branches_take_turns)
  SCENARIO(a_large_parent_runs_in_parts)
  SCENARIO(chains_repeat_their_plan)
  SCENARIO(memory_is_reused)
  SCENARIO(runaways_fail)
  SCENARIO(a_stopped_host_fails_nothing)
  SCENARIO(sub_groups_end_together)
  SCENARIO(user_events_decide)
  SCENARIO(stale_handles_are_harmless)
  SCENARIO(times_cover_descendants)
  SCENARIO(deep_branches_with_continuations)
  SCENARIO(a_long_spine_with_many_leaves)
  SCENARIO(a_skewed_quicksort)
  SCENARIO(leaves_that_suddenly_fan_out)
  SCENARIO(a_few_rows_that_fan_out_among_many)
  SCENARIO(a_loop_that_makes_and_releases_events)
  SCENARIO(reused_events_are_told_apart)
  SCENARIO(random_trees_past_the_cap)
  SCENARIO(runaways_fail_before_the_reserve_is_spent)
  SCENARIO(forks_and_joins)
  SCENARIO(gates_wait_for_suspended_items)
  SCENARIO(yielding_lets_the_backlog_run)
  SCENARIO(stashes_come_back_and_are_freed)
  SCENARIO(waits_fail_or_are_stuck)
  return 2;
}
