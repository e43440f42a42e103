// A simulated GPU and its host, with the GPU's runtime for child kernels compiled in as plain C.
//
// This is randomised concurrency testing. Each GPU thread is a fiber, and a seeded scheduler picks
// which runs next. The host's part is to grant *cells*, the fixed-size records in which the runtime
// keeps children and events, when the runtime asks through the *mailbox*, a struct in host memory.
//
// A *child* is a kernel that another enqueues, and a *parent* is one that the host launches. The
// *store* is the device memory that holds the cells. The *dispatcher* is the persistent kernel that
// runs the children after the parent, and an `Item` is the runtime's state for one work-item.
#pragma once

#include <setjmp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
#define global
#define local

#include "simulated_hardware.h"

#include "../../library/gpu/calls.cl"
#include "../../library/gpu/child.cl"
#include "../../library/gpu/dispatcher.cl"

#define CHECK(condition)                                                                           \
  ((condition) ? (void)0 : (printf("%s:%d: %s\n", __FILE__, __LINE__, #condition), exit(1)))

enum { BLOCKS = 3, THREADS = BLOCKS * BLOCK_THREADS, STACK_BYTES = 32 << 10, QUEUE = 77 };
// A scenario that takes longer has hung.
enum { MOST_STEPS = 100000000 };
enum { CELL_BYTES = SLUICE_GPU_CELL_BYTES + 16, RESERVED_BYTES = 64 << 20 };

static ulong random_state;

static uint random_below(uint limit) {
  random_state = random_state * 6364136223846793005ul + 1442695040888963407ul;
  return (random_state >> 33) % limit;
}

typedef struct {
  ucontext_t context;
  jmp_buf item_exit;
  // The barrier that it waits at, plus 1.
  uint barrier;
  // The lanes that it waits for at its warp's barrier.
  uint lanes;
  bool has_exited;
  char stack[STACK_BYTES];
} Fiber;

static Fiber fibers[THREADS];
static ucontext_t scheduler;
static uint current, runnable[THREADS], runnable_count;
static struct {
  uint threads, arrived;
} barriers[BLOCKS][16];
static _Alignas(128) char local_memory[BLOCKS][SLUICE_GPU_DISPATCHER_LOCAL_BYTES];

static Store *store;
static SluiceGpuMailbox mailbox;
// The host denies more cells than this.
static uint host_cells = -1;
// How many more times the host will pass over a request without answering it.
static ulong host_pause;
static ulong steps;

uint thread_index(void) { return current % BLOCK_THREADS; }
uint block_index(void) { return current / BLOCK_THREADS; }
uint block_count(void) { return BLOCKS; }
// Time passes quickly, so that a pause of the host is a long one.
ulong nanoseconds(void) { return 1 + steps * 1000000; }

// Each reading of a multiprocessor's clock is up to this many cycles after its last.
static uint most_cycles = 10000;

uint clock_cycles(void) {
  static uint clocks[BLOCKS];
  return clocks[block_index()] += random_below(most_cycles);
}

static void suspend(void) { swapcontext(&fibers[current].context, &scheduler); }

// Yields to the scheduler, half of the time.
void back_off(void) {
  if (random_below(2))
    return;
  runnable[runnable_count++] = current;
  suspend();
}

void named_barrier(uint number, uint threads) {
  CHECK(number < 16 && threads % WARP == 0);
  __auto_type barrier = &barriers[block_index()][number];
  CHECK(!barrier->arrived || barrier->threads == threads);
  barrier->threads = threads;
  fibers[current].barrier = number + 1;
  if (++barrier->arrived == threads) {
    for (uint thread = 0; thread < BLOCK_THREADS; thread++) {
      uint index = block_index() * BLOCK_THREADS + thread;
      if (fibers[index].barrier == number + 1) {
        fibers[index].barrier = 0;
        runnable[runnable_count++] = index;
      }
    }
    barrier->arrived = 0;
  }
  suspend();
}

// Those of `lanes` in this thread's warp that have not exited.
static uint living_now(uint lanes) {
  for (uint lane = 0; lane < WARP; lane++)
    lanes &= ~((uint)fibers[current / WARP * WARP + lane].has_exited << lane);
  return lanes;
}

// Releases the lanes that wait for `lanes`, if all that are living do.
static void try_warp_barrier(uint lanes) {
  uint first = current / WARP * WARP, living = living_now(lanes);
  for (uint lane = 0; lane < WARP; lane++)
    if (living >> lane & 1 && fibers[first + lane].lanes != lanes)
      return;
  for (uint lane = 0; lane < WARP; lane++) {
    if (living >> lane & 1) {
      fibers[first + lane].lanes = 0;
      runnable[runnable_count++] = first + lane;
    }
  }
}

void warp_barrier(uint lanes) {
  fibers[current].lanes = lanes;
  try_warp_barrier(lanes);
  suspend();
}

uint living_lanes(uint lanes) {
  warp_barrier(lanes);
  return living_now(lanes);
}

// Gives the runtime this many cells. The rest of the store is protected, so that a use of it
// faults.
static void grant(uint cells) {
  size_t bytes = SLUICE_GPU_STORE_HEADER_BYTES + (size_t)ROUND_UP(cells, CHUNK_CELLS) * CELL_BYTES;
  CHECK(mprotect(store, RESERVED_BYTES, PROT_NONE) == 0);
  CHECK(mprotect(store, bytes, PROT_READ | PROT_WRITE) == 0);
  mailbox.granted = cells;
}

// The host's turn: now and then it grants or denies the runtime's request for cells.
static void serve(void) {
  if (mailbox.wanted <= MAX(mailbox.granted, mailbox.denied) || random_below(16))
    return;
  if (host_pause)
    host_pause--;
  else if (mailbox.wanted > host_cells)
    mailbox.denied = mailbox.wanted;
  else
    grant(MIN(mailbox.wanted * 2, store->setup.cell_limit));
}

static void run_grid(void (*entry)(void), uint threads) {
  for (uint index = 0; index < threads; index++) {
    ucontext_t *context = &fibers[index].context;
    fibers[index].has_exited = false;
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = fibers[index].stack, .ss_size = STACK_BYTES};
    context->uc_link = &scheduler;
    makecontext(context, entry, 0);
    runnable[runnable_count++] = index;
  }
  while (runnable_count) {
    uint *chosen = &runnable[random_below(runnable_count)];
    current = *chosen;
    *chosen = runnable[--runnable_count];
    CHECK(++steps < MOST_STEPS);
    swapcontext(&scheduler, &fibers[current].context);
    serve();
  }
  for (uint index = 0; index < threads; index++)
    CHECK(!fibers[index].barrier && !fibers[index].lanes);
}

typedef void Code(Item *item);

// Each block of the simulated program is a function, named by its first argument. A child's kernel
// index is also its *traits*, the bits that say whether it has barriers and how much local memory
// it declares.
typedef struct {
  Code *code;
  ulong value;
} Arguments;

static const Arguments *arguments_of(Item *item) { return __sluice_item_arguments(item); }

static void run_code(Code *code, Item *item) {
  if (!_setjmp(fibers[current].item_exit))
    code(item);
}

void __sluice_leave_item(void) { _longjmp(fibers[current].item_exit, 1); }

// A kernel index with this bit is the parent's.
enum { IS_PARENT = 1 << 30 };

void __sluice_run_block(uint index, Item *item) {
  const Arguments *arguments =
      index & IS_PARENT ? __sluice_item_parent_arguments(item) : arguments_of(item);
  run_code(arguments->code, item);
}

uint __sluice_has_groups(void) { return true; }
uint __sluice_has_waits(void) { return true; }
uint __sluice_block_traits(uint index) { return index; }

static Code *parent_code;

static void parent_entry(void) {
  Item item;
  __sluice_begin_parent(&item, (ulong)store, false, 0);
  run_code(parent_code, &item);
  __sluice_end_parent(&item);
  fibers[current].has_exited = true;
  try_warp_barrier(~0u);
}

static void dispatcher_entry(void) {
  __sluice_dispatch(store, (Block *)local_memory[block_index()], sizeof local_memory[0]);
}

// The cells that a launch may have beyond its cap, as a multiple of those under it.
static uint reserve_factor;

// Every launch has the same store. The limits are related as the CUDA device relates them.
static void prepare(uint cap_cells) {
  uint reserve = cap_cells * reserve_factor, cell_limit = cap_cells + reserve;
  uint path_cells = cap_cells * CELL_BYTES / 56;
  if (!store)
    store = mmap(0, RESERVED_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mailbox = (SluiceGpuMailbox){.outcome = -1};
  grant(2);
  store->setup = (SluiceGpuSetup){.mailbox = (ulong)&mailbox,
                                  .cell_bytes = CELL_BYTES,
                                  .cells = mailbox.granted,
                                  .cell_limit = cell_limit,
                                  .cap_cells = cap_cells,
                                  .path_cells = path_cells,
                                  .least_budget = reserve / 2 / path_cells,
                                  .most_listed = cell_limit,
                                  .is_profiled = true,
                                  .queues = {QUEUE}};
}

// Runs a parent and its descendants, and returns the outcome.
static uint launch(Code *parent, uint items, uint cap_cells) {
  prepare(cap_cells);
  parent_code = parent;
  run_grid(parent_entry, items);
  run_grid(dispatcher_entry, THREADS);
  return mailbox.outcome;
}

// More traits for such a parent as the next function launches.
static uint parent_traits;

// The same, with the parent run by the dispatcher. It has barriers if `group_items` is not 0.
static uint launch_in_parts(Code *parent, uint items, uint group_items, uint cap_cells) {
  prepare(cap_cells);
  store->setup.runs_parent = true;
  uint traits =
      parent_traits | SLUICE_GPU_TRAIT_ENQUEUES | (group_items ? SLUICE_GPU_TRAIT_BARRIERS : 0);
  *parent_of(store) = (SluiceGpuParent){.range = {.global_size = {items, 1, 1},
                                                  .local_size = {MAX(group_items, 1), 1, 1},
                                                  .work_dim = 1},
                                        .kernel_index = IS_PARENT | traits};
  *(Arguments *)(parent_of(store) + 1) = (Arguments){parent};
  run_grid(dispatcher_entry, THREADS);
  return mailbox.outcome;
}
