// The vector maths functions in double precision. `MATHS_VECTORS` defines the vector overloads of
// each maths function, which split a vector in two and recurse down to the scalar function.

#include "vectors.h"

MATHS_VECTORS(double)
