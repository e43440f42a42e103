// What all image functions share. An image argument is the
// address of a *descriptor*, which gives the pixels' address, sizes and format.
//
// The format may be known only at run time. It is the same for all work-items, as is the sampler,
// so branches on either are cheap. What differs between work-items is chosen without branching.
#pragma once

#include "overloads.h"
#include "sluice_abi.h"

// `SluiceImage` is the descriptor. Being `constant` lets the compiler load each field once,
// whatever the kernel stores.
typedef constant SluiceImage *Image;
#define DESCRIPTOR(image) ((Image)__builtin_astype(image, ulong))

// The descriptor's `format`. It is passed by value, so that where it is a constant, inlining leaves
// out the code for every other format.
typedef uint Format;
HELPER uint pixel_bytes(Format format) { return format & 0xff & ~SLUICE_IMAGE_HAS_TEXTURES; }
HELPER uint channel_bytes(Format format) { return format >> 8 & 0xff; }
HELPER uint channel_order(Format format) { return 0x1000 | format >> 16 & 0xff; }
HELPER uint channel_type(Format format) { return 0x1000 | format >> 24; }

// The built-ins' overloads are thin wrappers of the functions that are marked `SHARED`, which are
// inlined only once they are in a program. The compiler knows them by the prefix of their names.
#define SHARED static

// Calls `M(type, n, coordinates, axes, ...)` for each type of image. `n` is the width of the vector
// that holds its coordinates. The first `axes` of them are in space, and any other is a layer.
#define EACH_SAMPLED_IMAGE(M, ...)                                                                 \
  M(image1d_t, , 1, 1, __VA_ARGS__)                                                                \
  M(image1d_array_t, 2, 2, 1, __VA_ARGS__)                                                         \
  M(image2d_t, 2, 2, 2, __VA_ARGS__)                                                               \
  M(image2d_array_t, 4, 3, 2, __VA_ARGS__)                                                         \
  M(image3d_t, 4, 3, 3, __VA_ARGS__)
#define EACH_COLOUR_IMAGE(M, ...)                                                                  \
  EACH_SAMPLED_IMAGE(M, __VA_ARGS__) M(image1d_buffer_t, , 1, 1, __VA_ARGS__)
#define EACH_DEPTH_IMAGE(M, ...)                                                                   \
  M(image2d_depth_t, 2, 2, 2, __VA_ARGS__) M(image2d_array_depth_t, 4, 3, 2, __VA_ARGS__)

// Coordinates as three, with 0 for those that an image lacks.
#define THREE_COORDINATES(T)                                                                       \
  HELPER T##3 three(T at) { return (T##3)(at, 0, 0); }                                             \
  HELPER T##3 three(T##2 at) { return (T##3)(at, 0); }                                             \
  HELPER T##3 three(T##4 at) { return at.xyz; }
THREE_COORDINATES(int)
THREE_COORDINATES(float)

HELPER global void *row_of(Image image, int y, int z) {
  return (global void *)image->address + (uint)y * image->row_pitch + (uint)z * image->slice_pitch;
}

HELPER bool is_inside(Image image, int3 at, int coordinates) {
  return (uint)at.x < (uint)image->size[0] & (coordinates < 2 | (uint)at.y < (uint)image->size[1]) &
         (coordinates < 3 | (uint)at.z < (uint)image->size[2]);
}

// The bits of a word that one of the image's channels does not have.
HELPER uint spare_bits(Format format) { return 32 - 8 * channel_bytes(format); }
