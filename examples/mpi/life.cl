// Conway's Game of Life, on a band of rows whose left and right ends meet.

#define WIDTH ((int)get_global_size(0))

// The next state of the cell in column `x` of `row`.
uchar evolve(global const uchar *above, global const uchar *row, global const uchar *below, int x) {
  int left = x > 0 ? x - 1 : WIDTH - 1, right = x < WIDTH - 1 ? x + 1 : 0;
  int neighbours = above[left] + above[x] + above[right] + row[left] + row[right] + below[left] +
                   below[x] + below[right];
  return neighbours == 3 || (neighbours == 2 && row[x]);
}

// All rows but the first and the last. They need nothing from other ranks.
kernel void inside(global const uchar *now, global uchar *next) {
  int x = get_global_id(0), start = (get_global_id(1) + 1) * WIDTH;
  next[start + x] = evolve(now + start - WIDTH, now + start, now + start + WIDTH, x);
}

// The first and last rows. `halo` holds the row above the band, and then the row below it.
kernel void edges(global const uchar *now, global uchar *next, global const uchar *halo, int rows) {
  int x = get_global_id(0), last = (rows - 1) * WIDTH;
  next[x] = evolve(halo, now, now + WIDTH, x);
  next[last + x] = evolve(now + last - WIDTH, now + last, halo + WIDTH, x);
}
