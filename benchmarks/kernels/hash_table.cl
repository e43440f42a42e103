// global 2097152 1 local 0 0 out int expect 804214304
// Counts keys in a hash table with linear probing, whose entries are a key and its count. It
// measures 64-bit multiplies, in SplitMix64's finaliser, and compare-and-swap on global memory.
//
// The first line is for the benchmark runner. It gives the global and local sizes in two dimensions
// (a local size of 0 lets the driver choose), the type of the values to read from `out`, and the
// checksum that `out` must have. Every benchmark gets two buffers of random floats in [0, 1) and a
// zeroed `out`, though this one does not use `b`.

#define SLOTS 65521

uint hash(ulong key) {
    key = (key ^ key >> 30) * 0xbf58476d1ce4e5b9ul;
    key = (key ^ key >> 27) * 0x94d049bb133111ebul;
    return key ^ key >> 31;
}

kernel void run(global const float *a, global const float *b, global uint *out) {
    uint key = 1 + (uint)(a[get_global_id(0)] * 40000);
    for (uint slot = hash(key) % SLOTS;; slot = (slot + 1) % SLOTS) {
        // Which slot a key gets depends on timing. The checksum weights each value by its index
        // modulo 251, so entries that are 251 apart give the same checksum in any order.
        global uint *entry = out + slot * 251;
        uint found = atomic_cmpxchg(entry, 0, key);
        if (found == 0 || found == key) {
            atomic_inc(entry + 1);
            return;
        }
    }
}
