// A struct argument that is written gets a private copy.
// This is a compiler test: the LLVM IR must hold each `ir:` text.

// ir: alloca %struct.Counts
typedef struct {
  int cells[100];
} Counts;
kernel void k(global int *out, Counts counts) {
  counts.cells[out[0]]++;
  *out = counts.cells[out[1]];
}
