// `-w` silences the warning that `enqueue_kernel` needs OpenCL C 2.0. The call still becomes one of
// `__sluice_enqueue`, a placeholder that a back end replaces. This is a compiler test: the LLVM IR
// must hold each `ir:` text.

// options: -w
// ir: @__sluice_enqueue
kernel void k() {
  enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{
                 });
}
