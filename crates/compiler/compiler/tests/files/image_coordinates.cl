// Coordinates are computed as scalars, even around a loop, and colours stay vectors.
// not ir: add nsw <2 x i32>
// not ir: phi <2 x i32>
// ir: fadd <4 x float>
const sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE;

kernel void run(read_only image2d_t in, global float4 *out, int2 step, int count) {
  int2 at = (int2)(get_global_id(0), get_global_id(1));
  float4 sum = 0;
  for (int i = 0; i < count; i++, at += step)
    sum += read_imagef(in, edge, at + (int2)(1, -1));
  out[get_global_id(0)] = sum;
}
