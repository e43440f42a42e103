// The source of `library.bin`, a stored program binary that every later release must still link. It
// was compiled with no option and linked with `-create-library`.

constant int bias = 100;

int scaled(int2 pair) { return mad24(pair.x, 7, pair.y); }
