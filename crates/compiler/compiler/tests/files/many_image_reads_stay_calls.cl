// ir: call <4 x float> @_Z11read_imagef
#define TWICE(x) x x
kernel void k(image2d_t image, global float4 *out) {
  int2 at = 0;
  TWICE(TWICE(TWICE(TWICE(TWICE(TWICE(*out += read_imagef(image, at++);))))))
}
