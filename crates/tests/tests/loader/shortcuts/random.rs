//! Small random kernels, of the kinds whose groups are merged.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use sluice_tests::{Cl, Devices, Range, test};

use crate::random_kernels::seeds;

/// What may stand for each letter after a `$`. The first two of each name no later letter, so a
/// kernel ends.
const GRAMMAR: &[(char, &[&str])] = &[
    ('V', &["v", "w"]),
    (
        'C',
        &[
            "$V & 1",
            "x < 500",
            "y > u",
            "y != 7",
            "(x + y) % 2",
            "u & 1",
            "u & 2",
            "($C) && ($C)",
            "($C) || ($C)",
        ],
    ),
    (
        'E',
        &[
            "$V",
            "in[id]",
            "x",
            "y",
            "in[u]",
            "in[x]",
            "in[y]",
            "in[$V & 255]",
            "($E * 3 + $E)",
            "(($C) ? $E : $E)",
        ],
    ),
    (
        'S',
        &[
            "$V = $V * 5 + $E;",
            "$V += u;",
            "out[id] += $E;",
            "atomic_add(out + total + (x & 511), $E);",
            "if ($C) { $S }",
            "if ($C) { $S } else { $S }",
            "for (uint n = 0; n < u; n++) { $V ^= in[x + n]; $S }",
            "switch ($E & 3) { case 0: $S case 1: $S break; default: $S }",
            "$S $S",
        ],
    ),
    ('R', &["$S", "if ($C) { out[id] ^= v; return; }"]),
    (
        'B',
        &[
            "SYNC; tile[ME] = $E; SYNC; $V += tile[ME ^ 37];",
            "SYNC; tile[ME] = in[x]; SYNC; $V += tile[63 - ME];",
            "SYNC; tile[ME] = u; if ($C) tile[ME] = 1; SYNC; $V += tile[ME ^ 1];",
            "$V += work_group_reduce_add((uint)$E);",
            "$V += sub_group_broadcast((uint)$E, 3) + get_group_id(0);",
            "if (u & 1) { $B } else { $S }",
            "for (uint n = 0; n < u; n++) { $B $S }",
        ],
    ),
];

fn expand(template: &str, depth: u32, random: &mut StdRng) -> String {
    let mut pieces = template.split('$');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (_, all) = GRAMMAR.iter().find(|rule| piece.starts_with(rule.0)).expect("a letter");
        let chosen = if depth == 0 { &all[..2] } else { all }.choose(random).expect("a template");
        text += &(expand(chosen, depth.saturating_sub(1), random) + &piece[1..]);
    }
    text
}

fn kernel(seed: u64, random: &mut StdRng) -> String {
    let body = expand(["$R $R $S", "$S $B $R"][seed as usize % 2], 3, random);
    let place = ["x = get_global_id(0), y = get_global_id(1)", "x = get_global_id(0), y = x / 9"];
    format!(
        "#define ME get_local_linear_id()
        #define SYNC barrier(CLK_LOCAL_MEM_FENCE)
        kernel void run(global const uint *in, global uint *out, uint total, uint u) {{
            local uint tile[64];
            uint {}, id = get_global_id(1) * get_global_size(0) + x, v = x ^ y, w = u;
            {body}
            out[id] += v * 7 + w + in[id];
        }}",
        place[usize::from(seed % 6 >= 4)]
    )
}

test!(merged_groups_agree_with_single_ones.only(Devices::Gpu).limit_seconds(3600));
fn merged_groups_agree_with_single_ones(cl: &Cl) {
    const SHAPES: [([usize; 3], [usize; 3]); 2] =
        [([16 * 43, 4 * 131, 1], [16, 4, 1]), ([64 * 5002, 1, 1], [64, 1, 1])];
    let mut random = StdRng::seed_from_u64(0);
    let input = cl.buffer(&(0..1 << 19).map(|_| random.random()).collect::<Vec<u32>>());
    for seed in seeds() {
        let mut random = StdRng::seed_from_u64(seed);
        let source = kernel(seed, &mut random);
        let kernel = cl.kernel(&source);
        for (global, local) in SHAPES {
            let (total, small) = (global[0] * global[1], random.random_range(1..4u32));
            // An offset in a dimension that it does not use keeps a launch from any shortcut.
            let [plain, general] = [0, 1].map(|offset| {
                let out = cl.zeroed::<u32>(total + 512);
                let range = Range::grouped(global, local).offset([0, 0, offset]);
                cl.run(kernel.args(&[&input, &out, &(total as u32), &small]), range);
                cl.read(&out)
            });
            assert!(plain == general, "seed {seed}:\n{source}");
        }
    }
}
