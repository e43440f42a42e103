// Decodes a pixel into a colour: loads its bytes, splits them into channels, converts those by the
// image's channel type, and reorders them by its channel order.
//
// From the included headers: `HELPER` marks an inlined private function. `__sluice_widen_half`
// makes a float from a half's bits. An `Image` points to an image's *descriptor*, which has the
// pixels' address, sizes and format. `spare_bits` is 32 less the bits of a channel.
#pragma once

#include "half_bits.h"
#include "image.h"

HELPER uint4 load_words(Format format, global void *row, int x) {
  switch (pixel_bytes(format)) {
  case 1:
    return (uint4)(((global uchar *)row)[x], 0, 0, 0);
  case 2:
    return (uint4)(((global ushort *)row)[x], 0, 0, 0);
  case 4:
    return (uint4)(((global uint *)row)[x], 0, 0, 0);
  case 8:
    return (uint4)(((global uint2 *)row)[x], 0, 0);
  default:
    return ((global uint4 *)row)[x];
  }
}

// A pixel's channels, in the order of memory, without their signs extended.
HELPER uint4 channels_of(Format format, uint4 words) {
  switch (channel_bytes(format)) {
  case 1:
    return (uint4)(words.x & 0xff, words.x >> 8 & 0xff, words.x >> 16 & 0xff, words.x >> 24);
  case 2:
    return (uint4)(words.x & 0xffff, words.x >> 16, words.y & 0xffff, words.y >> 16);
  default:
    return words;
  }
}

HELPER int4 extend_signs(Format format, uint4 channels) {
  return as_int4(channels << spare_bits(format)) >> (int)spare_bits(format);
}

HELPER float from_half(uint bits) { return __sluice_widen_half((ushort)bits); }
HELPER float4 to_float(int4 x) { return __builtin_convertvector(x, float4); }

// The product of `scale` and channels of up to 16 bits.
HELPER float4 scaled(uint4 x, float scale) {
#ifdef SLUICE_FAMILY_GPU
  // A GPU converts several times more slowly than it multiplies. These bits are those of 2^23 + x,
  // and the result is rounded once, as below.
  float4 shifted = as_float4(x | as_uint(0x1p23f));
  return __builtin_elementwise_fma(shifted, (float4)scale, (float4)(-0x1p23f * scale));
#else
  return to_float(as_int4(x)) * scale;
#endif
}

// For the `UNORM` types. An sRGB image's descriptor is followed by a table of linear values. Each
// reciprocal is near enough that the largest integer gives exactly 1.
HELPER float4 unsigned_as_floats(Image image, Format format, uint4 channels) {
  float4 value = scaled(channels, channel_bytes(format) == 1 ? 1.0f / 255 : 1.0f / 65535);
  if (channel_order(format) == CLK_sRGBA || channel_order(format) == CLK_sBGRA) {
    constant float *linear = (constant float *)(image + 1);
    return (float4)(linear[channels.x], linear[channels.y], linear[channels.z], value.w);
  }
  return value;
}

HELPER float4 signed_as_floats(Format format, uint4 channels) {
  bool is_byte = channel_bytes(format) == 1;
  int4 least = is_byte ? -127 : -32767;
  int4 value = __builtin_elementwise_max(extend_signs(format, channels), least);
  return to_float(value) * (is_byte ? 1.0f / 127 : 1.0f / 32767);
}

HELPER float4 channels_as_floats(Image image, Format format, uint4 channels) {
  switch (channel_type(format)) {
  case CLK_FLOAT:
    return as_float4(channels);
  case CLK_HALF_FLOAT:
    return (float4)(from_half(channels.x), from_half(channels.y), from_half(channels.z),
                    from_half(channels.w));
  case CLK_SNORM_INT8:
  case CLK_SNORM_INT16:
    return signed_as_floats(format, channels);
  default:
    return unsigned_as_floats(image, format, channels);
  }
}

// Puts channels in the order red, green, blue, alpha. An image with no alpha gets `one` there, so
// channels of 0 also give the border colour that the specification sets for it.
HELPER uint4 arrange(Format format, uint4 channels, uint one) {
  switch (channel_order(format)) {
  case CLK_R:
  case CLK_RG:
    return (uint4)(channels.xyz, one);
  case CLK_A:
    return (uint4)(0, 0, 0, channels.x);
  case CLK_RA:
    return (uint4)(channels.x, 0, 0, channels.y);
  case CLK_INTENSITY:
    return channels.xxxx;
  case CLK_LUMINANCE:
  case CLK_DEPTH:
    return (uint4)(channels.xxx, one);
  case CLK_BGRA:
  case CLK_sBGRA:
    return channels.zyxw;
  case CLK_ARGB:
    return channels.yzwx;
  default:
    return channels;
  }
}
