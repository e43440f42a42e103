// With no `-cl-std`, a program may define names that OpenCL C 2.0 reserves.
// This is a compiler test: the LLVM IR must hold each `ir:` text.

// These names are the program's to use, and do not change the version.
// The result is (2 + 1) + 3 + 120, where 120 stands for OpenCL C 1.2.
// ir: store i32 126,
int work_group_reduce_add(int generic) { return generic + 1; }
kernel void k(global int *out) {
  int generic = 2, pipe = 3;
  *out = work_group_reduce_add(generic) + pipe + __OPENCL_C_VERSION__;
}
