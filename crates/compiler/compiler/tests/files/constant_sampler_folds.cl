// A constant sampler is folded, so that no code remains for other addressing modes.
// This is a compiler test: the LLVM IR must hold no `not ir:` text.

// options: -cl-std=CL3.0
// not ir: llvm.rint
// not ir: __translate_sampler_initializer
_Static_assert(__IMAGE_SUPPORT__ && __opencl_c_images && __opencl_c_read_write_images, "");

// Only `CLK_ADDRESS_MIRRORED_REPEAT` needs `llvm.rint`.
constant sampler_t CLAMPED = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
kernel void k(image2d_t image, global float4 *out) { *out = read_imagef(image, CLAMPED, out->xy); }
