//! The built-in functions of OpenCL C.

mod accuracy;
mod atomics;
mod conversions;
mod print;
mod real;
mod vectors;
mod wide;
