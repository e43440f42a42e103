//! Tests of integer `/` and `%`, which the CPU's vector code does in floating point, and of the
//! halves of products.
//!
//! `test!` registers a test, which runs in a process of its own on the CPU and on a GPU, unless
//! `only` names one. `Cl` is its context and queue. `SIMD` limits the CPU's instructions.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sluice_tests::{Cl, Devices, setting, test};

/// Dividends for each divisor. It is no multiple of a vector's width, so some lanes are idle.
const ROW: usize = 333;
/// Each type's name, its bits, and whether it has a sign.
const TYPES: [(&str, u32, bool); 6] = [
    ("short", 16, true),
    ("ushort", 16, false),
    ("int", 32, true),
    ("uint", 32, false),
    ("long", 64, true),
    ("ulong", 64, false),
];

/// Powers of two and their neighbours with both signs, which include 0, then numbers of any length.
fn numbers(rng: &mut StdRng, bits: u32, count: usize) -> Vec<u64> {
    let powers = [0, 1, bits / 2 - 1, bits / 2, bits * 13 / 16, bits - 2, bits - 1];
    let edges =
        powers.into_iter().flat_map(|power| [(1 << power) - 1, 1 << power, (1 << power) + 1]);
    let mut numbers: Vec<_> = edges.flat_map(|it: u64| [it, it.wrapping_neg()]).collect();
    numbers.resize_with(count, || {
        let size = rng.random::<u64>() >> rng.random_range(64 - bits..64);
        if rng.random_ratio(1, 4) { size.wrapping_neg() } else { size }
    });
    numbers
}

fn divides_exactly(cl: &Cl, (name, bits, is_signed): (&str, u32, bool), dividend: &str) {
    let value = |number: u64| match number << (64 - bits) {
        high if is_signed => i128::from(high.cast_signed() >> (64 - bits)),
        high => i128::from(high >> (64 - bits)),
    };
    let rng = &mut StdRng::seed_from_u64(1);
    let divisors = numbers(rng, bits, 200);
    let mut dividends = Vec::new();
    for &divisor in &divisors {
        // Rounding would show first beside a multiple of the divisor.
        let divisor = value(divisor);
        for number in numbers(rng, bits, ROW / 3) {
            let multiple = value(number) - value(number).checked_rem(divisor).unwrap_or(0);
            dividends.extend([number, multiple as u64, (multiple - multiple.signum()) as u64]);
        }
    }
    let each: Vec<_> = divisors.iter().flat_map(|&divisor| [divisor; ROW]).collect();
    let kernel = cl.kernel(&format!(
        "kernel void run(global ulong *dividends, global ulong *shared, global ulong *each,
                         global ulong *out) {{
            size_t id = get_global_id(0), row = get_global_id(1), at = row * {ROW} + id;
            {name} n = {dividend}, by[] = {{shared[row], each[at], 1009, ({name})65539}};
            for (int i = 0; i < 4; i++) {{
                out[2 * i * {count} + at] = ({name})(n / by[i]);
                out[(2 * i + 1) * {count} + at] = ({name})(n % by[i]);
            }}
        }}",
        count = each.len(),
    ));
    let out = cl.zeroed::<u64>(8 * each.len());
    let [first, second, third] = [&dividends, &divisors, &each].map(|values| cl.buffer(values));
    cl.run(kernel.args(&[&first, &second, &third, &out]), [ROW, divisors.len()]);
    for (index, found) in cl.read(&out).into_iter().enumerate() {
        let (part, at) = (index / each.len(), index % each.len());
        let n = value(if dividend == "id" { (at % ROW) as u64 } else { dividends[at] });
        let d = value([each[at], each[at], 1009, 65539][part / 2]);
        if let Some(exact) = if part % 2 == 0 { n.checked_div(d) } else { n.checked_rem(d) } {
            assert_eq!(value(found), value(exact as u64), "{name} {n} by {d}, in part {part}");
        }
    }
}

test!(division_is_exact);
fn division_is_exact(cl: &Cl) {
    TYPES.into_iter().for_each(|ty| divides_exactly(cl, ty, "dividends[at]"));
    TYPES[2..].iter().for_each(|&ty| divides_exactly(cl, ty, "id"));
}

test!(division_is_exact_with_avx2.only(Devices::Cpu).with(&[(setting::SIMD, "avx2")]));
fn division_is_exact_with_avx2(cl: &Cl) {
    division_is_exact(cl);
}

test!(an_index_split_by_any_sizes_finds_its_element);
fn an_index_split_by_any_sizes_finds_its_element(cl: &Cl) {
    const ITEMS: u32 = 5000;
    let table = cl.buffer(&(0..3 * ITEMS).collect::<Vec<_>>());
    for index in ["int", "size_t"] {
        let kernel = cl.kernel(&format!(
            "kernel void run(global uint *table, global uint *width, global uint *out) {{
                {index} i = get_global_id(0), w = *width;
                out[i] = table[i / w * (w + 2) + i % w];
            }}"
        ));
        for width in [1, 7, 32, 100, 4097] {
            let (size, out) = (cl.buffer(&[width]), cl.zeroed::<u32>(ITEMS as usize));
            cl.run(kernel.args(&[&table, &size, &out]), ITEMS as usize);
            let expected: Vec<_> = (0..ITEMS).map(|i| i + i / width * 2).collect();
            assert!(cl.read(&out) == expected, "{index} by {width}");
        }
    }
}

test!(both_halves_of_a_product_are_exact);
fn both_halves_of_a_product_are_exact(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(global ulong *numbers, global uint *out) {
            size_t i = get_global_id(0);
            uint a = numbers[i], b = numbers[i + 1];
            ulong product = (ulong)a * b;
            long with_signs = (long)(int)a * (int)b;
            vstore4((uint4)((product >> 32) ^ product, (with_signs >> 32) - with_signs,
                            mul_hi(a, 0xd2511f53u), mul_hi((int)a, -77)), i, out);
        }",
    );
    let numbers = numbers(&mut StdRng::seed_from_u64(1), 32, ROW + 1);
    let (input, out) = (cl.buffer(&numbers), cl.zeroed::<u32>(4 * ROW));
    cl.run(kernel.args(&[&input, &out]), ROW);
    for (pair, found) in numbers.windows(2).zip(cl.read(&out).chunks(4)) {
        let (a, b) = (pair[0] as u32, pair[1] as u32);
        let product = u64::from(a) * u64::from(b);
        let with_signs = i64::from(a.cast_signed()) * i64::from(b.cast_signed());
        let expected = [
            ((product >> 32) ^ product) as u32,
            ((with_signs >> 32) - with_signs) as u32,
            ((u64::from(a) * 0xd251_1f53) >> 32) as u32,
            ((i64::from(a.cast_signed()) * -77) >> 32) as u32,
        ];
        assert_eq!(found, expected, "{a} {b}");
    }
}
