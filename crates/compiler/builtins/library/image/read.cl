// The `read_image` functions: a software sampler with the specification's addressing modes, and
// nearest or linear filtering. No coordinate reaches outside an image's memory. On a GPU, the
// texture units apply the linear filter to an image that has texture objects.
//
// `coordinates` is how many an image has. The first `axes` of them are in space, and any other is
// an array's layer.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `HELPER` marks an inlined
// private function. `SHARED` marks a private function that is inlined only after linking. An
// `Image` points to an image's *descriptor*, which has the pixels' address, sizes and format.
// `DESCRIPTOR` gets that pointer from an image argument. The `EACH_..._IMAGE` macros expand
// `M(type, n, coordinates, axes, ...)` for each type of image, whose `coordinates` come in a vector
// of width `n`, `axes` of them in space. `three` pads coordinates to three. `load_words` loads a
// pixel's bytes, `channels_of` splits them into channels, and `arrange` puts those in RGBA order.

#include "decode.h"

#define ADDRESSING_BITS 0xe
// What a read with no sampler does.
#define NO_SAMPLER (CLK_ADDRESS_NONE | CLK_FILTER_NEAREST)

// Clang calls this wherever a program makes a sampler from constants.
constant void *__translate_sampler_initializer(int sampler) {
  return (constant void *)(ulong)sampler;
}
#define SAMPLER_BITS(sampler) ((uint)__builtin_astype(sampler, ulong))

HELPER int clamp_to_edge(Image image, int dim, int at) {
  return __builtin_elementwise_max(__builtin_elementwise_min(at, image->size[dim] - 1), 0);
}

// The channels of one pixel, which are 0 in the border.
HELPER uint4 fetch(Image image, Format format, uint sampler, int3 at, int coordinates, int axes) {
  int y = coordinates > 1 ? clamp_to_edge(image, 1, at.y) : 0;
  int z = coordinates > 2 ? clamp_to_edge(image, 2, at.z) : 0;
  uint4 words = load_words(format, row_of(image, y, z), clamp_to_edge(image, 0, at.x));
  bool is_border = (sampler & ADDRESSING_BITS) == CLK_ADDRESS_CLAMP & !is_inside(image, at, axes);
  return channels_of(format, words & (is_border ? 0 : ~0u));
}

// The two pixels that a coordinate lies between, and how much of the second it takes.
typedef struct {
  int low, high;
  float weight;
} Span;

// Converts a whole number, however large, to an index that is at most just outside an axis.
HELPER int to_index(float whole, int size) {
  whole = whole > -2 ? whole : -2;
  return (int)(whole < size ? whole : size);
}

HELPER Span span_of(Image image, uint sampler, int dim, float at, int coordinates, int axes) {
  int size = image->size[dim];
  if (dim >= axes) {
    int layer = dim < coordinates ? to_index(__builtin_rintf(at), size) : 0;
    return (Span){layer, layer, 0};
  }
  bool repeats = (sampler & ADDRESSING_BITS) == CLK_ADDRESS_REPEAT;
  if (repeats)
    at -= __builtin_floorf(at);
  if ((sampler & ADDRESSING_BITS) == CLK_ADDRESS_MIRRORED_REPEAT)
    at = __builtin_fabsf(at - 2 * __builtin_rintf(at * 0.5f));
  at *= sampler & CLK_NORMALIZED_COORDS_TRUE ? size : 1;
  at -= sampler & CLK_FILTER_LINEAR ? 0.5f : 0;

  float whole = __builtin_floorf(at);
  int low = to_index(whole, size), high = low + 1;
  if (repeats) {
    low = low < 0 ? size - 1 : low < size ? low : 0;
    high = high < size ? high : 0;
  }
  return (Span){low, high, sampler & CLK_FILTER_LINEAR ? at - whole : 0};
}

HELPER float4 colour_of(Format format, float4 channels) {
  return as_float4(arrange(format, as_uint4(channels), as_uint(1.0f)));
}

HELPER int3 nearest(Image image, uint sampler, float3 at, int coordinates, int axes) {
  sampler &= ~CLK_FILTER_LINEAR;
  return (int3)(span_of(image, sampler, 0, at.x, coordinates, axes).low,
                span_of(image, sampler, 1, at.y, coordinates, axes).low,
                span_of(image, sampler, 2, at.z, coordinates, axes).low);
}

SHARED uint4 __sluice_image_read_uint(Image image, Format format, uint sampler, int3 at,
                                      int coordinates, int axes) {
  return arrange(format, fetch(image, format, sampler, at, coordinates, axes), 1);
}

SHARED int4 __sluice_image_read_int(Image image, Format format, uint sampler, int3 at,
                                    int coordinates, int axes) {
  int4 channels = extend_signs(format, fetch(image, format, sampler, at, coordinates, axes));
  return as_int4(arrange(format, as_uint4(channels), 1));
}

SHARED float4 __sluice_image_read_float(Image image, Format format, uint sampler, int3 at,
                                        int coordinates, int axes) {
  return colour_of(
      format,
      channels_as_floats(image, format, fetch(image, format, sampler, at, coordinates, axes)));
}

// Integers are never filtered.
#define SAMPLE_INTEGERS(T)                                                                         \
  SHARED T##4 __sluice_image_sample_##T(Image image, Format format, uint sampler, float3 at,       \
                                        int coordinates, int axes) {                               \
    int3 pixel = nearest(image, sampler, at, coordinates, axes);                                   \
    return __sluice_image_read_##T(image, format, sampler, pixel, coordinates, axes);              \
  }
SAMPLE_INTEGERS(int)
SAMPLE_INTEGERS(uint)

#ifdef SLUICE_FAMILY_GPU
float4 __sluice_texture_2d(ulong texture, float x, float y);
float4 __sluice_texture_3d(ulong texture, float x, float y, float z);
float4 __sluice_texture_layer(ulong texture, int layer, float x, float y);

// The filtered channels of a 2D or 3D image, or of an array of 2D images.
HELPER float4 sample_texture(Image image, Format format, uint sampler, float3 at, int coordinates,
                             int axes) {
  uint addressing = sampler & ADDRESSING_BITS;
  int mode = addressing == CLK_ADDRESS_MIRRORED_REPEAT ? 3
             : addressing == CLK_ADDRESS_REPEAT        ? 2
                                                       : addressing == CLK_ADDRESS_CLAMP;
  float3 size = (float3)(image->size[0], image->size[1], image->size[2]);
  float3 place = mode < 2 && sampler & CLK_NORMALIZED_COORDS_TRUE ? at * size : at;
  ulong texture = image->textures[mode];
  int layer = clamp_to_edge(image, 2, to_index(__builtin_rintf(at.z), image->size[2]));
  float4 found = axes == 3          ? __sluice_texture_3d(texture, place.x, place.y, place.z)
                 : coordinates == 3 ? __sluice_texture_layer(texture, layer, place.x, place.y)
                                    : __sluice_texture_2d(texture, place.x, place.y);
  uint count = pixel_bytes(format) / channel_bytes(format);
  return (float4)(found.x, count > 1 ? found.y : 0, count > 2 ? found.zw : 0);
}
#endif

// A loop over the corners keeps the code for all formats to one copy, whatever the filter.
SHARED float4 __sluice_image_sample_float(Image image, Format format, uint sampler, float3 at,
                                          int coordinates, int axes) {
#ifdef SLUICE_FAMILY_GPU
  if (format & SLUICE_IMAGE_HAS_TEXTURES && sampler & CLK_FILTER_LINEAR && axes > 1)
    return colour_of(format, sample_texture(image, format, sampler, at, coordinates, axes));
#endif
  Span x = span_of(image, sampler, 0, at.x, coordinates, axes);
  Span y = span_of(image, sampler, 1, at.y, coordinates, axes);
  Span z = span_of(image, sampler, 2, at.z, coordinates, axes);
  int corners = sampler & CLK_FILTER_LINEAR ? 1 << axes : 1, corner = 0;
  // Adding to a negative zero changes no value.
  float4 sum = -0.0f;
  do {
    int3 pixel = (int3)(corner & 1 ? x.high : x.low, corner & 2 ? y.high : y.low,
                        corner & 4 ? z.high : z.low);
    float weight = corner & 1 ? x.weight : 1 - x.weight;
    weight *= axes < 2 ? 1 : corner & 2 ? y.weight : 1 - y.weight;
    weight *= axes < 3 ? 1 : corner & 4 ? z.weight : 1 - z.weight;
    sum += weight * channels_as_floats(image, format,
                                       fetch(image, format, sampler, pixel, coordinates, axes));
  } while (++corner < corners);
  return colour_of(format, sum);
}

// `T` is the type that pixels are read as, and `finish` makes the result `R` from four of those.
#define WITHOUT_SAMPLER(type, n, coordinates, axes, access, R, name, T, finish)                    \
  BUILTIN R name(access type image, int##n at) {                                                   \
    return finish(__sluice_image_read_##T(DESCRIPTOR(image), DESCRIPTOR(image)->format,            \
                                          NO_SAMPLER, three(at), coordinates, axes));              \
  }
#define WITH_SAMPLER(type, n, coordinates, axes, At, how, R, name, T, finish)                      \
  BUILTIN R name(read_only type image, sampler_t sampler, At##n at) {                              \
    uint bits = SAMPLER_BITS(sampler);                                                             \
    return finish(__sluice_image_##how##_##T(DESCRIPTOR(image), DESCRIPTOR(image)->format, bits,   \
                                             three(at), coordinates, axes));                       \
  }
#define READS(EACH, EACH_SAMPLED, ...)                                                             \
  EACH(WITHOUT_SAMPLER, read_only, __VA_ARGS__)                                                    \
  EACH(WITHOUT_SAMPLER, read_write, __VA_ARGS__)                                                   \
  EACH_SAMPLED(WITH_SAMPLER, int, read, __VA_ARGS__)                                               \
  EACH_SAMPLED(WITH_SAMPLER, float, sample, __VA_ARGS__)

#define DEPTH_OF(colour) (colour).x
READS(EACH_DEPTH_IMAGE, EACH_DEPTH_IMAGE, float, read_imagef, float, DEPTH_OF)
READS(EACH_COLOUR_IMAGE, EACH_SAMPLED_IMAGE, float4, read_imagef, float, )
READS(EACH_COLOUR_IMAGE, EACH_SAMPLED_IMAGE, int4, read_imagei, int, )
READS(EACH_COLOUR_IMAGE, EACH_SAMPLED_IMAGE, uint4, read_imageui, uint, )
READS(EACH_COLOUR_IMAGE, EACH_SAMPLED_IMAGE, half4, read_imageh, float, convert_half4)
