// The names that OpenCL C predefines, which the reference interpreter puts before each source. Only
// its own built-in functions read the flags, so the values need not match any driver's.
#define INFINITY (1.0f / 0.0f)
#define NAN (0.0f / 0.0f)
#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2
#define CLK_IMAGE_MEM_FENCE 4
#define CLK_NORMALIZED_COORDS_FALSE 0
#define CLK_FILTER_NEAREST 0
#define CLK_ADDRESS_CLAMP_TO_EDGE 1
#define CLK_ADDRESS_CLAMP 2
#define memory_order_relaxed 0
#define memory_order_acq_rel 0
#define memory_scope_work_item 0
#define memory_scope_work_group 0
#define memory_scope_device 0

typedef ulong size_t;
typedef uint atomic_uint;
typedef uint sampler_t;
typedef void *image2d_t;
