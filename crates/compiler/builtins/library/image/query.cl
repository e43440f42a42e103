// The `get_image_` functions. An image argument is the address of a descriptor, whose fields they
// read.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. An `Image` points to an
// image's *descriptor*, which has the pixels' address, sizes and format. `DESCRIPTOR` gets that
// pointer from an image argument. The `EACH_..._IMAGE` macros expand `M(type, n, coordinates, axes,
// ...)` for each type of image. Only `type` is used here; the others describe its coordinates.

#include "image.h"

#define QUERY(R, name, type, ...)                                                                  \
  QUERY_FOR(read_only, R, name, type, __VA_ARGS__)                                                 \
  QUERY_FOR(write_only, R, name, type, __VA_ARGS__)                                                \
  QUERY_FOR(read_write, R, name, type, __VA_ARGS__)
#define QUERY_FOR(access, R, name, type, ...)                                                      \
  BUILTIN R get_image_##name(access type handle) {                                                 \
    Image image = DESCRIPTOR(handle);                                                              \
    return (R)(__VA_ARGS__);                                                                       \
  }

#define OF_ANY(type, ...)                                                                          \
  QUERY(int, width, type, image->size[0])                                                          \
  QUERY(int, channel_order, type, channel_order(image->format))                                    \
  QUERY(int, channel_data_type, type, channel_type(image->format))
EACH_COLOUR_IMAGE(OF_ANY)
EACH_DEPTH_IMAGE(OF_ANY)

#define OF_2D(type, ...)                                                                           \
  QUERY(int, height, type, image->size[1])                                                         \
  QUERY(int2, dim, type, image->size[0], image->size[1])
OF_2D(image2d_t)
OF_2D(image2d_array_t)
EACH_DEPTH_IMAGE(OF_2D)

QUERY(int, height, image3d_t, image->size[1])
QUERY(int, depth, image3d_t, image->size[2])
QUERY(int4, dim, image3d_t, image->size[0], image->size[1], image->size[2], 0)

QUERY(size_t, array_size, image1d_array_t, image->size[1])
QUERY(size_t, array_size, image2d_array_t, image->size[2])
QUERY(size_t, array_size, image2d_array_depth_t, image->size[2])
