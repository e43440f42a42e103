// global 262144 1 local 256 1 out float expect 572736969
// The assignment step of k-means: finds the nearest of 32 centres for points that are stored as
// rows of 16 features.
//
// The first line is for the benchmark runner. It gives the global and local sizes in two
// dimensions, the type of the values to read from `out`, and the checksum that `out` must have.
// Every benchmark gets two buffers of random floats in [0, 1) and a zeroed `out`.

#define CLUSTERS 32
#define FEATURES 16

kernel void run(global const float *points, global const float *centres, global float *out) {
    int point = get_global_id(0), nearest = 0;
    float least = FLT_MAX;
    for (int cluster = 0; cluster < CLUSTERS; cluster++) {
        float distance = 0;
        for (int feature = 0; feature < FEATURES; feature++) {
            float difference = points[point * FEATURES + feature] - centres[cluster * FEATURES + feature];
            distance += difference * difference;
        }
        if (distance < least) least = distance, nearest = cluster;
    }
    out[2 * point] = nearest;
    out[2 * point + 1] = least;
}
