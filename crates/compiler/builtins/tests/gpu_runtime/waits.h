// Scenarios in which work-items wait, written as the compiler transforms them: a work-item ends,
// and a *continuation*, a child with a role, goes on from there.
//
// A *join* is a user event that a work-item's children count in, and a *gate* is the event for the
// end of a kernel whose work-items may be suspended. A *stash* is memory that the runtime keeps.
#pragma once

// The traits of the blocks that wait.
static uint waiting_traits = SLUICE_GPU_TRAIT_ENQUEUES;

static void enqueue_joined(Item *item, Code *code, ulong value, ulong *join) {
  Arguments arguments = {code, value};
  SluiceChildRequest request = request_for(&arguments, 0, 0, 0);
  request.kernel_index |= code == count_run ? 0 : waiting_traits;
  request.join = *join = *join ? *join : __sluice_item_create_user_event(item);
  CHECK(__sluice_item_enqueue(item, &request) == 0);
}

// With no event, it yields.
static void continue_after(Item *item, ulong event, Code *code, ulong value) {
  Arguments arguments = {code, value};
  SluiceChildRequest request = request_for(&arguments, event != 0, &event, 0);
  request.queue = SLUICE_OWN_QUEUE;
  request.kernel_index |= waiting_traits;
  request.role = SLUICE_CONTINUES | (event ? SLUICE_SOLE_WAITER : SLUICE_YIELDS);
  CHECK(__sluice_item_enqueue(item, &request) == 0);
  if (event)
    __sluice_item_release_event(item, event);
}

static void continue_after_children(Item *item, ulong join, Code *code, ulong value) {
  __sluice_item_set_user_event_status(item, join, 0);
  continue_after(item, join, code, value);
}

enum { JOIN_LEAVES = 1024 };
static uint leaves_below[2 * JOIN_LEAVES];

static void add_halves(Item *item) {
  ulong node = arguments_of(item)->value;
  CHECK(__sluice_item_wait_status(item) == 0 && !leaves_below[node]);
  leaves_below[node] = leaves_below[2 * node] + leaves_below[2 * node + 1];
}

// A join that was made in an earlier generation is closed in another way.
static void join_later(Item *item) {
  ulong *state = (ulong *)arguments_of(item)->value;
  continue_after_children(item, state[0], add_halves, state[1]);
}

static Code fork_child;

static void fork_node(Item *item, ulong node) {
  static ulong states[JOIN_LEAVES][2];
  if (node >= JOIN_LEAVES) {
    leaves_below[node] = 1;
    return;
  }
  ulong join = 0;
  for (uint side = 0; side < 2; side++)
    enqueue_joined(item, fork_child, 2 * node + side, &join);
  states[node][0] = join, states[node][1] = node;
  if (random_below(8))
    continue_after_children(item, join, add_halves, node);
  else
    continue_after(item, 0, join_later, (ulong)states[node]);
}

static void fork_child(Item *item) { fork_node(item, arguments_of(item)->value); }
static void fork_root(Item *item) { fork_node(item, 1); }

static void forks_and_joins(void) {
  reserve_factor = 8;
  for (uint run = 0; run < 4; run++) {
    parent_traits = run / 2 ? SLUICE_GPU_TRAIT_GATED : 0;
    waiting_traits |= parent_traits;
    memset(leaves_below, 0, sizeof leaves_below);
    CHECK(launch_in_parts(fork_root, 1, 0, run % 2 ? 600 : 20000) == SLUICE_GPU_COMPLETE);
    CHECK(leaves_below[1] == JOIN_LEAVES && mailbox.total == 2 * JOIN_LEAVES - 2);
  }
}

enum { GATED_ITEMS = 300 };
static uint ended_items, late_runs;

static void run_late(Item *item) {
  CHECK(ended_items == GATED_ITEMS);
  late_runs++;
}

static void wait_some_times(Item *item) {
  if (random_below(3)) {
    ulong join = 0;
    enqueue_joined(item, count_run, 0, &join);
    continue_after_children(item, join, wait_some_times, 0);
    return;
  }
  ulong gate = __sluice_item_create_user_event(item);
  Arguments arguments = {run_late};
  SluiceChildRequest request = request_for(&arguments, random_below(2), &gate, 0);
  request.flags = SLUICE_WAIT_KERNEL;
  CHECK(__sluice_item_enqueue(item, &request) == 0);
  __sluice_item_set_user_event_status(item, gate, 0);
  __sluice_item_release_event(item, gate);
  ended_items++;
}

static void gates_wait_for_suspended_items(void) {
  reserve_factor = 8;
  waiting_traits |= parent_traits = SLUICE_GPU_TRAIT_GATED;
  for (uint cap = 700; cap < 100000; cap *= 50) {
    ended_items = late_runs = 0;
    CHECK(launch_in_parts(wait_some_times, GATED_ITEMS, 0, cap) == SLUICE_GPU_COMPLETE);
    CHECK(late_runs == GATED_ITEMS);
  }
}

enum { POLLERS = 500 };
static uint arrived_pollers, finished_pollers;

static void poll_for_all(Item *item) {
  if (arrived_pollers < POLLERS)
    continue_after(item, 0, poll_for_all, 0);
  else
    finished_pollers++;
}

static void repeat_until_all_finish(Item *item) {
  if (finished_pollers < POLLERS)
    enqueue(item, repeat_until_all_finish, 0, 0, 0, 0);
}

static void arrive_and_poll(Item *item) {
  if (++arrived_pollers == POLLERS)
    repeat_until_all_finish(item);
  poll_for_all(item);
}

// The parent runs in many parts, and a chain then waits for the pollers.
static void yielding_lets_the_backlog_run(void) {
  reserve_factor = 8;
  CHECK(launch_in_parts(arrive_and_poll, POLLERS, 0, 20000) == SLUICE_GPU_COMPLETE);
  CHECK(finished_pollers == POLLERS);
}

enum { STASH_ROUNDS = 200, MOST_STASHED = 100 };

static void restash(Item *item) {
  ulong value = arguments_of(item)->value, name = (uint)value, words[MOST_STASHED + 1];
  uint round = value >> 32, count = 1 + round % MOST_STASHED;
  if (name) {
    words[count] = 7;
    __sluice_item_unstash(item, name, words, count);
    for (uint index = 0; index <= count; index++)
      CHECK(words[index] == (index < count ? 1000 * round + index : 7));
  }
  if (++round == STASH_ROUNDS)
    return;
  for (uint index = 0; index < MOST_STASHED; index++)
    words[index] = 1000 * round + index;
  name = __sluice_item_stash(item, words, 1 + round % MOST_STASHED);
  continue_after(item, 0, restash, (ulong)round << 32 | name);
}

static void start_stashing(Item *item) { continue_after(item, 0, restash, 0); }

static void stashes_come_back_and_are_freed(void) {
  CHECK(launch_in_parts(start_stashing, 3, 0, 200) == SLUICE_GPU_COMPLETE && mailbox.total == 0);
}

static int seen_status;

static void note_status(Item *item) { seen_status = __sluice_item_wait_status(item); }

static void wait_for_failure(Item *item) {
  ulong event = __sluice_item_create_user_event(item);
  CHECK(__sluice_item_event_status(item, event) == SLUICE_EVENT_PENDING);
  __sluice_item_set_user_event_status(item, event, -1);
  continue_after(item, event, note_status, 0);
}

static void wait_for_late_child(Item *item) {
  Arguments arguments = {count_run};
  SluiceChildRequest request = request_for(&arguments, 0, 0, 0);
  request.flags = SLUICE_WAIT_KERNEL;
  request.join = __sluice_item_create_user_event(item);
  CHECK(__sluice_item_enqueue(item, &request) == 0);
  continue_after_children(item, request.join, note_status, 0);
}

static void waits_fail_or_are_stuck(void) {
  waiting_traits |= parent_traits = SLUICE_GPU_TRAIT_GATED;
  CHECK(launch_in_parts(wait_for_late_child, 2, 0, AMPLE_CELLS) == SLUICE_GPU_STUCK);
  CHECK(launch_in_parts(wait_for_failure, 1, 0, AMPLE_CELLS) == SLUICE_GPU_COMPLETE);
  CHECK(seen_status == SLUICE_EVENT_FAILED);
}
