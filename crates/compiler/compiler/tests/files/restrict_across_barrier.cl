// `restrict` does not let memory be cached across a barrier.
// This is a compiler test: the LLVM IR must hold no `not ir:` text.

// The store is not forwarded to the load, since another work-item may write in between.
// not ir: store i32 1, ptr addrspace(1)
kernel void k(global int *restrict out, local int *restrict shared) {
  shared[0] = 1;
  barrier(CLK_LOCAL_MEM_FENCE);
  *out = shared[0];
}
