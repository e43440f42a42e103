// A program may define its own `queue_t` and `enqueue_kernel`.
// This is a compiler test: the LLVM IR must hold each `ir:` text.

// In OpenCL C 1.2 these names are the program's to use.
// ir: store i32 3,
typedef struct {
  int length;
} queue_t;
int enqueue_kernel(queue_t queue) { return queue.length; }
kernel void k(global int *out) { *out = enqueue_kernel((queue_t){3}); }
