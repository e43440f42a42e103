//! Tests of when a non-blocking write reads its source. Sluice copies up to 64 KiB during the call,
//! so that the application may refill its array at once, unless something that the write waits for
//! may yet fill that array. A *gate* is a user event that holds commands back.
//!
//! Each write here is behind a slow kernel. The results do not depend on how slow that is, only the
//! chance of catching a driver that reads at the wrong time.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use sluice_tests::sys::*;
use sluice_tests::{
    Argument, Buffer, Cl, Devices, Event, Host, Kernel, Queue, call, create, enqueue, test,
};

const SOURCE: &str = "
    kernel void slow(global uint *x) {
        uint value = *x;
        for (int i = 0; i < 10000000; i++) value = value * value + i;
        *x = value;
    }
    kernel void store(global int *to) { *to = 9; }
    kernel void store_by_table(global int *to) {
        global int *table[3] = {to, to + 1, to + 2};
        *table[get_global_id(0) % 3] = 9;
    }
    kernel void store_at(ulong address) { *(global int *)address = 9; }";

struct Fixture<'a> {
    cl: &'a Cl,
    slow: Kernel,
    _scratch: Buffer<u32>,
    /// The target of writes.
    out: Buffer<i32>,
}

impl<'a> Fixture<'a> {
    fn new(cl: &'a Cl) -> Self {
        let (slow, scratch) = (cl.program(SOURCE, "").kernel("slow"), cl.zeroed(1));
        slow.args(&[&scratch]);
        Self { cl, slow, _scratch: scratch, out: cl.zeroed(1) }
    }

    fn delay(&self, queue: &Queue) -> Event {
        queue.launch(&self.slow, 1, &[])
    }

    /// Writes from an array that is refilled at once, and returns the write's event.
    fn write_and_refill(&self, queue: &Queue, after: &[&Event]) -> Event {
        let source = Host::new([1]);
        let written = queue.write(&self.out, 0, source, after);
        source.set(&[2]);
        written
    }

    #[track_caller]
    fn expect(&self, written: Event, value: i32) {
        written.wait();
        assert_eq!(self.cl.new_queue(0).fetch(&self.out), Ok(vec![value]));
    }

    /// `fill` enqueues what puts 9 in the array. A write that follows, however far off, must see
    /// it.
    #[track_caller]
    fn expect_filling(&self, source: Host<i32>, fill: impl FnOnce(&Queue) -> Event) {
        let Cl { queue, .. } = self.cl;
        let (between, last) = (self.cl.new_queue(0), self.cl.new_queue(0));
        self.delay(queue);
        fill(queue);
        let behind = between.marker(&[&queue.marker(&[])]);
        last.barrier(&[&behind, &self.delay(&self.cl.new_queue(0))]);
        self.expect(last.write(&self.out, 0, source, &[]), 9);
    }

    /// A buffer whose storage is `host`.
    fn over(&self, host: Host<i32>) -> Buffer<i32> {
        let (context, flags) = (self.cl.context, CL_MEM_USE_HOST_PTR);
        Buffer::from_raw(create!(clCreateBuffer(context, flags, host.size(), host.pointer())))
    }

    fn kernel(&self, name: &str, argument: &dyn Argument) -> Kernel {
        self.cl.program(SOURCE, "").kernel(name).args(&[argument]).clone()
    }
}

test!(a_loop_can_refill_an_array_of_up_to_64_kibibytes);
fn a_loop_can_refill_an_array_of_up_to_64_kibibytes(cl: &Cl) {
    let fixture = Fixture::new(cl);
    for words in [1, 1000, 16 << 10] {
        let (all, source) = (cl.zeroed::<i32>(20 * words), Host::new(vec![0; words]));
        fixture.delay(&cl.queue);
        for round in 0..20 {
            source.set(&vec![round as i32; words]);
            cl.queue.write(&all, round * words, source, &[]);
        }
        source.set(&vec![-1; words]);
        assert!(cl.read(&all) == Vec::from_iter((0..20 * words).map(|at| (at / words) as i32)));
    }
}

test!(rectangles_and_images_are_taken_too);
fn rectangles_and_images_are_taken_too(cl: &Cl) {
    // The box is small, though its rows span more than the limit.
    const PITCH: usize = 20_000;
    let (fixture, buffer, origin) = (Fixture::new(cl), cl.zeroed::<u8>(12), [0usize; 3]);
    let format =
        cl_image_format { image_channel_order: CL_R, image_channel_data_type: CL_UNSIGNED_INT8 };
    // SAFETY: zeros are a valid description.
    let blank: cl_image_desc = unsafe { std::mem::zeroed() };
    let description = cl_image_desc {
        image_type: CL_MEM_OBJECT_IMAGE3D,
        image_width: 3,
        image_height: 2,
        image_depth: 2,
        ..blank
    };
    let image = create!(clCreateImage(cl.context, 0, &format, &description, null_mut()));
    let bytes = Vec::from_iter((0..6 * PITCH).map(|at| (at % 251) as u8));
    let rows = [0, 1, 3, 4].map(|row| &bytes[row * PITCH..][..3]).concat();
    let (source, queue, zero, region) =
        (Host::new(bytes.clone()), cl.queue.0, origin.as_ptr(), [3, 2, 2]);
    let (extent, from, slice) = (region.as_ptr(), source.pointer(), 3 * PITCH);

    for _ in 0..5 {
        source.set(&bytes);
        fixture.delay(&cl.queue);
        enqueue!(
            clEnqueueWriteBufferRect(
                queue,
                buffer.raw(),
                0,
                zero,
                zero,
                extent,
                0,
                0,
                PITCH,
                slice,
                from
            ),
            &[]
        );
        enqueue!(clEnqueueWriteImage(queue, image, 0, zero, extent, PITCH, slice, from), &[]);
        source.set(&vec![255; 6 * PITCH]);
        assert_eq!(cl.read(&buffer), rows);
        let pixels = Host::new([0u8; 12]);
        enqueue!(clEnqueueReadImage(queue, image, 1, zero, extent, 0, 0, pixels.pointer()), &[]);
        assert_eq!(pixels.get(), rows);
    }
}

test!(what_cannot_fill_the_array_does_not_count);
fn what_cannot_fill_the_array_does_not_count(cl: &Cl) {
    let (fixture, other) = (Fixture::new(cl), cl.buffer(&[5]));
    let queue = &cl.queue;

    // A read of other memory.
    fixture.delay(queue);
    queue.read(&other, 0, Host::new([0]), &[]);
    fixture.expect(fixture.write_and_refill(queue, &[]), 1);

    // A kernel that writes its own buffer through a private array of pointers.
    let three = cl.zeroed::<i32>(3);
    let kernel = fixture.kernel("store_by_table", &three);
    fixture.delay(queue);
    queue.launch(&kernel, 3, &[]);
    fixture.expect(fixture.write_and_refill(queue, &[]), 1);

    // A user event that has been set, though what waited for it is still pending.
    let gates = [cl.gate(), cl.gate()];
    queue.marker(&[&gates[0], &gates[1]]);
    fixture.delay(queue);
    gates.iter().for_each(Event::open);
    fixture.expect(fixture.write_and_refill(queue, &[]), 1);

    // A user event that the write does not wait for.
    let (unordered, gate) = (cl.new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE), cl.gate());
    unordered.marker(&[&gate]);
    fixture.expect(fixture.write_and_refill(&unordered, &[&fixture.delay(&unordered)]), 1);
    gate.open();
}

test!(a_write_sees_what_the_host_does_before_it_sets_a_user_event);
fn a_write_sees_what_the_host_does_before_it_sets_a_user_event(cl: &Cl) {
    let fixture = Fixture::new(cl);
    for is_first_set_early in [false, true] {
        let (gates, other) = ([cl.gate(), cl.gate()], cl.new_queue(0));
        cl.queue.marker(&[&other.marker(&[&gates[0], &gates[1]])]);
        fixture.delay(&cl.queue);
        gates[usize::from(!is_first_set_early)].open();
        let written = fixture.write_and_refill(&cl.queue, &[]);
        gates[usize::from(is_first_set_early)].open();
        fixture.expect(written, 2);
    }
}

test!(a_write_sees_what_earlier_transfers_put_in_its_array);
fn a_write_sees_what_earlier_transfers_put_in_its_array(cl: &Cl) {
    let (fixture, nine) = (Fixture::new(cl), cl.buffer(&[9]));

    let source = Host::new([0]);
    fixture.expect_filling(source, |queue| {
        queue.read(&nine, 0, source, &[]);
        queue.read(&nine, 0, Host::new([0]), &[])
    });

    let source = Host::new([0]);
    let buffer = fixture.over(source);
    fixture.expect_filling(source, |queue| {
        queue.copy((&nine, 0), (&buffer, 0), 1, &[]);
        queue.map(&buffer, 0..1, CL_MAP_READ, &[]).1
    });

    let (source, shared) = (Host::new([0]), call!(clSVMAlloc(cl.context, 0, 4, 0)));
    fixture.expect_filling(source, |queue| {
        enqueue!(clEnqueueSVMMemFill(queue.0, shared, [9i32].as_ptr().cast(), 4, 4), &[]);
        enqueue!(clEnqueueSVMMemcpy(queue.0, 0, source.pointer(), shared, 4), &[])
    });
}

test!(a_write_sees_what_earlier_kernels_put_in_its_array.only(Devices::Cpu));
fn a_write_sees_what_earlier_kernels_put_in_its_array(cl: &Cl) {
    extern "C" fn store(address: *mut c_void) {
        // SAFETY: the argument is the address of an array below.
        unsafe { **address.cast::<*mut i32>() = 9 };
    }
    let fixture = Fixture::new(cl);
    let [native, borrowed, shared, by_address] = [(); 4].map(|()| Host::new([0]));

    let mut argument = native.pointer();
    let block = (&raw mut argument).cast();
    fixture.expect_filling(native, |queue| {
        enqueue!(clEnqueueNativeKernel(queue.0, Some(store), block, 8, 0, null(), null()), &[])
    });

    let buffer = fixture.over(borrowed);
    let kernel = fixture.kernel("store", &buffer);
    fixture.expect_filling(borrowed, |queue| queue.launch(&kernel, 1, &[]));

    assert_eq!(call!(clSetKernelArgSVMPointer(kernel.0, 0, shared.pointer())), CL_SUCCESS);
    fixture.expect_filling(shared, |queue| queue.launch(&kernel, 1, &[]));

    let kernel = fixture.kernel("store_at", &(by_address.pointer() as u64));
    fixture.expect_filling(by_address, |queue| queue.launch(&kernel, 1, &[]));
}

test!(reads_on_both_sides_of_the_array_do_not_count);
fn reads_on_both_sides_of_the_array_do_not_count(cl: &Cl) {
    let (fixture, nine, queue) = (Fixture::new(cl), cl.buffer(&[9]), &cl.queue);
    let mut arrays = [(); 40].map(|()| Host::new([1]));
    arrays.sort_by_key(|array| array.pointer());
    fixture.delay(queue);
    queue.read(&nine, 0, arrays[2], &[]);
    queue.read(&nine, 0, arrays[0], &[]);
    let written = queue.write(&fixture.out, 0, arrays[1], &[]);
    arrays[1].set(&[2]);
    fixture.expect(written, 1);

    // Sluice tracks only a few separate ranges that pending reads will fill. With more reads than
    // that, it must still forget none.
    let all = cl.zeroed::<i32>(arrays.len());
    arrays.iter().for_each(|array| array.set(&[1]));
    fixture.delay(queue);
    (0..arrays.len()).for_each(|at| drop(queue.read(&nine, 0, arrays[at * 7 % 40], &[])));
    (0..arrays.len()).for_each(|at| drop(queue.write(&all, at, arrays[at], &[])));
    assert_eq!(cl.read(&all), [9; 40]);
}
