//! Tests of reads, writes, copies, fills and maps of buffers, against the same done on the host. A
//! *gate* is a user event that holds commands back.

use std::ffi::c_void;
use std::ptr::null_mut;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sluice_tests::sys::*;
use sluice_tests::{Buffer, Cl, Devices, Host, create, enqueue, test};

/// Devices treat small, medium, large and very large transfers differently.
const SIZES: [usize; 6] = [1, 4097, 300_001, (3 << 20) + 5, (17 << 20) + 129, 64 << 10];

/// Bytes whose period is prime, so that any misplaced block shows.
fn noise(size: usize, salt: u8) -> Vec<u8> {
    let period: Vec<u8> = (0..65_521u32).map(|i| (i * i % 65_521) as u8 ^ salt).collect();
    let mut bytes = period.repeat(size.div_ceil(period.len()));
    bytes.truncate(size);
    bytes
}

test!(linear_transfers_move_exactly_their_bytes);
fn linear_transfers_move_exactly_their_bytes(cl: &Cl) {
    for size in SIZES {
        let (mut expected, input) = (noise(size + 100, 1), noise(size + 1, 2));
        let (first, second) = (cl.zeroed::<u8>(size + 4), cl.buffer(&expected));
        let output = Host::new(vec![0; size]);
        cl.queue.write(&first, 3, Host::new(&input[..]), &[]);
        cl.queue.copy((&first, 4), (&second, 61), size, &[]);
        cl.queue.read(&second, 60, output, &[]);
        expected[61..61 + size].copy_from_slice(&input[1..]);
        assert!(cl.read(&second) == expected, "{size}");
        assert!(output.get() == expected[60..60 + size], "{size}");
    }
}

// After the first few, a GPU does these with a kernel, and lets other commands follow a read at once.
test!(many_small_transfers_pass_bytes_along_in_order);
fn many_small_transfers_pass_bytes_along_in_order(cl: &Cl) {
    const BYTES: usize = 40 << 10;
    let flip = cl.kernel("kernel void run(global uchar *x) { x[get_global_id(0)] ^= 0x55; }");
    let [first, second] = [(); 2].map(|()| cl.zeroed::<u8>(BYTES));
    let (mut random, mut expected) = (StdRng::seed_from_u64(1), vec![0; BYTES]);
    flip.args(&[&second]);
    for queue in [0, CL_QUEUE_PROFILING_ENABLE].map(|properties| cl.new_queue(properties)) {
        for round in 0..600 {
            let unit = [1, 4, 16][round % 3];
            let [size, from, to] = [(); 3].map(|()| unit * random.random_range(1..1100));
            let input = noise(size, round as u8);
            let (relay, output) = (Host::new(vec![0; size]), Host::new(vec![0; size]));
            queue.write(&first, from, Host::new(&input[..]), &[]);
            queue.read(&first, from, relay, &[]);
            queue.launch(&flip, BYTES, &[]);
            queue.write(&first, to, relay, &[]);
            queue.copy((&first, to), (&second, from), size, &[]);
            queue.read(&second, from, output, &[]).wait();
            assert!(output.get() == input, "round {round}");
            expected.iter_mut().for_each(|byte| *byte ^= 0x55);
            expected[from..from + size].copy_from_slice(&input);
        }
    }
    assert!(cl.read(&second) == expected);
}

test!(fills_repeat_every_length_of_pattern);
fn fills_repeat_every_length_of_pattern(cl: &Cl) {
    for size in SIZES {
        let mut expected = noise(size + 1024, 1);
        let buffer = cl.buffer(&expected);
        for length in [1, 2, 4, 8, 16, 32, 64, 128] {
            let (pattern, count) = (noise(length, length as u8), size.div_ceil(length));
            let part = 3 * length..(3 + count) * length;
            cl.queue.fill(&buffer, part.clone(), &pattern, &[]);
            expected[part].copy_from_slice(&pattern.repeat(count));
            assert!(cl.read(&buffer) == expected, "{size} bytes, pattern of {length}");
        }
    }
}

/// Where a box lies in some memory.
#[derive(Clone, Copy, Debug)]
struct Layout {
    origin: [usize; 3],
    row_pitch: usize,
    slice_pitch: usize,
}

impl Layout {
    fn random(random: &mut StdRng, [width, rows, _]: [usize; 3]) -> Self {
        let mut slack =
            |most| if random.random_bool(0.4) { 0 } else { random.random_range(0..most) };
        let origin = [slack(9), slack(3), slack(2)];
        let row_pitch = origin[0] + width + slack(70);
        Self { origin, row_pitch, slice_pitch: row_pitch * (origin[1] + rows + slack(3)) }
    }

    fn size(&self, extent: [usize; 3]) -> usize {
        (self.origin[2] + extent[2]) * self.slice_pitch
    }

    fn rows(
        &self,
        [width, rows, slices]: [usize; 3],
    ) -> impl Iterator<Item = std::ops::Range<usize>> {
        let Self { origin: [x, y, z], row_pitch, slice_pitch } = *self;
        (0..rows * slices).map(move |n| {
            let start = x + (y + n % rows) * row_pitch + (z + n / rows) * slice_pitch;
            start..start + width
        })
    }
}

test!(rectangular_transfers_move_exactly_their_boxes);
fn rectangular_transfers_move_exactly_their_boxes(cl: &Cl) {
    let mut random = StdRng::seed_from_u64(1);
    let extents = [[1, 1, 1], [5, 7, 3], [64, 1, 9], [3, 5000, 4], [1001, 300, 5], [100_003, 4, 2]];
    for extent in extents.into_iter().cycle().take(24) {
        // The box goes from the host to a buffer, to another, and back to the host.
        let layouts = [(); 4].map(|()| Layout::random(&mut random, extent));
        let mut expected = [0, 1, 2, 3].map(|i| noise(layouts[i].size(extent), i as u8));
        let (input, output) = (Host::new(&expected[0][..]), Host::new(&expected[3][..]));
        let (first, second) = (cl.buffer(&expected[1]), cl.buffer(&expected[2]));
        for step in 0..3 {
            let [from, to] = expected.get_disjoint_mut([step, step + 1]).unwrap();
            for (source, target) in layouts[step].rows(extent).zip(layouts[step + 1].rows(extent)) {
                to[target].copy_from_slice(&from[source]);
            }
        }

        let [o0, o1, o2, o3] = layouts.each_ref().map(|layout| layout.origin.as_ptr());
        let [r0, r1, r2, r3] = layouts.map(|layout| layout.row_pitch);
        let [s0, s1, s2, s3] = layouts.map(|layout| layout.slice_pitch);
        let (queue, size, a, b) = (cl.queue.0, extent.as_ptr(), first.raw(), second.raw());
        let (from, to) = (input.pointer(), output.pointer());
        enqueue!(clEnqueueWriteBufferRect(queue, a, 0, o1, o0, size, r1, s1, r0, s0, from), &[]);
        enqueue!(clEnqueueCopyBufferRect(queue, a, b, o1, o2, size, r1, s1, r2, s2), &[]);
        enqueue!(clEnqueueReadBufferRect(queue, b, 0, o2, o3, size, r2, s2, r3, s3, to), &[]);
        let got = [cl.read(&first), cl.read(&second), output.get()];
        assert!(got == expected[1..], "{extent:?} in {layouts:?}");
    }
}

const ADD: &str = "kernel void run(global int *x, int n) { x[get_global_id(0)] += n; }";

test!(maps_show_and_change_a_buffer);
fn maps_show_and_change_a_buffer(cl: &Cl) {
    let (add, size) = (cl.kernel(ADD), 5000);
    // One element on, the application's memory has no useful alignment.
    let own = Host::new(vec![0i32; size + 1]).pointer().wrapping_byte_add(4);
    let kinds: [(_, *mut c_void); 3] =
        [(0, null_mut()), (CL_MEM_ALLOC_HOST_PTR, null_mut()), (CL_MEM_USE_HOST_PTR, own)];
    for (kind, host) in kinds {
        let buffer = Buffer::from_raw(create!(clCreateBuffer(cl.context, kind, 4 * size, host)));
        let mut expected = vec![1; size];
        cl.queue.fill(&buffer, 0..size, &[1], &[]);
        for flags in [CL_MAP_READ, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION] {
            let gate = cl.gate();
            cl.queue.launch(add.args(&[&buffer, &10]), size, &[]);
            expected.iter_mut().for_each(|value| *value += 10);
            let (view, mapped) = cl.queue.map(&buffer, 100..1099, flags, &[&gate]);
            assert!(host.is_null() || view.cast() == host.wrapping_byte_add(400));
            gate.open();
            mapped.wait();
            // SAFETY: the map is complete, and the view is not used after the unmap.
            let view = unsafe { &mut *view };
            assert!(flags == CL_MAP_WRITE_INVALIDATE_REGION || *view == expected[100..1099]);
            if flags != CL_MAP_READ {
                view.fill(-5);
                expected[100..1099].fill(-5);
            }
            let start = view.as_mut_ptr().cast();
            enqueue!(clEnqueueUnmapMemObject(cl.queue.0, buffer.raw(), start), &[]);
        }
        cl.queue.launch(add.args(&[&buffer, &1]), size, &[]);
        expected.iter_mut().for_each(|value| *value += 1);
        assert!(cl.read(&buffer) == expected, "flags {kind:#x}");
    }
}

test!(overlapping_sub_buffers_are_one_memory);
test!(overlapping_sub_buffers_are_one_memory.only(Devices::Both));
fn overlapping_sub_buffers_are_one_memory(cl: &Cl) {
    let (add, step) = (cl.kernel(ADD), cl.sub_buffer_step());
    let other = cl.queue_on(*cl.devices.last().unwrap(), 0);
    let whole = cl.zeroed::<i32>(4 * step);
    let (left, right) = (whole.part(0..2 * step), whole.part(step..3 * step));
    cl.run(add.args(&[&left, &1]), 2 * step);
    other.launch(add.args(&[&right, &10]), 2 * step, &[]).wait();
    cl.run(add.args(&[&whole, &100]), 4 * step);
    let expected = [101, 111, 110, 100].map(|value| vec![value; step]).concat();
    assert_eq!(other.fetch(&whole).unwrap(), expected);

    drop(whole);
    let (view, mapped) = other.map(&right, 1..1 + step, CL_MAP_READ, &[]);
    mapped.wait();
    // SAFETY: the map is complete.
    assert_eq!(unsafe { &*view }, &expected[step + 1..=2 * step]);
}
