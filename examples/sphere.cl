// Draws a wavy sphere, with a child for each vertex.
//
// A vertex owns the patch between itself and three neighbours. Its work-item finds where the patch
// lands in the picture, and enqueues a child with a work-item for each pixel there.

#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

typedef struct {
  float3 place; // Across and down in pixels, then the nearness, from 0 to 1.
  float3 normal;
  float wave; // From -1 in a trough to 1 on a crest.
} Vertex;

static float wave(float2 angles) { return sin(14 * angles.x + 2.5f * sin(7 * angles.y)); }

// The point at a longitude and an angle from the pole. The waves die away towards the poles.
static float3 surface(float2 angles) {
  float ring = sin(angles.y), radius = 0.9f + 0.055f * ring * wave(angles);
  float3 p = radius * (float3)(ring * cos(angles.x), -cos(angles.y), ring * sin(angles.x));
  p.yz = (float2)(0.8f * p.y + 0.6f * p.z, 0.8f * p.z - 0.6f * p.y);     // Tip the pole towards us,
  p.xy = (float2)(0.96f * p.x - 0.28f * p.y, 0.96f * p.y + 0.28f * p.x); // and to the right.
  return p;
}

static Vertex vertex(int column, int row, int size) {
  int columns = get_global_size(0), rows = get_global_size(1);
  float2 angles = M_PI_F * (float2)(2.0f * (column % columns) / columns, (float)row / rows);
  // A normal needs two directions, and at a pole there is only one.
  float2 near = (float2)(angles.x, clamp(angles.y, 0.01f, M_PI_F - 0.01f));
  float2 east = (float2)(0.002f, 0), south = (float2)(0, 0.002f);
  float3 normal = cross(surface(near + south) - surface(near - south),
                        surface(near + east) - surface(near - east));
  float3 place = (surface(angles) + 1) / 2 * (float3)(size, size, 1);
  return (Vertex){place, normalize(normal), sin(angles.y) * wave(angles)};
}

// Gold on the crests, through rose, to deep blue in the troughs.
static uchar4 shade(float3 normal, float wave) {
  float3 low = (float3)(0.01f, 0.03f, 0.2f), middle = (float3)(0.55f, 0.04f, 0.2f);
  float3 high = (float3)(1.0f, 0.56f, 0.12f);
  float3 paint = wave < 0 ? mix(middle, low, smoothstep(0, 0.6f, -wave))
                          : mix(middle, high, smoothstep(0, 0.95f, wave));
  float3 lamp = normalize((float3)(-0.5f, -0.7f, 0.6f));
  float lit = fmax(dot(normal, lamp), 0), open = 0.65f + 0.35f * wave;
  float gloss = pown(fmax(dot(normal, normalize(lamp + (float3)(0, 0, 1))), 0), 70);
  float rim = pown(1 - fabs(normal.z), 3);
  float3 light = paint * (0.2f + lit) + open * (0.6f * gloss + rim * (float3)(0.1f, 0.3f, 0.5f));
  return convert_uchar4_sat_rte((float4)(255 * sqrt(light), 255));
}

// Twice the signed area of a triangle.
static float area(float2 a, float2 b, float2 c) {
#pragma OPENCL FP_CONTRACT OFF // Two triangles must round their common edge alike, or it cracks.
  return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
}

// Paints the pixel, if the triangle covers it and faces us.
static void paint(Vertex a, Vertex b, Vertex c, float2 centre, global ulong *pixel) {
  float3 share =
      (float3)(area(centre, b.place.xy, c.place.xy), area(centre, c.place.xy, a.place.xy),
               area(centre, a.place.xy, b.place.xy));
  float whole = share.x + share.y + share.z;
  if (any(share < 0) || whole == 0)
    return;
  share /= whole;
  float3 normal = normalize(share.x * a.normal + share.y * b.normal + share.z * c.normal);
  uchar4 colour = shade(normal, dot(share, (float3)(a.wave, b.wave, c.wave)));
  // Children run in any order. With the nearness in the high bits, the nearest colour wins.
  float nearness = dot(share, (float3)(a.place.z, b.place.z, c.place.z));
  atom_max(pixel, upsample(as_uint(nearness), as_uint(colour)));
}

kernel void draw(global ulong *pixels, int size, global int *refused) {
  int column = get_global_id(0), row = get_global_id(1);
  Vertex a = vertex(column, row, size), b = vertex(column, row + 1, size);
  Vertex c = vertex(column + 1, row + 1, size), d = vertex(column + 1, row, size);
  int2 first = convert_int2(fmin(fmin(a.place, b.place), fmin(c.place, d.place)).xy);
  int2 last = convert_int2(fmax(fmax(a.place, b.place), fmax(c.place, d.place)).xy);

  // The block is the child's code. It gets a copy of each variable that it names.
  void (^paint_patch)(void) = ^{
    int x = first.x + get_global_id(0), y = first.y + get_global_id(1);
    paint(a, b, c, (float2)(x, y) + 0.5f, &pixels[y * size + x]);
    paint(a, c, d, (float2)(x, y) + 0.5f, &pixels[y * size + x]);
  };
  size_t count[] = {last.x - first.x + 1, last.y - first.y + 1};
  if (enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_2D(count),
                     paint_patch) != CLK_SUCCESS)
    atomic_inc(refused);
}
