// The `write_image` functions. They convert a colour to the image's channel type, reorder and pack
// its channels, and store the pixel. A write outside an image does nothing.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `HELPER` marks an inlined
// private function. `SHARED` marks a private function that is inlined only after linking.
// `__sluice_narrow_to_half` rounds a number to a half's bits. An `Image` points to an image's
// *descriptor*, which has the pixels' address, sizes and format. `DESCRIPTOR` gets that pointer
// from an image argument. The `EACH_..._IMAGE` macros expand `M(type, n, coordinates, axes, ...)`
// for each type of image. `coordinates` is how many it takes, and `n` is the width of the vector
// that holds them. The first `axes` are spatial, and any other picks a layer of an array. `three`
// pads coordinates to three. `spare_bits` is 32 less the bits of a channel.

#include "half_bits.h"
#include "image.h"

// Puts red, green, blue and alpha in the order of memory.
HELPER uint4 arrange(Format format, uint4 colour) {
  switch (channel_order(format)) {
  case CLK_A:
    return colour.wyzw;
  case CLK_RA:
    return colour.xwzw;
  case CLK_BGRA:
    return colour.zyxw;
  case CLK_ARGB:
    return colour.wxyz;
  default:
    return colour;
  }
}

HELPER uint4 words_of(Format format, uint4 channels) {
  uint4 bytes = channels & 0xff, shorts = channels & 0xffff;
  switch (channel_bytes(format)) {
  case 1:
    return (uint4)(bytes.x | bytes.y << 8 | bytes.z << 16 | bytes.w << 24, 0, 0, 0);
  case 2:
    return (uint4)(shorts.x | shorts.y << 16, shorts.z | shorts.w << 16, 0, 0);
  default:
    return channels;
  }
}

// Stores a colour whose channels are already in the image's type.
SHARED void __sluice_image_store(Image image, Format format, int3 at, int coordinates,
                                 uint4 colour) {
  if (!is_inside(image, at, coordinates))
    return;
  global void *row = row_of(image, at.y, at.z);
  uint4 words = words_of(format, arrange(format, colour));
  switch (pixel_bytes(format)) {
  case 1:
    ((global uchar *)row)[at.x] = words.x;
    break;
  case 2:
    ((global ushort *)row)[at.x] = words.x;
    break;
  case 4:
    ((global uint *)row)[at.x] = words.x;
    break;
  case 8:
    ((global uint2 *)row)[at.x] = words.xy;
    break;
  default:
    ((global uint4 *)row)[at.x] = words;
  }
}

SHARED uint4 __sluice_image_encode_uint(Format format, uint4 colour) {
  return __builtin_elementwise_min(colour, (uint4)(UINT_MAX >> spare_bits(format)));
}

SHARED uint4 __sluice_image_encode_int(Format format, int4 colour) {
  int4 most = INT_MAX >> spare_bits(format);
  return as_uint4(__builtin_elementwise_max(__builtin_elementwise_min(colour, most), ~most));
}

HELPER uint to_half(float x) { return __sluice_narrow_to_half(x, TO_NEAREST_EVEN); }

// A NaN becomes 0.
HELPER uint to_normalised(float x, float least, float scale) {
  x = x == x ? x : 0;
  x = x > least ? x : least;
  return (int)__builtin_rintf((x < 1 ? x : 1) * scale);
}

SHARED uint4 __sluice_image_encode_float(Format format, float4 colour) {
  if (channel_type(format) == CLK_FLOAT)
    return as_uint4(colour);
  if (channel_type(format) == CLK_HALF_FLOAT)
    return (uint4)(to_half(colour.x), to_half(colour.y), to_half(colour.z), to_half(colour.w));
  bool is_signed = channel_type(format) == CLK_SNORM_INT8 | channel_type(format) == CLK_SNORM_INT16;
  float least = is_signed ? -1 : 0,
        scale = (channel_bytes(format) == 1 ? 0xff : 0xffff) >> is_signed;
  return (uint4)(to_normalised(colour.x, least, scale), to_normalised(colour.y, least, scale),
                 to_normalised(colour.z, least, scale), to_normalised(colour.w, least, scale));
}

// Defines one overload, whose colour has the type `Colour`. `widen` converts that to a vector of
// four `T`, and is empty if it already is one.
#define WRITE(type, n, coordinates, axes, access, name, Colour, T, widen)                          \
  BUILTIN void name(access type handle, int##n at, Colour colour) {                                \
    Image image = DESCRIPTOR(handle);                                                              \
    Format format = image->format;                                                                 \
    __sluice_image_store(image, format, three(at), coordinates,                                    \
                         __sluice_image_encode_##T(format, widen(colour)));                        \
  }
#define WRITES(EACH, ...) EACH(WRITE, write_only, __VA_ARGS__) EACH(WRITE, read_write, __VA_ARGS__)

WRITES(EACH_DEPTH_IMAGE, write_imagef, float, float, (float4))
WRITES(EACH_COLOUR_IMAGE, write_imagef, float4, float, )
WRITES(EACH_COLOUR_IMAGE, write_imagei, int4, int, )
WRITES(EACH_COLOUR_IMAGE, write_imageui, uint4, uint, )
WRITES(EACH_COLOUR_IMAGE, write_imageh, half4, float, convert_float4)
