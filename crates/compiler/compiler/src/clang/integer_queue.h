// Makes `queue_t` an integer, for programs that cast to or from it as NVIDIA's compiler allows.
#pragma clang system_header

typedef queue_t __sluice_opaque_queue_t;
typedef ulong __sluice_queue_t;
#define queue_t __sluice_queue_t

#define __SLUICE_OPAQUE(queue) __builtin_astype((ulong)(queue), __sluice_opaque_queue_t)

#define get_default_queue() __builtin_astype(get_default_queue(), ulong)
#define enqueue_kernel(queue, ...) enqueue_kernel(__SLUICE_OPAQUE(queue), __VA_ARGS__)
#define enqueue_marker(queue, ...) enqueue_marker(__SLUICE_OPAQUE(queue), __VA_ARGS__)
