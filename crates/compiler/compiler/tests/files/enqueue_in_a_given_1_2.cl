// options: -cl-std=CL1.2
// log: error: use of undeclared identifier 'get_default_queue'
kernel void k() { get_default_queue(); }
