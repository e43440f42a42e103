//! The grammar of random kernels: templates of arithmetic, memory accesses and control flow, which
//! fill the body of `general.cl`.
//!
//! `$` and a letter is a nonterminal, such as `$E` for an expression, `$C` for a condition, `$V`
//! for a variable and `$S` for statements; the parent module lists them all. The names in capitals
//! are macros of `prelude.cl`. The `TOGETHER` tables have statements that all of a work-group must
//! reach.

pub const LEAVES: &[&str] = &["$V", "$V", "$V", "$V", "$K", "$U", "$L", "q.x", "q.w", "in[id]"];

pub const EXPRESSIONS: &[&str] = &[
    "($E + $E)",
    "($E - $E)",
    "($E * $E)",
    "($E * $K)",
    "($E ^ $E)",
    "($E & $E)",
    "($E >> $E)",
    "($E << $K)",
    "($E / ($E % 9 + 1))",
    "($E % ($E | 1))",
    "(uint)((int)$E / (int)($E % 1000 + 1))",
    "(uint)((int)($E | 1) % ~(int)($E & 3))",
    "(uint)((short)$E / (short)($E % 99 + 1))",
    "(uint)((ulong)$E * $E / ($E | 1ul) >> 7)",
    "(uint)((ulong)($L + 0xfffffff3u) >> 9)",
    "(uint)((long)(int)($L + 0x7ffffff5u) >> 9)",
    "($C ? $E : $E)",
    "min($E, $E)",
    "rotate($E, $E)",
    "(clz($E) + popcount($E))",
    "mul_hi($E, $E)",
    "add_sat($E, $E)",
    "(uint)fmax((float)($E & 1023) * 0.5f, (float)($E & 255) + 0.25f)",
    "(uint)((double)$E * 0.75)",
    "stir($E, $E)",
    "(uint)as_uchar4($E).z",
    "q[$E & 3]",
    "words[$E & 7]",
    "words[$U & 7]",
    "others[$E & 3]",
    "(uint)records[$E % 3].low",
    "(records[$U % 3].high + records[$E % 3].tag)",
    "in[$L]",
    "in[$U & 255]",
    "in[$E & 8191]",
    "in[3 * x + (int)$K]",
    "in[4000 - 2 * x]",
    "in[4000 - $L]",
    "in[(uchar)($L + 230)]",
    "(in + 128)[(char)($L + 100)]",
    "in[($L + 50) & 63]",
    "in[$L % ($U % 50 + 1)]",
    "in[$L / ($U % 50 + 1) * 3]",
    "in[$L >> 5]",
    "in[clamp(x - 3, 0, (int)($U % 99))]",
    "in[min($U % 200, 300 - $L % 300)]",
    "in[100 + (x - 40) / 32]",
    "in[100 + (x - 40) % 64]",
    "(in + 8)[(long)(int)($L + 0x7ffffffdu) % 8]",
    "(id >= 5 ? in[id - 5] : 7)",
    "(uint)bytes[$L + 4080]",
    "(uint)bytes[3 * $L + 4050]",
    "(uint)bytes[$E & 8191]",
    "(uint)((global const ushort *)in)[$L]",
    "(uint)(((global const ulong *)in)[$L] >> 20)",
    "vload3($L, in).z",
    "NEXT(0)",
    "THIRD(1)",
];

pub const CONDITIONS: &[&str] = &[
    "($E & 1)",
    "($E < $E)",
    "($E % 16 == 3)",
    "($E % 16 != 3)",
    "($U & 1)",
    "($U & 2)",
    "(x < (int)$K)",
    "(x > (int)$K)",
    "(y & 1)",
    "($C && $C)",
    "($C || $C)",
];

pub const SIMPLE: &[&str] = &[
    "$V = $E;",
    "$V += $E;",
    "$V ^= $E;",
    "$V += $U;",
    "$V = $U;",
    "$V = $L;",
    "NEXT(0) += $E;",
    "NEXT($U & 1) = $E;",
    "NEXT($E % 3) ^= $E;",
    "BACKWARDS += $E;",
    "THIRD(1) += $E;",
    "vstore3(q.wxy + $E, id, out + 4 * total);",
    "SCATTERED += $E;",
    "QUAD += q;",
    "BYTE += $E;",
    "PAIR = as_ushort2($E).yx;",
    "LONG = LONG * 3 + $E;",
    "if (id == 5) tally[20 + $U % 8] += $E;",
    "q = q.yzwx + $E;",
    "q = q * 3 + vload4($L, in);",
    "q ^= ((global const uint4 *)in)[$E & 255];",
    "q = select(q, q >> 3, q > $E);",
    "q[$E & 3] = $E;",
    "q = as_uint4(as_uchar16(q).s0fedcba987654321 + vload16($L, bytes));",
    "q.xyz += convert_uint3(vload3(300 - $L % 300, bytes));",
    "q = $C ? q / (q.wzyx | 1) : as_uint4(as_ulong2(q) >> 5);",
    "vstore4(q, $E & 1, words);",
    "q += vload4($U & 1, words);",
    "((uchar *)words)[$E & 31] = $E;",
    "$V += ((global const uint2 *)in)[400 - x].y;",
    "q.y += any(q < $E);",
    "words[$E & 7] += $E;",
    "words[$U & 7] = $E;",
    "($C ? words : others)[$E & 3] += $E;",
    "bump(others + ($E & 3), $E);",
    "records[$E % 3].low = $E;",
    "records[$E % 3] = records[$U % 3];",
    "atomic_add(tally + ($E & 7), $E);",
    "atomic_max(tally + 8 + ($U & 1), $E);",
    "atomic_xor(tally + 10, $E);",
    "atomic_add(tally + 12, atomic_inc(tally + 11));",
    "$V += atomic_cmpxchg(&NEXT(2), 0, $E);",
];

pub const COMPOUND: &[&str] = &[
    "if $C { $S }",
    "if $C { $S } else { $S }",
    "for (uint $I = 0, end = $E % 5; $I < end; $I++) { $V += $I; $S }",
    "for (uint $I = 0; $I < $U % 4; $I++) { $S if $C continue; $V += $I; }",
    "for (uint $I = id; $I < 200; $I += 64) { $V += in[$I]; $S }",
    "{ uint $I = 0; while (++$I < 5) { $S if $C break; $S } $V += $I; }",
    "{ uint $I = 0; do { if $C { $S if ($U & 1) break; } $V++; } while (++$I < 4); $V ^= $I; }",
    "{ global const uint *$I = in + $L; for (int n = $U % 4; n >= 0; n--, $I += 9) $V += *$I; }",
    "for (uint a = 0; a < u1; a++) { for (uint b = 0; b < 3; b++) { $S if $C goto $I; } $V++; } $S $I:;",
    "switch ($E & 7) { case 0: $S case 1: $S break; case 4: case 5: break; default: $S }",
    "switch ($U & 3) { case 0: $S break; case 1: $S case 2: $V++; }",
];

pub const TOGETHER: &[&str] = &[
    "$S",
    "$S SYNC $S",
    "tile[ME] = $E; SYNC $V += tile[(ME + $U) % ITEMS]; SYNC",
    "tile[ME] = 0; if $C tile[ME] = $E; SYNC $V += tile[ITEMS - 1 - ME] + tile[0]; SYNC",
    "for (uint n = ME; n < 8; n += ITEMS) bins[n] = 0; SYNC if $C atomic_add(bins + ($E & 7), $E); SYNC $V += bins[$U & 7]; SYNC",
];

pub const TOGETHER_COMPOUND: &[&str] = &[
    "if ($U & 1) { $B }",
    "if ($U & 2) { $B } else { $B }",
    "if (in[8192 + id] == 3) { $B }",
    "for (uint $I = 0; $I < $U % 4; $I++) { $B $V += $I; }",
    "for (uint $I = 0; $I < in[8192 + id]; $I++) { $B }",
    "for (uint $I = 0, end = 2 + $E % 3; $I < end; $I++) { if ($I < 2) { $B } $V += $I; }",
    "for (uint $I = 0;; $I++) { $B if ($I >= $U % 3) break; $S }",
];

/// A loop nest that works on `uint4`. It makes the CPU's vectoriser keep the kernel's own short
/// vectors whole, and not split them into components.
pub const MOSTLY_WHOLE_VECTORS: &str = "for (uint a = 0; a < u1; a++) for (uint b = 0; b < a; b++)
    for (uint c = 0; c < b; c++) QUAD += vload4(id + c, in);\n";

/// Statements, each aimed at a transformation that chance would seldom reach.
pub const AIMED: &[&str] = &[
    // Neighbouring loads, which the vectoriser may combine.
    "{ int at = 7 * x + (int)($U % 9); $V += in[at] + 3 * in[at + 1] + 5 * in[at + 2] + 7 * in[at + 3] + 9 * in[at + 5] + 11 * in[at + 4]; }",
    "{ global const uint *p = in + ($E & 4095); $V += p[1] - 3 * p[0] + (p[3] ^ p[2] >> 1); }",
    "{ global const uchar *p = bytes + ($E & 4095); $V += p[2] + 3 * p[1] + 5 * p[0] + 7 * p[3]; }",
    "{ global const uchar *p = bytes + 3 * place; $V += p[0] + 3 * p[1] + 5 * p[2]; }",
    "{ global const ushort *p = (global const ushort *)in + ($E & 4095); $V += p[0] + 3 * p[1]; }",
    "{ global const ulong *p = (global const ulong *)in + ($E & 1023); $V += (p[0] + 3 * p[1]) >> 9; }",
    "{ ushort at = $E | 0xfff8; $V += bytes[at] + 3 * bytes[(ushort)(at + 1)]; }",
    "{ uint other = $E & 1, first = ROW[0]; ROW[other] = $V + 1; $V += 3 * first + ROW[1]; }",
    // Neighbouring stores, likewise.
    "ROW[1] = $V; ROW[0] = $V + 1; ROW[3] = $V * 3; ROW[2] = $L;",
    "{ uint other = $E & 1; ROW[0] = $V + 2; $V += ROW[other]; ROW[1] = $V; }",
    "TRIPLE[0] = $V; TRIPLE[2] = $V + 1; TRIPLE[1] = $L;",
    "RGB[0] = $V; RGB[1] = $V >> 8; RGB[2] = $L;",
    "RGBA[3] = $V; RGBA[1] = $V >> 8; RGBA[2] = $L; RGBA[0] = $V >> 3;",
    "LONG_ROW[1] = (ulong)$V * $V; LONG_ROW[2] = $L;",
    // Loops along an item's own row.
    "{ uint h = $V; for (int n = 0, end = 4 + $U % 19; n < end; n++) h = h * 3 + in[(int)id * 23 + n]; NEXT(2) ^= h; }",
    "for (int n = 0, end = $U % 90; n < end; n++) $V += bytes[(int)id * 91 + n];",
    "{ global const uint *p = in + ($E & 4095); for (int n = $U % 14; n > 0; n--) $V = $V * 5 ^ *p++; }",
    // Indices that are masked, shifted or flipped, and so have a constant stride between work-items
    // only within runs that the mask's bits decide.
    "$V += in[id ^ ($U & 48)] + in[id ^ ($U & 127)] + in[(id + $K) ^ 32];",
    "$V += in[(id + $K) & ((1u << $U % 8) - 1)] + in[id & $U] + in[id & 0x13f];",
    "$V += in[(id + $K) & -(1u << $U % 8)] + in[(id + $K) >> ($U & 7)] + in[(id + $K) & 0x1e0];",
    "FLIPPED += $E;",
    // Accesses under a divergent branch. The addresses of the inactive SIMD lanes are far from any
    // memory, or belong to another work-item.
    "if (x < 1) $V += in[(long)x << 36];",
    "if (in[id] & 1) ROW[5] = $V;",
    "if (in[id] & 2) SCATTERED = $V;",
    "if (in[id] & 4) { NEXT(0) = $V; NEXT(1) = 5; } else { NEXT(0) = 7; NEXT(1) = $V; }",
];

/// The same with barriers. Each compares the local id with a bound, so the CPU's loop over a row of
/// work-items may be able to stop early. In some it must not.
pub const AIMED_TOGETHER: &[&str] = &[
    "tile[ME] = $E; for (uint n = 32; n > u1 / 4; n /= 2) { SYNC if (COLUMN < min(n, sub_sat(COLUMNS, n))) tile[ME] += tile[ME + n]; } SYNC $V += tile[ME]; SYNC",
    "SYNC if (COLUMN < $U % 40) NEXT(0) += 3; SYNC if (COLUMN == 0 || ($U & 4)) NEXT(1) += 5; SYNC",
    "SYNC if (COLUMN > $U % 40) NEXT(0) += 3; SYNC if ((int)($U % 40) - 9 >= (int)COLUMN) NEXT(1) += 5; SYNC",
    "tile[ME] = $V; SYNC if (COLUMN < $K) NEXT(0) += 3; v1 = v1 * v0 + tile[0] + 7; SYNC NEXT(1) = v1;",
    "SYNC if (COLUMN < $K) NEXT(0) += 3; if (COLUMN >> 5) NEXT(1) += 5; SYNC",
];
