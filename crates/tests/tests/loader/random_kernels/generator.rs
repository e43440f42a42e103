//! Writes random kernels that have no undefined behaviour and no races.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

// In these templates, each letter after a `$` is replaced afresh: `E` by an expression, `C` by a
// condition, `U` by an expression that is the same for a whole group, `V` by a variable, `K` by a
// small constant, `L` by an index that counts up with the item, `S` by statements, and `B` by
// statements that all items of a group reach. `$I` is the same new name all through a template.

const LEAVES: &[&str] = &["$V", "$V", "$V", "$V", "$K", "$U", "$L", "q.x", "q.w", "in[id]"];

const EXPRESSIONS: &[&str] = &[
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

const CONDITIONS: &[&str] = &[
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

const SIMPLE: &[&str] = &[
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

const COMPOUND: &[&str] = &[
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

const TOGETHER: &[&str] = &[
    "$S",
    "$S barrier(CLK_LOCAL_MEM_FENCE); $S",
    "tile[ME] = $E; barrier(CLK_LOCAL_MEM_FENCE); $V += tile[(ME + $U) % ITEMS]; barrier(CLK_LOCAL_MEM_FENCE);",
    "tile[ME] = 0; if $C tile[ME] = $E; barrier(CLK_LOCAL_MEM_FENCE); $V += tile[ITEMS - 1 - ME] + tile[0]; barrier(CLK_LOCAL_MEM_FENCE);",
    "for (uint n = ME; n < 8; n += ITEMS) bins[n] = 0; barrier(CLK_LOCAL_MEM_FENCE); if $C atomic_add(bins + ($E & 7), $E); barrier(CLK_LOCAL_MEM_FENCE); $V += bins[$U & 7]; barrier(CLK_LOCAL_MEM_FENCE);",
];

const TOGETHER_COMPOUND: &[&str] = &[
    "if ($U & 1) { $B }",
    "if ($U & 2) { $B } else { $B }",
    "if (in[8192 + id] == 3) { $B }",
    "for (uint $I = 0; $I < $U % 4; $I++) { $B $V += $I; }",
    "for (uint $I = 0; $I < in[8192 + id]; $I++) { $B }",
    "for (uint $I = 0, end = 2 + $E % 3; $I < end; $I++) { if ($I < 2) { $B } $V += $I; }",
    "for (uint $I = 0;; $I++) { $B if ($I >= $U % 3) break; $S }",
];

/// Makes the vectoriser leave short vectors whole, and not split them into components.
const MOSTLY_WHOLE_VECTORS: &str = "for (uint a = 0; a < u1; a++) for (uint b = 0; b < a; b++)
    for (uint c = 0; c < b; c++) QUAD += vload4(id + c, in);\n";

const UNIFORM: &[&str] = &["u0", "u1", "(u0 + $K)", "in[$K]", "(in[$K] + u1)"];
const COUNTING: &[&str] = &["id", "(uint)x", "(id + $K)", "(uint)(x + (int)$K)", "(id + u1)"];
const VARIABLES: &[&str] = &["v0", "v1", "v2", "v3", "v4", "v5"];

/// The source of the kernel for `seed`.
pub fn kernel(seed: u64) -> String {
    let mut writer = Writer { random: StdRng::seed_from_u64(seed), names: 0, may_return: false };
    let mut body = String::new();
    if seed.is_multiple_of(3) {
        body += MOSTLY_WHOLE_VECTORS;
    }
    if seed % 2 == 1 {
        body += &writer.expand("$B\n$B\n", 3);
    }
    writer.may_return = true;
    body += &writer.expand(if seed % 2 == 1 { "$S" } else { "$S\n$S" }, 3);
    include_str!("prelude.cl").replace("// BODY", &body)
}

struct Writer {
    random: StdRng,
    names: u32,
    /// Whether all barriers are behind.
    may_return: bool,
}

impl Writer {
    fn one_of(&mut self, templates: &[&str], depth: u32) -> String {
        let template = templates.choose(&mut self.random).expect("no table is empty");
        self.expand(template, depth)
    }

    fn expand(&mut self, template: &str, depth: u32) -> String {
        self.names += 1;
        let name = format!("i{}", self.names);
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (letter, rest) = piece.split_at(1);
            text += &if letter == "I" { name.clone() } else { self.fill(letter, depth) };
            text += rest;
        }
        text
    }

    fn fill(&mut self, letter: &str, depth: u32) -> String {
        let nests = depth > 0 && self.random.random_bool(0.6);
        match letter {
            "E" if nests => self.one_of(EXPRESSIONS, depth.min(2) - 1),
            "E" => self.one_of(LEAVES, 0),
            "C" => self.one_of(CONDITIONS, depth.min(1)),
            "U" => self.one_of(UNIFORM, 0),
            "L" => self.one_of(COUNTING, 0),
            "V" => self.one_of(VARIABLES, 0),
            "K" => format!("{}u", self.random.random_range(0..20)),
            "S" => (0..self.random.random_range(1..3)).map(|_| self.statement(depth)).collect(),
            "B" if nests => self.one_of(TOGETHER_COMPOUND, depth - 1),
            "B" => self.one_of(TOGETHER, depth.min(2)),
            _ => panic!("no template has `${letter}`"),
        }
    }

    fn statement(&mut self, depth: u32) -> String {
        let text = match self.random.random_range(0..20) {
            0 if self.may_return => self.expand("if $C FINISH", 1),
            1..11 if depth > 0 => self.one_of(COMPOUND, depth - 1),
            _ => self.one_of(SIMPLE, 2),
        };
        text + "\n"
    }
}
