//! The grammar of small random kernels: those simple enough for the GPU's thread coarsening, and
//! for its unrolling of strided loops.
//!
//! `$` and a letter is a nonterminal: `v` a variable, `c` a condition, `e` an expression, `s` a
//! statement, `r` one that may return, `l` a loop, `b` one with barriers, and `K` a constant. The
//! names in capitals are macros of `prelude.cl`.

/// Whole bodies.
pub const BODIES: &[&str] = &["$r $r $s", "$s $b $r", "$b $r", "$r $l"];

/// What may stand for each letter. The first two of each lead only to letters above it, so a
/// kernel ends.
pub const GRAMMAR: &[(char, &[&str])] = &[
    ('v', &["v", "w"]),
    (
        'c',
        &[
            "$v & 1",
            "x < 500",
            "y > u",
            "y != 7",
            "(x + y) % 2",
            "u & 1",
            "u & 2",
            "($c) && ($c)",
            "($c) || ($c)",
        ],
    ),
    (
        'e',
        &[
            "$v",
            "in[id]",
            "x",
            "y",
            "in[u]",
            "in[x]",
            "in[y]",
            "in[$v & 255]",
            "ALIAS(0)",
            "($e * 3 + $e)",
            "(($c) ? $e : $e)",
        ],
    ),
    (
        's',
        &[
            "$v = $v * 5 + $e;",
            "$v += u;",
            "out[id] += $e;",
            "{ uint old = ALIAS(0); out[id] = $e; $v += ALIAS(0) - old; }",
            "{ uint old = out[id + ZERO]; out[id] = $e; $v += out[id + ZERO] - old; }",
            "ALIAS(0) ^= $e;",
            "atomic_add(out + total + (x & 511), $e);",
            "if ($c) { $s }",
            "if ($c) { $s } else { $s }",
            "for (uint n = 0; n < u; n++) { $v ^= in[x + n]; $s }",
            "switch ($e & 3) { case 0: $s case 1: $s break; default: $s }",
            "$s $s",
        ],
    ),
    ('r', &["$s", "if ($c) { out[id] ^= v; return; }"]),
    // Loops with a stride that is not constant.
    (
        'l',
        &[
            "for (uint n = x & 31, end = u0 % 99; n < end; n += u1 + 2) $v = $v * 3 + in[n];",
            "for (int n = -(int)$K, end = u0 % 50; n < end; n += (int)u + 1) $v += in[x + 20 + n];",
            "for (uint n = id; n < 9000; n += total) $v = $v * 3 + in[n];",
            "{ uint n = $K; do v += in[n] ^ w; while ((n += u + 2) < u0 % 99); w += n; }",
            "for (uint n = 0xffffff00 + $K; n < 0xffffff80; n += u1 + 5) out[id] += in[n & 255];",
        ],
    ),
    (
        'b',
        &[
            "SYNC tile[NUMBER] = $e; SYNC $v += tile[NUMBER ^ 37];",
            "SYNC tile[NUMBER] = in[x]; SYNC $v += tile[63 - NUMBER];",
            "SYNC tile[NUMBER] = u; if ($c) tile[NUMBER] = 1; SYNC $v += tile[NUMBER ^ 1];",
            "SYNC tile[NUMBER] = in[id] + $v; SYNC $v += tile[NUMBER ^ 9];",
            "SYNC tile[NUMBER] = id; SYNC if (NUMBER < 32) tile[NUMBER] += tile[NUMBER + 32]; SYNC $v += tile[5];",
            "SYNC spare[NUMBER] = $e; SYNC $v += spare[NUMBER ^ 21];",
            "{ SYNC_ALL uint old = out[id ^ 1]; SYNC_ALL out[id] += $e; SYNC_ALL $v += out[id ^ 1] - old; SYNC_ALL }",
            "{ SYNC tile[NUMBER] = 0; SYNC uint slot = atomic_inc(tile); SYNC tile[slot] = 3 * slot; SYNC $v += tile[NUMBER]; }",
            "$v += work_group_reduce_add((uint)$e);",
            "$v += sub_group_broadcast((uint)$e, 3 % LANES) + get_group_id(0);",
            "if (u & 1) { $b } else { $s }",
            "for (uint n = 0; n < u; n++) { $b $s }",
        ],
    ),
];
