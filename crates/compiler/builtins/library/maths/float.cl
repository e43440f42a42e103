// The scalar maths functions in single precision.
//
// The headers are written once for both precisions, in terms of the macros here: the type, the
// integer types of its size, its format, a choice between two values by precision, and the
// qualifiers of a table of coefficients.

#define real float
#define Signed int
#define Unsigned uint
#define FRACTION_BITS 23
#define EXPONENT_BIAS 127
#define BY_PRECISION(in_float, in_double) (in_float)
#define TABLE static constant __attribute__((unused))

#include "coefficients_float.h"

#include "arithmetic.h"
#include "error_function.h"
#include "exponential.h"
#include "gamma.h"
#include "inverse_hyperbolic.h"
#include "inverse_trigonometric.h"
#include "logarithm.h"
#include "native.h"
#include "relaxed.h"
#include "remainder.h"
#include "trigonometric.h"
