// The vector maths functions in double precision.

#include "vectors.h"

MATHS_VECTORS(double)
