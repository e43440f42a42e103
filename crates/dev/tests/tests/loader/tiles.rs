//! Tests of the accesses that tiled and image kernels make: columns, pixels of three values, and
//! short vectors that are live across barriers.

use sluice_tests::{Cl, Range, setting, test};

fn numbers(count: usize) -> Vec<u32> {
    (0..count as u32).map(|at| at.wrapping_mul(0x9e37_79b9) >> 24).collect()
}

test!(complex_numbers_last_across_barriers.with(&[(setting::VECTOR_WIDTH, "8")]));
fn complex_numbers_last_across_barriers(cl: &Cl) {
    let source = "#define PADDED(at) ((at) / 16 * 17 + (at) % 16)
    kernel __attribute__((reqd_work_group_size(64, 1, 1)))
    void run(global const double2 *in, global double2 *out) {
        local double2 tile[PADDED(128)];
        uint id = get_local_id(0);
        double2 a = in[id], b = in[id + 64], sum, difference;
        sum.x = a.x + b.y, sum.y = a.y - b.x;
        difference.x = a.x - b.y, difference.y = a.y + b.x;
        barrier(CLK_LOCAL_MEM_FENCE);
        tile[PADDED(id * 37 % 64 * 2)] = sum;
        tile[PADDED(id * 37 % 64 * 2 + 1)] = difference;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[id] = tile[PADDED(id)], out[id + 64] = tile[PADDED(id + 64)];
    }";
    let input: Vec<f64> = numbers(256).into_iter().map(f64::from).collect();
    let mut expected = vec![0.0; 256];
    for id in 0..64 {
        let (a, b) = (&input[2 * id..], &input[2 * id + 128..]);
        let results = [a[0] + b[1], a[1] - b[0], a[0] - b[1], a[1] + b[0]];
        expected[id * 37 % 64 * 4..][..4].copy_from_slice(&results);
    }
    let out = cl.zeroed::<f64>(256);
    cl.run(cl.kernel(source).args(&[&cl.buffer(&input), &out]), Range::grouped([64], [64]));
    assert_eq!(cl.read(&out), expected);
}

test!(columns_are_read_only_by_the_work_items_that_ask);
fn columns_are_read_only_by_the_work_items_that_ask(cl: &Cl) {
    // The idle work-items' rows lie far outside the buffer, and just outside the tile.
    let source = "kernel void run(global const uint *in, global uint *out, int rows) {
        local uint tile[21 * 33];
        int id = get_local_id(0);
        for (int at = id; at < 21 * 33; at += 32) tile[at] = in[at];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id >= 3 && id < 3 + rows)
            for (int k = 0; k < 5; k++)
                out[id] += tile[(id - 3) * 33 + 3 * k] * in[(id - 3) * 40000 + 7 * k];
    }";
    let input = numbers(20 * 40_000 + 29);
    let out = cl.zeroed::<u32>(32);
    cl.run(cl.kernel(source).args(&[&cl.buffer(&input), &out, &21]), Range::grouped([32], [32]));
    let sum =
        |row: usize| (0..5).map(|k| input[row * 33 + 3 * k] * input[row * 40_000 + 7 * k]).sum();
    let expected = (0..32).map(|id| if (3..24).contains(&id) { sum(id - 3) } else { 0 });
    assert_eq!(cl.read(&out), expected.collect::<Vec<u32>>());
}

test!(pixels_of_three_values_touch_none_of_their_neighbours);
fn pixels_of_three_values_touch_none_of_their_neighbours(cl: &Cl) {
    let source = "kernel void run(global const uint *in, global uchar *out, int pixels) {
        int id = get_global_id(0);
        if (id >= pixels || id % 29 == 5) return;
        float3 pixel = convert_float3(vload3(id, in));
        vstore3(convert_uchar3_sat_rte(pixel.zyx * 2 - 100), id, out);
    }";
    let input = numbers(3 * 100);
    let out = cl.buffer(&[7u8; 3 * 128]);
    cl.run(cl.kernel(source).args(&[&cl.buffer(&input), &out, &100]), 128);
    let value = |at: usize| match at / 3 {
        id if id >= 100 || id % 29 == 5 => 7,
        id => (2 * input[3 * id + 2 - at % 3]).saturating_sub(100).min(255) as u8,
    };
    assert_eq!(cl.read(&out), (0..3 * 128).map(value).collect::<Vec<_>>());
}
