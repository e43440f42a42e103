// global 4096 4096 local 0 0 out int expect -19574780546415856
// Edges of a grey image: byte loads and stores inside a border test.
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
