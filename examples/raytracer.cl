// A ray tracer whose reflections are children.
//
// A work-item follows a ray to the first thing that it hits, and adds that thing's light to its
// pixel. If enough is reflected to matter, it enqueues a child to follow the reflection.

typedef struct {
  float4 ball;  // The centre, then the radius.
  float4 paint; // The colour, then 1 for metal or 0 for lacquer.
} Sphere;

typedef struct {
  global const Sphere *spheres;
  int count;
} Scene;

typedef struct {
  float3 origin, direction;
  float3 weight; // How much of its light reaches the camera.
} Ray;

#define SUN ((float3)(-0.7f, 0.42f, 0.5776f))
#define SUNLIGHT ((float3)(2.6f, 1.9f, 1.3f))
#define SKYLIGHT ((float3)(0.3f, 0.38f, 0.58f))

static float3 sky(float3 direction) {
  float height = fmax(direction.y, 0), sunward = fmax(dot(direction, SUN), 0);
  float3 low = mix((float3)(1.5f, 0.72f, 0.38f), (float3)(0.5f, 0.3f, 0.42f), tanh(7 * height));
  float3 light = mix(low, (float3)(0.22f, 0.22f, 0.42f), tanh(3 * height));
  return light + SUNLIGHT * (0.25f * pown(sunward, 8) + 12 * pown(sunward, 300));
}

// The light on a surface. Each sphere hides some of the sky, and may cast a soft shadow.
static float3 lighting(Scene scene, float3 point, float3 normal) {
  float sun = fmax(dot(normal, SUN), 0), open = 0.7f + 0.3f * normal.y;
  for (int i = 0; i < scene.count; i++) {
    float3 to = scene.spheres[i].ball.xyz - point;
    float radius = scene.spheres[i].ball.w, squared = dot(to, to), along = dot(to, SUN);
    open *= 1 - fmax(dot(normal, to), 0) * radius * radius / (squared * sqrt(squared));
    if (along > 0)
      sun *= smoothstep(-1, 1, 12 * (sqrt(fmax(squared - along * along, 0)) - radius) / along);
  }
  return sun * SUNLIGHT + open * SKYLIGHT;
}

// Adds the ray's light to `pixel`, and 1 to its `w`. Turns the ray into its reflection, and returns
// whether that is worth following.
static bool bounce(Scene scene, Ray *ray, global float4 *pixel) {
  float reach = ray->direction.y < 0 ? -ray->origin.y / ray->direction.y : INFINITY;
  int nearest = -1; // The floor.
  for (int i = 0; i < scene.count; i++) {
    float4 ball = scene.spheres[i].ball;
    float3 to = ball.xyz - ray->origin;
    float along = dot(to, ray->direction), inside = ball.w * ball.w - dot(to, to) + along * along;
    if (along > 0 && inside > 0 && along - sqrt(inside) < reach) {
      reach = along - sqrt(inside);
      nearest = i;
    }
  }
  if (reach > 1000) {
    *pixel += (float4)(ray->weight * sky(ray->direction), 1);
    return false;
  }

  float3 point = ray->origin + reach * ray->direction, normal = (float3)(0, 1, 0);
  float tile = tanh(40 * sinpi(0.5f * point.x) * sinpi(0.5f * point.z) / (1 + 0.2f * reach));
  float4 paint = (float4)((float3)(0.07f, 0.08f, 0.11f) * (1 + 0.7f * tile), 0);
  if (nearest >= 0) {
    normal = normalize(point - scene.spheres[nearest].ball.xyz);
    paint = scene.spheres[nearest].paint;
  }
  // Metal tints what it reflects, and everything is a mirror at a grazing angle.
  float facing = -dot(normal, ray->direction);
  float3 mirrored = mix(mix((float3)(0.08f), paint.xyz, paint.w), 1, pown(1 - facing, 5));
  float3 scattered = (1 - mirrored) * (1 - 0.9f * paint.w) * paint.xyz;
  *pixel += (float4)(ray->weight * scattered * lighting(scene, point, normal), 1);

  ray->origin = point + 0.001f * normal;
  ray->direction = normalize(ray->direction + 2 * facing * normal);
  ray->weight *= mirrored;
  return any(ray->weight > 0.01f);
}

static Ray camera_ray(int2 size, float2 jitter) {
  float2 pixel = (float2)(get_global_id(0), get_global_id(1)) + jitter;
  float2 view = 0.8f * (pixel - 0.5f * convert_float2(size)) / size.x;
  float3 ahead = (float3)(0, -0.18f, -0.984f), down = (float3)(0, -0.984f, 0.18f);
  float3 direction = ahead + view.x * (float3)(1, 0, 0) + view.y * down;
  return (Ray){(float3)(0, 2.9f, 11.8f), normalize(direction), 1};
}

// A child sees what its parent wrote before the enqueue, and a ray has at most one child. So they
// take turns at the pixel, and need no atomics.
static void follow(Scene scene, Ray ray, global float4 *pixel, global int *refused) {
  if (!bounce(scene, &ray, pixel))
    return;
  void (^reflection)(void) = ^{
    follow(scene, ray, pixel, refused);
  };
  if (enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), reflection))
    atomic_inc(refused);
}

kernel void render(global const Sphere *spheres, int count, global float4 *pixels, int2 size,
                   float2 jitter, global int *refused) {
  global float4 *pixel = &pixels[get_global_id(1) * size.x + get_global_id(0)];
  follow((Scene){spheres, count}, camera_ray(size, jitter), pixel, refused);
}
