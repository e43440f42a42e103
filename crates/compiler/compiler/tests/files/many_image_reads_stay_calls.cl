// An image read is large if its format is not known, so 64 of them stay as calls.
// This is a compiler test: the LLVM IR must hold each `ir:` text.

// ir: call <4 x float> @__sluice_image_read_float
#define TWICE(x) x x
kernel void k(image2d_t image, global float4 *out) {
  int2 at = 0;
  TWICE(TWICE(TWICE(TWICE(TWICE(TWICE(*out += read_imagef(image, at++);))))))
}
