// A program that asks for OpenCL C 1.2 gets no device-side enqueue.
// This is a compiler test: the build log must hold each `log:` text.

// options: -cl-std=CL1.2
// log: error: use of undeclared identifier 'get_default_queue'
kernel void k() { get_default_queue(); }
