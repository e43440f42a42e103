// Template matching: finds where a patch has the least sum of absolute differences from a picture.
//
// Comparing every pixel at every place is slow, so a comparison stops once it is worse than the
// best so far. That pays only if a good place is known early, so each tile of places first makes a
// cheap guess. The host launches one work-item, and the kernels order all the rest themselves.

#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

// The side of a square of places that makes one guess.
#define TILE 32

typedef struct {
  global const uchar4 *pixels;
  int width, height;
} Image;

// The number of places across and down.
static int2 places(Image picture, Image patch) {
  return (int2)(picture.width - patch.width + 1, picture.height - patch.height + 1);
}

// Compares about one in every `step` columns and rows, and gives up on passing `limit`.
// A score is the difference times the picture's pixel count, plus the index of the place's corner.
// So it orders places by their difference, then in reading order, and `atom_min` keeps the best.
static ulong score(Image picture, Image patch, int2 place, int2 step, ulong limit) {
  ulong pixel_count = (ulong)picture.width * picture.height;
  int corner = place.y * picture.width + place.x;
  ulong total = corner;
  for (int y = step.y / 2; y < patch.height && total < limit; y += step.y) {
    uint row = 0;
    for (int x = step.x / 2; x < patch.width; x += step.x) {
      uchar4 wanted = patch.pixels[y * patch.width + x];
      uchar4 apart = abs_diff(picture.pixels[corner + y * picture.width + x], wanted);
      if (wanted.w != 0) // A transparent pixel matches anything.
        row += apart.x + apart.y + apart.z;
    }
    total += row * pixel_count;
  }
  return total;
}

// Reads a score that other kernels may be lowering.
static ulong peek(global ulong *score) {
  return atomic_load_explicit((global atomic_ulong *)score, memory_order_relaxed);
}

static void compare_fully(Image picture, Image patch, int2 place, global ulong *best) {
  ulong limit = peek(best);
  ulong result = score(picture, patch, place, (int2)(1), limit);
  if (result < limit)
    atom_min(best, result);
}

static int2 this_place(void) { return (int2)(get_global_id(0), get_global_id(1)); }

// One child samples each place in the tile, and a second then compares the likeliest in full.
static void guess(Image picture, Image patch, int2 tile, global ulong *likeliest,
                  global ulong *best) {
  int2 first = tile * TILE, count = min(places(picture, patch) - first, TILE);
  size_t offset[] = {first.x, first.y}, size[] = {count.x, count.y}, group[] = {count.x, 1};
  *likeliest = ULONG_MAX;

  void (^sample)(void) = ^{
    // A guess samples at most 8 columns and 8 rows of the patch.
    int2 step = (int2)(patch.width, patch.height) / 8 + 1;
    ulong result = score(picture, patch, this_place(), step, ULONG_MAX);
    if (result < peek(likeliest))
      atom_min(likeliest, result);
  };
  void (^confirm)(void) = ^{
    int corner = *likeliest % ((ulong)picture.width * picture.height);
    compare_fully(picture, patch, (int2)(corner % picture.width, corner / picture.width), best);
  };

  queue_t queue = get_default_queue();
  clk_event_t sampled;
  if (enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_2D(offset, size, group), 0, NULL,
                     &sampled, sample) != CLK_SUCCESS)
    return;
  enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 1, &sampled, NULL, confirm);
  release_event(sampled);
}

kernel void search(global const uchar4 *picture_pixels, int2 picture_size,
                   global const uchar4 *patch_pixels, int2 patch_size, global ulong *guesses,
                   global ulong *best) {
  Image picture = {picture_pixels, picture_size.x, picture_size.y};
  Image patch = {patch_pixels, patch_size.x, patch_size.y};
  int2 count = places(picture, patch), tiles = (count + TILE - 1) / TILE;
  size_t every_tile[] = {tiles.x, tiles.y}, every_place[] = {count.x, count.y};
  *best = ULONG_MAX;

  void (^guess_in_tile)(void) = ^{
    int2 tile = this_place();
    guess(picture, patch, tile, &guesses[tile.y * tiles.x + tile.x], best);
  };
  void (^try_place)(void) = ^{
    compare_fully(picture, patch, this_place(), best);
  };

  // An event is complete only when its kernel's descendants are, so this one covers every guess.
  queue_t queue = get_default_queue();
  clk_event_t guessed;
  if (enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_2D(every_tile), 0, NULL, &guessed,
                     guess_in_tile) != CLK_SUCCESS)
    return;
  enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_2D(every_place), 1, &guessed, NULL,
                 try_place);
  release_event(guessed);
}
