// The source of `executable.bin`, a stored program binary that every later release must still run.
// It was built with `-cl-std=CL2.0`, and uses device-side enqueue, program-scope variables,
// `printf`, images and pipes.

typedef struct {
  char tag;
  int4 steps;
} Plan;

constant int primes[] = {2, 3, 5, 7};
global int launches = 10;
global int *global counter = &launches;

kernel void nested(global int *out, Plan plan) {
  queue_t queue = get_default_queue();
  int launch = ++*counter;
  clk_event_t filled;
  enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(4), 0, NULL, &filled, ^{
    out[get_global_id(0)] = primes[get_global_id(0)] * plan.steps.w + plan.tag;
  });
  enqueue_kernel(
      queue, CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(4, 4), 1, &filled, NULL,
      ^(local void *shared) {
        local int *values = shared;
        size_t item = get_local_id(0);
        values[item] = out[item];
        barrier(CLK_LOCAL_MEM_FENCE);
        out[4 + item] = values[3 - item];
        if (item == 0)
          printf("launch %d: %s %.1v2hlf\n", launch, "child", (float2)(0.5f, values[1]));
      },
      (uint)(4 * sizeof(int)));
  release_event(filled);
  size_t sizes[] = {2, 3};
  enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_2D(sizes), ^{
    atomic_fetch_add_explicit((global atomic_int *)&out[8], launch, memory_order_relaxed,
                              memory_scope_device);
  });
}

__attribute__((reqd_work_group_size(4, 1, 1))) kernel void
objects(global int *out, read_only image2d_t picture, write_only pipe int channel) {
  const sampler_t wrapping = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_NEAREST;
  local int sum;
  int item = get_global_id(0);
  int value = read_imagei(picture, wrapping, (float2)(item / 2.0f + 0.25f, 0.5f)).x;
  int total = work_group_reduce_add(value);
  if (item == 0)
    sum = total;
  barrier(CLK_LOCAL_MEM_FENCE);
  int *generic_out = out;
  to_global(generic_out)[item] = sum + convert_int_sat_rte(sqrt((float)value));
  write_pipe(channel, &value);
}

kernel void drain(global int *out, read_only pipe int channel) {
  for (int value; read_pipe(channel, &value) == 0;)
    *out += value;
}
