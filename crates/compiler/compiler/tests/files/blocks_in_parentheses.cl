// A block in parentheses can be stored, called and enqueued.
// This is a compiler test: the LLVM IR must hold each `ir:` text.

// options: -cl-std=CL2.0
// ir: store i32 11,
// ir: store i32 22,
// ir: store i32 33,
#define LAUNCH(block) enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), (block))
int (^const eleven)(void) = (^{ return 11; });
kernel void run(global int *out) {
  void (^named)(void) = ((^{ out[0] = (eleven)(); }));
  LAUNCH(named);
  LAUNCH(^{ LAUNCH(^{ out[1] = 22; }); });
  (^{ out[2] = 33; })();
  out[3] = get_kernel_work_group_size((named));
}
