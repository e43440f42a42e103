//! Tests of the built-in functions of OpenCL C.

mod accuracy;
mod approximations;
mod atomics;
mod conversions;
mod half;
mod print;
mod real;
mod vectors;
mod wide;
