// global 2097152 1 local 0 0 out int expect 804214304
// Counts keys in a table with linear probing: 64-bit multiplies, and compare-and-swap on global memory.
#define SLOTS 65521

uint hash(ulong key) {
    key = (key ^ key >> 30) * 0xbf58476d1ce4e5b9ul;
    key = (key ^ key >> 27) * 0x94d049bb133111ebul;
    return key ^ key >> 31;
}

kernel void run(global const float *a, global const float *b, global uint *out) {
    uint key = 1 + (uint)(a[get_global_id(0)] * 40000);
    for (uint slot = hash(key) % SLOTS;; slot = (slot + 1) % SLOTS) {
        // Which slot a key gets depends on timing. The digest gives every 251st value the same weight.
        global uint *entry = out + slot * 251;
        uint found = atomic_cmpxchg(entry, 0, key);
        if (found == 0 || found == key) {
            atomic_inc(entry + 1);
            return;
        }
    }
}
