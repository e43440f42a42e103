// Scenarios in which a tree of children only just fits the cap when one thread runs it depth first.
// They are small forms of the loader's tests of the same names, and a part of `scenarios.c`, which
// explains the terms.
#pragma once

// The size of each tree is divided by this.
static uint scale = 4;
// A cap of 128 KiB, divided likewise.
static uint tight_cells = (128 << 10) / 4 / CELL_BYTES;

static uint launch_tight(Code *parent) {
  reserve_factor = 60, runs = joins = 0;
  return launch(parent, 1, tight_cells);
}

// Each branch alone needs more cells than are under the cap.
static void deep_branches_with_continuations(void) {
  brood = width = 1, root_depth = 600 / scale, is_joined = true;
  CHECK(launch_tight(start_branches) == SLUICE_GPU_COMPLETE);
  CHECK(runs == 16 && joins == 16 * root_depth);
}

static Code spine;

static void spine_from(Item *item, uint left) {
  runs++;
  for (uint index = 0; left && index < 200 / scale; index++)
    enqueue(item, spine, index ? 0 : left - 1, 0, 0, 0);
}

static void spine(Item *item) { spine_from(item, arguments_of(item)->value); }
static void start_spine(Item *item) { spine_from(item, 100 / scale); }

// The leaves are newer than the rest of the spine, so none is left behind and the cap is enough.
static void a_long_spine_with_many_leaves(void) {
  CHECK(launch_tight(start_spine) == SLUICE_GPU_COMPLETE);
  CHECK(runs == 1 + 100 / scale * (200 / scale) && mailbox.peak < 3 * 200 / scale);
}

static Code sort_side;

static void sort(Item *item, uint keys) {
  if (keys < 2)
    return;
  ulong sides[2];
  enqueue(item, sort_side, 1 + keys / 32, 0, 0, &sides[0]);
  enqueue(item, sort_side, keys - 1 - keys / 32, 0, 0, &sides[1]);
  enqueue(item, count_join, 0, 2, sides, 0);
  __sluice_item_release_event(item, sides[0]);
  __sluice_item_release_event(item, sides[1]);
}

static void sort_side(Item *item) { sort(item, arguments_of(item)->value); }
static void start_sort(Item *item) { sort(item, 4000 / scale); }

static void a_skewed_quicksort(void) {
  CHECK(launch_tight(start_sort) == SLUICE_GPU_COMPLETE && joins == 4000 / scale - 1);
}

static void make_row(Item *item, uint length) {
  for (uint index = 0; index < length; index++)
    enqueue(item, count_run, 0, 0, 0, 0);
}

static Code fork_on;

static void fork_from(Item *item, uint depth) {
  for (uint side = 0; depth && side < 2; side++)
    enqueue(item, fork_on, depth - 1, 0, 0, 0);
  if (!depth)
    make_row(item, 800 / scale);
}

static void fork_on(Item *item) { fork_from(item, arguments_of(item)->value); }
static void start_forking(Item *item) { fork_from(item, 5); }

static void leaves_that_suddenly_fan_out(void) {
  CHECK(launch_tight(start_forking) == SLUICE_GPU_COMPLETE && runs == 32 * (800 / scale));
}

static void row(Item *item) { make_row(item, arguments_of(item)->value); }

static void start_rows(Item *item) {
  for (uint index = 0; index < 400 / scale; index++)
    enqueue(item, row, index * scale >= 180 && index * scale < 220 ? 500 / scale : 1, 0, 0, 0);
}

static void a_few_rows_that_fan_out_among_many(void) {
  CHECK(launch_tight(start_rows) == SLUICE_GPU_COMPLETE);
  CHECK(runs == 40 / scale * (500 / scale) + 360 / scale);
}

// Each event outlives the making of the next, and a child waits for one in a hundred.
static void cycle_events(Item *item) {
  ulong last = __sluice_item_create_user_event(item);
  for (uint index = 0; index < 20000 / scale; index++) {
    ulong next = __sluice_item_create_user_event(item);
    if (index % 100 == 0)
      CHECK(enqueue(item, count_run, 0, 1, &last, 0) == 0);
    __sluice_item_set_user_event_status(item, last, 0);
    __sluice_item_release_event(item, last);
    last = next;
  }
  __sluice_item_release_event(item, last);
}

static void a_loop_that_makes_and_releases_events(void) {
  CHECK(launch_tight(cycle_events) == SLUICE_GPU_COMPLETE && runs == 200 / scale);
}

// Keeps some events, of which a child sets the last, and fails others that nothing waits for.
static void keep_some_events(Item *item) {
  ulong kept[30], released = 0;
  for (uint index = 0; index < 3000; index++) {
    ulong event = __sluice_item_create_user_event(item);
    CHECK(event != released && !__sluice_item_is_valid_event(item, released));
    if (index % 100 == 99) {
      kept[index / 100] = event;
      continue;
    }
    __sluice_item_set_user_event_status(item, event, -1);
    __sluice_item_release_event(item, released = event);
  }
  CHECK(enqueue(item, count_run, 0, 30, kept, 0) == 0);
  for (uint index = 0; index < 29; index++)
    __sluice_item_set_user_event_status(item, kept[index], 0);
  gate = kept[29];
  enqueue(item, set_gate, 0, 0, 0, 0);
}

static void reused_events_are_told_apart(void) {
  CHECK(launch(keep_some_events, 1, 100) == SLUICE_GPU_COMPLETE && runs == 1);
}

static void random_trees_past_the_cap(void) {
  reserve_factor = 200;
  check_forest(3, 250);
  CHECK(mailbox.granted > 250);
}

static void descend_for_ever(Item *item) {
  ulong below;
  enqueue(item, descend_for_ever, 0, 0, 0, &below);
  enqueue(item, count_run, 0, 1, &below, 0);
  __sluice_item_release_event(item, below);
}

static void runaways_fail_before_the_reserve_is_spent(void) {
  Code *runaways[] = {split, descend_for_ever, multiply};
  for (uint index = 0; index < 3; index++) {
    CHECK(launch_tight(runaways[index]) == SLUICE_GPU_AT_CAP && mailbox.refused == 1);
    CHECK(mailbox.peak < store->setup.cell_limit / 2);
  }
  CHECK(launch_tight(have_child) == SLUICE_GPU_COMPLETE && runs == 1);
}
