#!/usr/bin/env python3
"""Writes coefficients_float.h and coefficients_double.h. Needs mpmath and clang-format-22.

Each polynomial is a weighted minimax fit. Coefficients are rounded one at a time, lowest degree
first, and the rest are fitted again to make up for it. The headers serve Sluice's OpenCL C maths
functions, which define `TABLE` as the qualifiers of a constant array.
"""

import subprocess
from collections.abc import Callable
from pathlib import Path

from mpmath import (
    asin,
    atan,
    cos,
    erf,
    erfc,
    exp,
    log,
    loggamma,
    lu_solve,
    matrix,
    mp,
    mpf,
    nint,
    pi,
    sin,
    sinh,
    sqrt,
    tan,
    workprec,
)

mp.prec = 400
GRID = 300

Function = Callable[[mpf], mpf]
Polynomial = tuple[str, str, Function, Function, mpf, mpf, int, int]


def rounded(value: mpf, bits: int) -> mpf:
    with workprec(bits):
        return +mpf(value)


def remez(points: list[tuple[mpf, mpf, mpf]], terms: int) -> list[mpf]:
    """The coefficients that minimise the largest |weight * (y - p(x))|, by Remez exchange."""
    count = terms + 1
    chosen = [round((i + 0.5) * len(points) / count) for i in range(count)]
    for _ in range(12):
        reference = [points[i] for i in chosen]
        rows = [
            [x**power for power in range(terms)] + [(-1) ** i / weight]
            for i, (x, _, weight) in enumerate(reference)
        ]
        solution = list(lu_solve(matrix(rows), matrix([y for _, y, _ in reference])))[:-1]
        errors = [weight * (y - mp.polyval(solution[::-1], x)) for x, y, weight in points]
        peaks: list[int] = []
        for i, error in enumerate(errors):
            if not peaks or error * errors[peaks[-1]] < 0:
                peaks.append(i)
            elif abs(error) > abs(errors[peaks[-1]]):
                peaks[-1] = i
        while len(peaks) > count:
            peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
        if len(peaks) < count or peaks == chosen:
            break
        chosen = peaks
    return solution


def fit(
    function: Function, weight: Function, low: mpf, high: mpf, terms: int, bits: int
) -> tuple[list[mpf], mpf]:
    """Rounded coefficients, lowest degree first, and their largest weighted error."""
    nodes = [low + (high - low) * (1 - cos(pi * (i + 0.5) / GRID)) / 2 for i in range(GRID)]
    points = [(x, function(x), abs(weight(x))) for x in nodes]
    coefficients = remez(points, terms)
    moments = [sum(weight**2 * x**power for x, _, weight in points) for power in range(2 * terms)]
    for power in range(terms):
        lost = coefficients[power] - rounded(coefficients[power], bits)
        coefficients[power] -= lost
        # Make up for the loss with the higher terms, by least squares.
        if higher := range(power + 1, terms):
            normal = matrix([[moments[i + j] for j in higher] for i in higher])
            shares = lu_solve(normal, matrix([moments[i + power] for i in higher]))
            for i, share in zip(higher, shares):
                coefficients[i] += lost * share
    errors = (weight * (y - mp.polyval(coefficients[::-1], x)) for x, y, weight in points)
    return coefficients, max(map(abs, errors))


def odd(function: Function) -> tuple[Function, Function]:
    """Fits P in f(x) = x + x^3 P(x^2), for relative error."""
    return (lambda z: (function(sqrt(z)) / sqrt(z) - 1) / z, lambda z: z**1.5 / function(sqrt(z)))


def log_inverses() -> list[mpf]:
    """The inverses of 16 points from 1 to 2, so short that a product less 1 is exact."""
    return [nint(32 / (1 + mpf(point) / 15)) / 32 for point in range(16)]


def log_step_range() -> tuple[mpf, mpf]:
    """The ends of the range of a significand times its point's inverse, less 1."""
    ends = [
        min(max(1 + (point + side) / 15, 1), 2) * inverse - 1
        for point, inverse in enumerate(log_inverses())
        for side in (-0.5, 0.5)
    ]
    return min(ends), max(ends)


def polynomials(is_double: bool) -> list[Polynomial]:
    """Name, formula, function, weight, interval, and number of terms in float and double."""
    half_ln2, quarter_turn = log(2) / 2 * 1.02, (pi / 4 * 1.03) ** 2
    f_low, f_high = sqrt(0.5) - 1, sqrt(2) - 1
    s_squared = (f_high / (2 + f_high)) ** 2
    erf_end, erfc_end = (5.93, 27.3) if is_double else (3.93, 10.1)

    def atanh_tail(z: mpf) -> mpf:
        return (log((1 + sqrt(z)) / (1 - sqrt(z))) / sqrt(z) - 2) / z

    def scaled_erfc(t: mpf) -> mpf:
        x = 3 / (t + 0.5) - 3
        return erfc(x) * exp(x * x) / (t + 0.5)

    def stirling(z: mpf) -> mpf:
        x = 1 / sqrt(z)
        return (loggamma(x) - (x - 0.5) * log(x) + x - log(2 * pi) / 2) * x

    def loggamma_near(t: mpf) -> mpf:
        return loggamma(2 + t) / (t * (t + 1))

    # fmt: off
    return [
        ("EXP", "exp(r) = 1 + r + r^2 P(r)", lambda r: (exp(r) - 1 - r) / r**2,
         lambda r: r**2 / (exp(r) - 1), -half_ln2, half_ln2, 5, 10),
        ("EXP2", "2^r = 1 + r P(r)", lambda r: (2**r - 1) / r, lambda r: r / 2**r,
         -0.5, 0.5, 6, 11),
        ("EXP_STEP", "exp(r) = 1 + r + r^2 P(r)", lambda r: (exp(r) - 1 - r) / r**2,
         lambda r: r**2, -half_ln2 / 16, half_ln2 / 16, 0, 5),
        ("LOG_STEP", "log(1 + r) = r - r^2/2 + r^3 P(r)",
         lambda r: (log(1 + r) - r + r * r / 2) / r**3, lambda r: r * r, *log_step_range(), 0, 9),
        ("LOG2_TAIL", "2 atanh(s) / log(2) = 2 LOG2_E[0] s + s P(s^2)",
         lambda z: (2 + z * atanh_tail(z)) / log(2) - 2 * rounded(1 / log(2), 24),
         lambda z: log(2) / 2, 0, s_squared, 4, 0),
        ("LOG", "log(1 + f) = f + f^2 P(f)", lambda f: (log(1 + f) - f) / f**2,
         lambda f: f**2 / log(1 + f), f_low, f_high, 9, 0),
        ("ATANH", "2 atanh(s) = 2 s + s^3 P(s^2)", atanh_tail, lambda z: z / 2, 0, s_squared, 4, 7),
        ("ATANH_TAIL", "2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2)",
         lambda z: (atanh_tail(z) - mpf(2) / 3) / z, lambda z: z * z / 2, 0, s_squared, 0, 7),
        ("SIN", "sin(r) = r + r^3 P(r^2)", *odd(sin), 0, quarter_turn, 3, 6),
        ("COS", "cos(r) = 1 + r^2 P(r^2)", lambda z: (cos(sqrt(z)) - 1) / z,
         lambda z: z / cos(sqrt(z)), 0, quarter_turn, 4, 7),
        ("TAN", "tan(r) = r + r^3 P(r^2)", *odd(tan), 0, quarter_turn, 6, 14),
        ("ASIN", "asin(x) = x + x^3 P(x^2)", *odd(asin), 0, 0.25, 5, 12),
        ("ATAN", "atan(x) = x + x^3 P(x^2)", *odd(atan), 0, 1, 8, 19),
        ("SINH", "sinh(x) = x + x^3 P(x^2)", *odd(sinh), 0, 1, 3, 7),
        ("ERF_NEAR", "erf(x) = x P(x^2)", lambda z: erf(sqrt(z)) / sqrt(z),
         lambda z: sqrt(z) / erf(sqrt(z)), 0, 1, 6, 0),
        ("ERF_FAR", "erf(1 + t) = 1 - 2^P(t)", lambda t: log(erfc(1 + t), 2),
         lambda t: erfc(1 + t) * log(2), 0, erf_end - 1, 6, 0),
        ("ERF", "erf(x) = 1 - 2^(x P(x))", lambda x: log(erfc(x), 2) / x,
         lambda x: x * log(2) * erfc(x) / erf(x), 0, erf_end, 8, 23),
        ("ERFC", "erfc(x) = exp(-x^2) u P(u - 1/2), where u = 3 / (3 + x)", scaled_erfc,
         lambda t: 1 / scaled_erfc(t), 3 / (3 + mpf(erfc_end)) - 0.5, 0.5, 9, 22),
        ("LOG_GAMMA", "log(gamma(2 + t)) = t (t + 1) P(t)", loggamma_near,
         lambda t: 1 / loggamma_near(t), -1, 1, 12, 27),
        ("STIRLING", "Stirling's series = P(1 / x^2) / x", stirling, sqrt, 0, 1 / 9, 3, 11),
        ("NATIVE_EXP2", "2^r = 1 + r P(r)", lambda r: (2**r - 1) / r, lambda r: r / 2**r,
         0, 1, 5, 0),
        ("NATIVE_LOG2", "log2(1 + f) = f P(f)", lambda f: log(1 + f, 2) / f, lambda f: f,
         f_low, f_high, 8, 0),
        ("NATIVE_SIN", "sin(r) = r + r^3 P(r^2)", *odd(sin), 0, (pi / 2) ** 2, 4, 0),
    ]
    # fmt: on


def split(value: mpf, widths: list[int]) -> list[mpf]:
    """Numbers of these many bits whose sum is close to `value`."""
    parts: list[mpf] = []
    for bits in widths:
        parts.append(rounded(value - sum(parts), bits))
    return parts


def inverse_turn(count: int) -> list[mpf]:
    """The first digits of 1 / (2 pi) in base 2^26, with signs, so that each is at most 2^25."""
    digits = []
    with workprec(26 * count + 100):
        rest = 1 / (2 * pi)
        for _ in range(count):
            digits.append(nint(rest * 2**26))
            rest = rest * 2**26 - digits[-1]
    return digits


def constants(bits: int) -> list[tuple[str, str, list[mpf]]]:
    """Name, meaning, and parts that sum to the constant.

    A "short" part has so few bits that its product with an exponent or a quadrant is exact.
    """
    short = bits - (11 if bits > 24 else 9)
    return [
        ("LN2", "log(2), the first part short", split(log(2), [short, bits])),
        ("LOG10_2", "log10(2), the first part short", split(log(2, 10), [short, bits])),
        ("LOG2_E", "log2(e)", split(1 / log(2), [bits] * 2)),
        ("LOG2_10", "log2(10)", split(log(10, 2), [bits] * 2)),
        ("TWO_THIRDS", "2/3", split(mpf(2) / 3, [bits] * 2)),
        ("LOG_ROOT_TWO_PI", "log(2 pi) / 2", split(log(2 * pi) / 2, [bits] * 2)),
        ("HALF_PI", "pi/2", split(pi / 2, [bits] * 3)),
    ]


def array(kind: str, name: str, comment: str, values: list[mpf]) -> str:
    def literal(value: mpf) -> str:
        mantissa, exponent = float(value).hex().split("p")
        return f"{mantissa.rstrip('0')}p{exponent}{'f' if kind == 'float' else ''}"

    body = ", ".join(map(literal, values))
    return f"\n// {comment}\nTABLE {kind} {name}[] = {{{body}}};\n"


def erf_pieces(kind: str, bits: int) -> str:
    """A polynomial around each of 16 points, stored as 16 of each coefficient."""
    step, terms = (rounded(0.39, bits), 14) if bits > 24 else (rounded(0.26, bits), 6)
    reach = step * 0.501
    # The first has no constant term, so that small results are precise.
    first, error = fit(lambda t: erf(t) / t, lambda t: t / erf(t), mpf(0), reach, terms - 1, bits)
    pieces = [[mpf(0), *first]]
    for middle in (step * point for point in range(1, 16)):

        def shifted(t: mpf, middle: mpf = middle) -> mpf:
            return erf(middle + t)

        values, own_error = fit(shifted, lambda t: 1 / shifted(t), -reach, reach, terms, bits)
        pieces.append(values)
        error = max(error, own_error)
    comment = f"erf(j ERF_STEP + t) = P(t), to 2^{float(log(error, 2)):.1f}. Term i is at 16 i + j."
    columns = [piece[term] for term in range(terms) for piece in pieces]
    text = array(kind, "ERF_STEP", "The width of a piece of erf.", [step])
    return text + array(kind, "ERF_PIECES", comment, columns)


def double_tables() -> str:
    """The tables of 16 for exponentials and logarithms."""
    powers = [2 ** (mpf(i) / 16) for i in range(16)]
    logs = [-log(inverse) for inverse in log_inverses()]
    # These end at the same bit as the first part of log(2), so that sums with it are exact.
    highs = [nint(value * 2**42) / 2**42 for value in logs]
    lows = [value - high for value, high in zip(logs, highs)]
    return (
        array("double", "EXP2_SIXTEENTHS", "2^(j / 16).", powers)
        + array("double", "LOG_INVERSES", "Near 1 / (1 + j / 15), and short.", log_inverses())
        + array("double", "LOG_HIGHS", "The short first part of -log(LOG_INVERSES[j]).", highs)
        + array("double", "LOG_LOWS", "The second part.", lows)
    )


def header(kind: str, bits: int) -> str:
    text = (
        "// Written by coefficients.py. Polynomials start with the constant term.\n//\n"
        "// The parts of a constant sum to it. A short part has so few bits that its product\n"
        "// with a small integer is exact. P is a minimax polynomial, and the power of two is its\n"
        "// largest weighted error. `TABLE` declares a static array in constant memory.\n"
        "#pragma once\n"
    )
    for name, meaning, parts in constants(bits):
        text += array(kind, name, f"Parts of {meaning}.", parts)
    short_parts = split(pi / 2, [33, 33, 33, 53] if bits > 24 else [33, 53])
    text += array("double", "SHORT_HALF_PI", "Parts of pi/2, all short but the last.", short_parts)
    if bits == 24:
        text += array("double", "DOUBLE_HALF_PI", "Parts of pi/2.", split(pi / 2, [53] * 2))
    digits = inverse_turn(45 if bits > 24 else 8)
    text += array(
        "double", "INVERSE_TURN", "The signed digits of 1 / (2 pi), in base 2^26.", digits
    )
    for name, formula, function, weight, low, high, *terms in polynomials(bits > 24):
        if count := terms[bits > 24]:
            values, error = fit(function, weight, mpf(low), mpf(high), count, bits)
            comment = f"{formula} on [{float(low):.3g}, {float(high):.3g}]"
            text += array(kind, name, f"{comment}, to 2^{float(log(error, 2)):.1f}.", values)
    return text + erf_pieces(kind, bits) + (double_tables() if bits > 24 else "")


for kind, bits in [("float", 24), ("double", 53)]:
    path = Path(__file__).with_name(f"coefficients_{kind}.h")
    path.write_text(header(kind, bits))
    subprocess.run(["clang-format-22", "-i", path], check=True)
