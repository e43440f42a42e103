//! Tests of source that is vectorised by hand, as password hashes are: long chains of sums on
//! `uint8`, and tests that are written out for each component.

use sluice_tests::{Cl, Range, test};

const ITEMS: usize = 1030;

/// Each work-item's 8 numbers, which are small so that neighbours often agree.
fn numbers() -> Vec<u32> {
    let number = |at: u32| (at.wrapping_mul(0x9e37_79b9) >> 13) % (1 + at / 8 % 5);
    (0..8 * ITEMS as u32 + 8).map(number).collect()
}

/// What a kernel `run(in, out)` writes, in groups of one and in groups of the device's choosing.
fn results(cl: &Cl, source: &str, length: usize) -> [Vec<u32>; 2] {
    let input = cl.buffer(&numbers());
    [Range::grouped([ITEMS], [1]), Range::from([ITEMS])].map(|range| {
        let out = cl.zeroed(length);
        cl.run(cl.kernel(source).args(&[&input, &out]), range);
        cl.read(&out)
    })
}

test!(tests_of_each_component_count_only_those_that_they_name);
fn tests_of_each_component_count_only_those_that_they_name(cl: &Cl) {
    let source =
        "#define SEVEN(T, JOIN) T(0) JOIN T(1) JOIN T(2) JOIN T(3) JOIN T(4) JOIN T(5) JOIN T(6)
    #define EIGHT(T, JOIN) SEVEN(T, JOIN) JOIN T(7)
    #define SAME(n) (a.s##n == b.s##n)
    #define SMALL(n) (a.s##n < 2)
    #define FIRST(n) (a.s##n > b.s0)
    kernel void run(global const uint8 *in, global uint *out) {
        size_t id = get_global_id(0);
        uint8 a = in[id], b = in[id + 1];
        out += 5 * id;
        if (EIGHT(SAME, ||)) out[0] = 1;
        if (EIGHT(SMALL, &&)) out[1] = 1;
        if (EIGHT(FIRST, |)) out[2] = 1;
        if (SEVEN(FIRST, &&)) out[3] = 1;
        if (SEVEN(SAME, ||) || a.s7 == b.s6) out[4] = 1;
    }";
    let numbers = numbers();
    let tests = |id: usize| {
        let (a, b) = (&numbers[8 * id..][..8], &numbers[8 * id + 8..][..8]);
        [
            (0..8).any(|n| a[n] == b[n]),
            (0..8).all(|n| a[n] < 2),
            (0..8).any(|n| a[n] > b[0]),
            (0..7).all(|n| a[n] > b[0]),
            (0..7).any(|n| a[n] == b[n]) || a[7] == b[6],
        ]
    };
    let expected = Vec::from_iter((0..ITEMS).flat_map(tests).map(u32::from));
    assert_eq!(results(cl, source, 5 * ITEMS), [expected.clone(), expected]);
}

test!(a_long_chain_of_sums_keeps_every_term);
fn a_long_chain_of_sums_keeps_every_term(cl: &Cl) {
    let source = "kernel void run(global const uint8 *in, global uint8 *out) {
        uint8 word = in[get_global_id(0)], p = word, q = 1, r = 2;
        #pragma unroll
        for (uint k = 0; k < 40; k++) {
            uint8 twice = rotate(q, (uint8)7) + r;
            uint8 next = (q ^ p) + twice + word + 0x9e3779b9u * k + r + twice;
            p = r, r = q, q = next;
        }
        out[get_global_id(0)] = q;
    }";
    let hash = |&word: &u32| {
        let round = |[p, q, r]: [u32; 3], k: u32| {
            let twice = q.rotate_left(7).wrapping_add(r);
            let terms = [q ^ p, twice, word, k.wrapping_mul(0x9e37_79b9), r, twice];
            [r, terms.into_iter().fold(0, u32::wrapping_add), q]
        };
        (0..40).fold([word, 1, 2], round)[1]
    };
    let expected = Vec::from_iter(numbers()[..8 * ITEMS].iter().map(hash));
    assert_eq!(results(cl, source, 8 * ITEMS), [expected.clone(), expected]);
}

test!(a_long_chain_of_xors_gives_what_it_would_in_order);
fn a_long_chain_of_xors_gives_what_it_would_in_order(cl: &Cl) {
    let source = "kernel void run(global const uint *table, global uint *out) {
        uint left = get_global_id(0), right = 1;
        _Pragma(\"unroll\") for (int round = 0; round < 24; round++) {
            uint next = (table[left & 255] + left * 3) ^ table[round] ^ right ^ 0x55;
            right = left, left = next;
        }
        out[get_global_id(0)] = left;
    }";
    let table = numbers()[..256].to_vec();
    let round = |(left, right): (u32, u32), key: &u32| {
        (table[left as usize & 255].wrapping_add(left.wrapping_mul(3)) ^ key ^ right ^ 0x55, left)
    };
    let expected: Vec<_> = (0..70).map(|id| table[..24].iter().fold((id, 1), round).0).collect();
    for range in [Range::from([70]), Range::grouped([70], [1])] {
        let out = cl.zeroed::<u32>(70);
        cl.run(cl.kernel(source).args(&[&cl.buffer(&table), &out]), range);
        assert_eq!(cl.read(&out), expected);
    }
}
