// options: -w
// ir: @__sluice_enqueue
kernel void k() {
  enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{
                 });
}
