// `-cl-std=CL1.0` is accepted. A `__sluice_` function is a placeholder that a back end replaces.
// This is a compiler test: the LLVM IR must hold each `ir:` text.

// options: -cl-std=CL1.0
// ir: call i64 @__sluice_global_id_1()
_Static_assert(__OPENCL_C_VERSION__ == 100, "");
kernel void k(global float *out) { out[get_global_id(1)] = sqrt(out[0]); }
