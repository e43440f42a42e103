// The scalar maths functions in double precision.
//
// The headers are written once for both precisions, in terms of the macros here: the type, the
// integer types of its size, its format, a choice between two values by precision, and the
// qualifiers of a table of coefficients.

#define real double
#define Signed long
#define Unsigned ulong
#define FRACTION_BITS 52
#define EXPONENT_BIAS 1023
#define BY_PRECISION(in_float, in_double) (in_double)
#define TABLE static constant __attribute__((unused))

#include "coefficients_double.h"

#include "arithmetic.h"
#include "error_function.h"
#include "exponential.h"
#include "gamma.h"
#include "inverse_hyperbolic.h"
#include "inverse_trigonometric.h"
#include "logarithm.h"
#include "remainder.h"
#include "trigonometric.h"
