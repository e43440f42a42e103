// global 4096 4096 local 0 0 out int expect -19574780546415856
// Finds the edges of a grey image with the Sobel operator. It measures byte loads and stores under
// a test for the image's border.
//
// The first line is for the benchmark runner. It gives the global and local sizes in two dimensions
// (a local size of 0 lets the driver choose), the type of the values to read from `out`, and the
// checksum that `out` must have. Every benchmark gets two buffers of random floats in [0, 1) and a
// zeroed `out`, though this one does not use `b`. An input that is declared with another type
// reinterprets those bytes.

kernel void run(global const uchar *image, global const float *b, global uchar *out) {
    uint x = get_global_id(0), y = get_global_id(1), width = get_global_size(0), height = get_global_size(1);
    if (x >= 1 && x < width - 1 && y >= 1 && y < height - 1) {
        uint c = y * width + x;
        int gx = image[c - width + 1] + 2 * image[c + 1] + image[c + width + 1]
               - image[c - width - 1] - 2 * image[c - 1] - image[c + width - 1];
        int gy = image[c + width - 1] + 2 * image[c + width] + image[c + width + 1]
               - image[c - width - 1] - 2 * image[c - width] - image[c - width + 1];
        out[c] = min((abs(gx) + abs(gy)) / 2, 255u);
    }
}
