// The source of `object.bin`, a stored program binary that every later release must still link. It
// was compiled with `-g -s object.cl`.

int scaled(int2 pair);
extern constant int bias;

kernel void run(global int *out) {
  int item = get_global_id(0);
  out[item] = scaled((int2)(item, 1)) + bias;
}
