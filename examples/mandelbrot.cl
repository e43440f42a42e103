// Draws the Mandelbrot set by Mariani-Silver subdivision. Points inside the set cost the most, but
// the set has no holes, so a square whose border is inside can be filled unseen.
//
// A work-group tests one square's border. Then it enqueues a child that fills the square, or one
// that computes each pixel, or one with four work-groups that do the same for its quarters.

#pragma OPENCL FP_CONTRACT OFF // So that all devices draw the same picture.

#define MAX_STEPS 600
#define SMALLEST_SIDE 8
#define GROUP 32

typedef struct {
  uint children, refused, filled_pixels;
} Counts;

typedef struct {
  global uchar4 *pixels;
  int2 size;
  float2 corner;
  float pixel_width;
  global Counts *counts;
} Picture;

// How long the point takes to escape, as a smooth number, or -1 if it is inside the set.
static float escape_time(Picture picture, float2 pixel) {
  float2 c = picture.corner + pixel * picture.pixel_width, z = 0;
  int steps = 0;
  for (; steps < MAX_STEPS && z.x * z.x + z.y * z.y < 256; steps++)
    z = (float2)(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
  return steps == MAX_STEPS ? -1 : steps + 4 - log2(log2(z.x * z.x + z.y * z.y));
}

static float3 colour(float time) {
  float3 phase = 2.6f * log(time + 7) + (float3)(2.9f, 3.5f, 4.2f);
  return time < 0 ? 0 : 127.5f + 127.5f * cos(phase);
}

static int2 this_pixel(int2 corner) { return corner + (int2)(get_global_id(0), get_global_id(1)); }

static void put(Picture picture, int2 pixel, float3 rgb) {
  picture.pixels[pixel.y * picture.size.x + pixel.x] = convert_uchar4_sat_rte((float4)(rgb, 255));
}

// Nine samples for each pixel smooth the filaments.
static void compute(Picture picture, int2 pixel) {
  float3 sum = 0;
  for (int y = -1; y <= 1; y++)
    for (int x = -1; x <= 1; x++)
      sum += colour(escape_time(picture, convert_float2(pixel) + (float2)(x, y) * 0.3125f));
  put(picture, pixel, sum / 9);
}

// The inside is black, but a filled square has two faint edges, to show the work that was saved.
static void fill(Picture picture, int2 corner) {
  bool is_edge = get_global_id(0) == 0 || get_global_id(1) == 0;
  put(picture, this_pixel(corner), is_edge ? (float3)(26, 40, 72) : 0);
}

// Each work-group of the calling kernel takes one square of a grid that starts at `origin`.
static void examine(Picture picture, int2 origin, int side) {
  int2 corner = origin + side * (int2)(get_group_id(0), get_group_id(1));
  int2 extent = min(picture.size - corner, side), last = extent - 1;
  if (any(extent <= 0))
    return;

  int inside = 0;
  for (int i = get_local_id(0); i < 4 * side; i += GROUP) {
    int along = i / 4, across = i % 2 * side;
    int2 step = i % 4 < 2 ? (int2)(along, across) : (int2)(across, along);
    inside += escape_time(picture, convert_float2(corner + min(step, last))) < 0;
  }
  inside = work_group_reduce_add(inside);
  if (get_local_id(0) != 0)
    return; // Or every work-item would enqueue the same child.

  queue_t queue = get_default_queue();
  size_t pixels[] = {extent.x, extent.y}, quarters[] = {2 * GROUP, 2}, group[] = {GROUP, 1};
  int status;
  if (inside == 4 * side) {
    atomic_add(&picture.counts->filled_pixels, extent.x * extent.y);
    status = enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_2D(pixels), ^{
      fill(picture, corner);
    });
  } else if (inside == 0 || side == SMALLEST_SIDE) {
    status = enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_2D(pixels), ^{
      compute(picture, this_pixel(corner));
    });
  } else {
    // OpenCL C has no recursion, but a child may call the function that enqueued it.
    status = enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_2D(quarters, group), ^{
      examine(picture, corner, side / 2);
    });
  }
  atomic_inc(status == CLK_SUCCESS ? &picture.counts->children : &picture.counts->refused);
}

// `view` is the top left point of the picture, then the width of a pixel.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
draw(global uchar4 *pixels, int2 size, float3 view, int side, global Counts *counts) {
  examine((Picture){pixels, size, view.xy, view.z, counts}, 0, side);
}
