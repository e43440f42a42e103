//! The pieces that random kernels are made of. `prelude.cl` has the macros that they use.
//!
//! Each letter after a `$` is replaced afresh. `$I` is the same new name all through a template.
//!
//! | Letter | Becomes |
//! | --- | --- |
//! | `E`, `C` | a `uint` expression, a condition |
//! | `U` | an expression that is the same for a whole group |
//! | `V`, `K` | a variable, a small constant |
//! | `L` | an index that counts up with the item |
//! | `S` | statements |
//! | `G`, `B` | statements that all items of a sub-group, or of a group, reach |
//! | any other | one of its [`CHOICES`], or in lower case one of [`small::GRAMMAR`] |

pub mod features;
pub mod general;
pub mod small;

pub const CHOICES: &[(char, &[&str])] = &[
    ('U', &["u0", "u1", "(u0 + $K)", "in[$K]", "(in[$K] + u1)"]),
    ('L', &["id", "(uint)x", "(id + $K)", "(uint)(x + (int)$K)", "(id + u1)"]),
    ('V', &["v0", "v1", "v2", "v3", "v4", "v5"]),
    // The parts of a collective function's name, and its operand, whose sums are exact.
    ('R', &["reduce", "scan_inclusive", "scan_exclusive"]),
    ('O', &["add", "add", "min", "max"]),
    (
        'N',
        &[
            "$E",
            "$E",
            "(int)($E % 999) - 500",
            "(ulong)$E << 20",
            "(long)$E - 0x7fffffff",
            "(float)($E & 255)",
            "(double)$E",
        ],
    ),
    // A conversion to an integer, and a number that may be out of its range.
    ('X', &["(int)", "(uint)", "(char)", "(long)", "(ulong)", "convert_int", "convert_ushort"]),
    (
        'F',
        &[
            "1e20f",
            "-1e20f",
            "1e30",
            "INFINITY",
            "NAN",
            "(float)$E * 1e10f",
            "(float)($U | 1) * -1e19f",
            "as_float($E)",
            "$C ? 1e20f : 1.0f",
        ],
    ),
];
