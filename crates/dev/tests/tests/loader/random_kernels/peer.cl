// Plain implementations of the built-in functions that Sluice's random test kernels use and
// Oclgrind lacks. With these, Oclgrind can run those kernels as a check on Sluice's reference
// interpreter.
#define atomic_uint uint
#define atomic_fetch_add(place, value) atomic_add(place, value)
#define atomic_fetch_add_explicit(place, value, order, scope) atomic_add(place, value)
#define atomic_work_item_fence(flags, order, scope)
// The specification says that NaN saturates to 0, where Oclgrind gives `INT_MIN`.
#define convert_int_sat(x) (isnan(x) ? 0 : convert_int_sat(x))

// The sub-group and work-group functions are made of barriers, so a whole group must reach each
// call. A *team* is the group, sub-group or cluster over which one works.
#define OVERLOADED __attribute__((overloadable))
#define OWN ((uint)get_local_linear_id())
#define ALL ((uint)(get_local_size(0) * get_local_size(1) * get_local_size(2)))
#define MEET barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

enum Span { REDUCE, INCLUSIVE, EXCLUSIVE };
enum Operation { ADD, MIN, MAX };

// The test wraps large constants in this, so that Clang cannot fold a cast that is out of range.
OVERLOADED float unfolded(float x) { return x; }
OVERLOADED double unfolded(double x) { return x; }

// A place for each work-item of each group.
global ulong board[64][256];

global ulong *team_s_places(uint size) {
  size_t row = get_group_id(2) * get_num_groups(1) + get_group_id(1);
  return board[row * get_num_groups(0) + get_group_id(0)] + OWN / size * size;
}

#define MODELS(T, lowest, highest)                                                                 \
  OVERLOADED T fetch(T x, uint size, uint from) {                                                  \
    *(global T *)(team_s_places(size) + OWN % size) = x;                                           \
    MEET;                                                                                          \
    T got = *(global T *)(team_s_places(size) + from % size);                                      \
    MEET;                                                                                          \
    return got;                                                                                    \
  }                                                                                                \
  OVERLOADED T scan(T x, uint size, enum Span span, enum Operation operation) {                    \
    global ulong *places = team_s_places(size);                                                    \
    *(global T *)(places + OWN % size) = x;                                                        \
    MEET;                                                                                          \
    uint count =                                                                                   \
        span == REDUCE ? min(size, ALL - OWN / size * size) : OWN % size + (span == INCLUSIVE);    \
    T all = operation == ADD ? 0 : operation == MIN ? highest : lowest;                            \
    for (uint index = 0; index < count; index++) {                                                 \
      T one = *(global T *)(places + index);                                                       \
      all = operation == ADD ? all + one : (one < all) == (operation == MIN) ? one : all;          \
    }                                                                                              \
    MEET;                                                                                          \
    return all;                                                                                    \
  }

MODELS(uchar, 0, UCHAR_MAX)
MODELS(short, SHRT_MIN, SHRT_MAX)
MODELS(int, INT_MIN, INT_MAX)
MODELS(uint, 0, UINT_MAX)
MODELS(long, LONG_MIN, LONG_MAX)
MODELS(ulong, 0, ULONG_MAX)
MODELS(float, -INFINITY, INFINITY)
MODELS(double, -INFINITY, INFINITY)

#define work_group_reduce_add(x) scan(x, ALL, REDUCE, ADD)
#define work_group_reduce_min(x) scan(x, ALL, REDUCE, MIN)
#define work_group_reduce_max(x) scan(x, ALL, REDUCE, MAX)
#define work_group_scan_inclusive_add(x) scan(x, ALL, INCLUSIVE, ADD)
#define work_group_scan_inclusive_min(x) scan(x, ALL, INCLUSIVE, MIN)
#define work_group_scan_inclusive_max(x) scan(x, ALL, INCLUSIVE, MAX)
#define work_group_scan_exclusive_add(x) scan(x, ALL, EXCLUSIVE, ADD)
#define work_group_scan_exclusive_min(x) scan(x, ALL, EXCLUSIVE, MIN)
#define work_group_scan_exclusive_max(x) scan(x, ALL, EXCLUSIVE, MAX)
#define work_group_any(holds) work_group_reduce_max(!!(holds))
#define work_group_all(holds) work_group_reduce_min(!!(holds))
#define work_group_broadcast(value, x, y, z)                                                       \
  fetch(value, ALL, (x) + get_local_size(0) * ((y) + get_local_size(1) * (z)))

// The build options define `SUB_GROUP`, the size of a full one.
#define get_max_sub_group_size() SUB_GROUP
#define get_num_sub_groups() ((ALL + SUB_GROUP - 1) / SUB_GROUP)
#define get_sub_group_id() (OWN / SUB_GROUP)
#define get_sub_group_local_id() (OWN % SUB_GROUP)
#define get_sub_group_size() min(SUB_GROUP, ALL - OWN / SUB_GROUP * SUB_GROUP)
#define sub_group_barrier(flags) MEET
#define sub_group_reduce_add(x) scan(x, SUB_GROUP, REDUCE, ADD)
#define sub_group_reduce_min(x) scan(x, SUB_GROUP, REDUCE, MIN)
#define sub_group_reduce_max(x) scan(x, SUB_GROUP, REDUCE, MAX)
#define sub_group_scan_inclusive_add(x) scan(x, SUB_GROUP, INCLUSIVE, ADD)
#define sub_group_scan_inclusive_min(x) scan(x, SUB_GROUP, INCLUSIVE, MIN)
#define sub_group_scan_inclusive_max(x) scan(x, SUB_GROUP, INCLUSIVE, MAX)
#define sub_group_scan_exclusive_add(x) scan(x, SUB_GROUP, EXCLUSIVE, ADD)
#define sub_group_scan_exclusive_min(x) scan(x, SUB_GROUP, EXCLUSIVE, MIN)
#define sub_group_scan_exclusive_max(x) scan(x, SUB_GROUP, EXCLUSIVE, MAX)
#define sub_group_clustered_reduce_add(x, size) scan(x, size, REDUCE, ADD)
#define sub_group_clustered_reduce_min(x, size) scan(x, size, REDUCE, MIN)
#define sub_group_clustered_reduce_max(x, size) scan(x, size, REDUCE, MAX)
#define sub_group_any(holds) sub_group_reduce_max(!!(holds))
#define sub_group_all(holds) sub_group_reduce_min(!!(holds))
#define sub_group_ballot(holds)                                                                    \
  ((uint4)(sub_group_reduce_add(!!(holds) << OWN % SUB_GROUP), 0, 0, 0))
#define sub_group_broadcast(x, from) fetch(x, SUB_GROUP, from)
#define sub_group_shuffle(x, from) fetch(x, SUB_GROUP, from)
#define sub_group_shuffle_xor(x, mask) fetch(x, SUB_GROUP, OWN ^ (mask))
#define sub_group_shuffle_up(x, by) fetch(x, SUB_GROUP, OWN - (by))
#define sub_group_shuffle_down(x, by) fetch(x, SUB_GROUP, OWN + (by))
#define sub_group_rotate(x, by) fetch(x, SUB_GROUP, OWN + (by))
