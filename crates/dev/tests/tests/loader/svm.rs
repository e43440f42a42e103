//! Tests of shared virtual memory (SVM), whose pointers mean the same on the host and on each
//! device. A *gate* is a user event that holds commands back.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::sync::mpsc::{self, Sender};

use sluice_tests::sys::*;
use sluice_tests::{
    Argument, Buffer, Cl, Devices, Event, Host, Kernel, Queue, call, check, create, enqueue, info,
    test, try_create,
};

const FINE: u64 = CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS;
const ADD: &str = "kernel void run(global long *x, long n) { x[get_global_id(0)] += n; }";
/// A node is a value and the address of the next.
const WALK: &str = "kernel void run(global long *node) {
    for (; node; node = (global long *)node[1]) node[0]++;
}";

/// Some words of shared virtual memory.
#[derive(Clone, Copy)]
struct Words(*mut i64, usize);

impl Words {
    fn new(cl: &Cl, flags: u64, count: usize) -> Self {
        let start = call!(clSVMAlloc(cl.context, flags, count * 8, 0));
        assert!(!start.is_null(), "{:?}", cl.messages());
        Self(start.cast(), count)
    }

    fn part(self, words: std::ops::Range<usize>) -> Self {
        Self(self.0.wrapping_add(words.start), words.len())
    }

    fn raw(self) -> *mut c_void {
        self.0.cast()
    }

    fn mapped<T>(self, queue: &Queue, flags: u64, body: impl FnOnce(&mut [i64]) -> T) -> T {
        enqueue!(clEnqueueSVMMap(queue.0, CL_TRUE, flags, self.raw(), self.1 * 8), &[]);
        // SAFETY: the words are mapped.
        let result = body(unsafe { std::slice::from_raw_parts_mut(self.0, self.1) });
        enqueue!(clEnqueueSVMUnmap(queue.0, self.raw()), &[]).wait();
        result
    }

    fn get(self, queue: &Queue) -> Vec<i64> {
        self.mapped(queue, CL_MAP_READ, |words| words.to_vec())
    }

    fn put(self, queue: &Queue, values: &[i64]) {
        self.mapped(queue, CL_MAP_WRITE, |words| words.copy_from_slice(values));
    }

    fn fill(self, queue: &Queue, value: i64, after: &[&Event]) -> Event {
        let pattern = (&raw const value).cast();
        enqueue!(clEnqueueSVMMemFill(queue.0, self.raw(), pattern, 8, self.1 * 8), after)
    }

    fn as_buffer(self, cl: &Cl) -> Buffer<i64> {
        let size = self.1 * 8;
        Buffer::from_raw(create!(clCreateBuffer(cl.context, CL_MEM_USE_HOST_PTR, size, self.raw())))
    }
}

impl Argument for Words {
    fn set(&self, kernel: &Kernel, index: u32) -> cl_int {
        call!(clSetKernelArgSVMPointer(kernel.0, index, self.raw()))
    }
}

/// A list with one allocation for each node, and a kernel that adds 1 to every value in it.
fn scattered_list(cl: &Cl, length: usize) -> (Vec<Words>, Kernel) {
    let nodes: Vec<_> = (0..length).map(|_| Words::new(cl, 0, 2)).collect();
    for (index, node) in nodes.iter().enumerate() {
        node.put(&cl.queue, &[index as i64, nodes.get(index + 1).map_or(0, |next| next.0 as i64)]);
    }
    let (kernel, all) = (cl.kernel(WALK), Vec::from_iter(nodes.iter().map(|node| node.0)));
    let (name, size) = (CL_KERNEL_EXEC_INFO_SVM_PTRS, size_of_val(&all[..]));
    check!(clSetKernelExecInfo(kernel.0, name, size, all.as_ptr().cast()));
    kernel.args(&[&nodes[0]]);
    (nodes, kernel)
}

fn values_of(nodes: &[Words], queue: &Queue) -> Vec<i64> {
    nodes.iter().map(|node| node.get(queue)[0]).collect()
}

test!(a_kernel_follows_the_hosts_pointers);
fn a_kernel_follows_the_hosts_pointers(cl: &Cl) {
    let (nodes, kernel) = scattered_list(cl, 100);
    cl.run(&kernel, 1);
    cl.run(&Kernel::from_raw(create!(clCloneKernel(kernel.0))), 1);
    assert_eq!(values_of(&nodes, &cl.queue), Vec::from_iter(2..102));
}

test!(devices_take_turns_on_a_list.only(Devices::Both));
fn devices_take_turns_on_a_list(cl: &Cl) {
    let queues: Vec<_> = cl.devices.iter().map(|&device| cl.queue_on(device, 0)).collect();
    let ((nodes, kernel), gate) = (scattered_list(cl, 10), cl.gate());
    let turns = queues.iter().cycle().take(20);
    let last = turns.fold(gate.clone(), |last, queue| queue.launch(&kernel, 1, &[&last]));
    gate.open();
    last.wait();
    queues.iter().for_each(|queue| assert_eq!(values_of(&nodes, queue), Vec::from_iter(20..30)));
}

test!(a_write_through_a_loaded_pointer_is_seen);
fn a_write_through_a_loaded_pointer_is_seen(cl: &Cl) {
    let kernel = cl.kernel("kernel void run(global long *x) { ++*(global long *)x[0]; }");
    let words = Words::new(cl, 0, 2);
    words.put(&cl.queue, &[words.part(1..2).0 as i64, 5]);
    cl.run(kernel.args(&[&words]), 1);
    assert_eq!(words.get(&cl.queue)[1], 6);
    cl.run(kernel.args(&[&words.as_buffer(cl)]), 1);
    assert_eq!(words.get(&cl.queue)[1], 7);
}

test!(children_store_pointers_that_the_host_can_follow);
fn children_store_pointers_that_the_host_can_follow(cl: &Cl) {
    let _children = cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT);
    let kernel = cl.kernel(
        "kernel void run(global long *end) {
            enqueue_kernel(get_default_queue(), 0, ndrange_1D(64), ^{
                global long *own = end - 1 - get_global_id(0);
                *own = (long)own;
            });
        }",
    );
    let (words, _neighbour) = (Words::new(cl, 0, 64), Words::new(cl, 0, 64));
    cl.run(kernel.args(&[&words.part(64..64)]), 1);
    assert_eq!(words.get(&cl.queue), Vec::from_iter((0..64).map(|at| words.0 as i64 + at * 8)));
}

test!(copies_see_what_earlier_commands_wrote);
fn copies_see_what_earlier_commands_wrote(cl: &Cl) {
    let kernel = cl.kernel(ADD);
    for count in [4, 1 << 20] {
        let [a, b] = [(); 2].map(|()| Words::new(cl, 0, count));
        let [from, relay, to] = [1, 0, 0].map(|value| Host::new(vec![value; count]));
        let copy = |from: *mut c_void, to| {
            enqueue!(clEnqueueSVMMemcpy(cl.queue.0, CL_FALSE, to, from, count * 8), &[])
        };
        let gate = cl.gate();
        cl.queue.barrier(&[&gate]);
        copy(from.pointer(), a.raw());
        a.part(0..2).fill(&cl.queue, 7, &[]);
        cl.queue.launch(kernel.args(&[&a.part(1..count), &10i64]), count - 1, &[]);
        copy(a.raw(), b.raw());
        copy(b.raw(), relay.pointer());
        let last = copy(relay.pointer(), to.pointer());
        gate.open();
        last.wait();
        assert!(to.get() == [vec![7i64, 17], vec![11; count - 2]].concat());
        [a, b].into_iter().for_each(|words| call!(clSVMFree(cl.context, words.raw())));
    }
}

test!(a_buffer_on_an_allocation_shares_its_bytes);
fn a_buffer_on_an_allocation_shares_its_bytes(cl: &Cl) {
    let words = Words::new(cl, 0, 64);
    words.fill(&cl.queue, 1, &[]);
    let buffer = words.part(16..64).as_buffer(cl);
    let part = buffer.part(16..32);
    cl.run(cl.kernel(ADD).args(&[&part, &1i64]), 16);
    assert_eq!(words.get(&cl.queue), [[1; 16], [1; 16], [2; 16], [1; 16]].concat());

    let facts = |buffer: &Buffer<i64>| {
        let size = |name| info!(usize, clGetMemObjectInfo(buffer.raw(), name));
        let is_shared = info!(u32, clGetMemObjectInfo(buffer.raw(), CL_MEM_USES_SVM_POINTER));
        (is_shared, size(CL_MEM_OFFSET), size(CL_MEM_HOST_PTR))
    };
    assert_eq!(facts(&buffer), (1, 0, words.0 as usize + 128));
    assert_eq!(facts(&part), (1, 128, words.0 as usize + 256));
    assert_eq!(facts(&cl.zeroed(1)), (0, 0, 0));
}

test!(migration_keeps_the_contents);
fn migration_keeps_the_contents(cl: &Cl) {
    let words = Words::new(cl, 0, 8);
    words.put(&cl.queue, &[3; 8]);
    for (flags, size) in [(0, 16), (0, 0), (CL_MIGRATE_MEM_OBJECT_HOST, 8)] {
        let mut start = words.part(2..8).raw().cast_const();
        enqueue!(clEnqueueSVMMigrateMem(cl.queue.0, 1, &raw mut start, &size, flags), &[]);
        cl.run(cl.kernel(ADD).args(&[&words, &1i64]), 8);
    }
    assert_eq!(words.get(&cl.queue), [6; 8]);
}

test!(an_enqueued_free_waits_its_turn);
fn an_enqueued_free_waits_its_turn(cl: &Cl) {
    extern "C" fn note(_: cl_command_queue, count: u32, all: *mut *mut c_void, data: *mut c_void) {
        // SAFETY: `data` is the sender below, and there is a pointer.
        let (sender, first) = unsafe { (&*data.cast::<Sender<(u32, usize)>>(), *all) };
        sender.send((count, first as usize)).unwrap();
    }
    let (words, gate, (mut sender, called)) = (Words::new(cl, 0, 8), cl.gate(), mpsc::channel());
    let view = words.as_buffer(cl);
    let is_live = || info!(u32, clGetMemObjectInfo(view.raw(), CL_MEM_USES_SVM_POINTER)) == 1;
    let (all, data) = ([words.raw().cast_const()], (&raw mut sender).cast());
    enqueue!(clEnqueueSVMFree(cl.queue.0, 1, all.as_ptr(), Some(note), data), &[]).wait();
    assert_eq!(called.try_recv(), Ok((1u32, words.0 as usize)));
    let freed = enqueue!(clEnqueueSVMFree(cl.queue.0, 1, all.as_ptr(), None, null_mut()), &[&gate]);
    assert!(is_live());
    gate.open();
    freed.wait();
    assert!(!is_live());
}

test!(allocations_are_aligned_or_refused);
fn allocations_are_aligned_or_refused(cl: &Cl) {
    let allocate = |flags, size, align| call!(clSVMAlloc(cl.context, flags, size, align)) as usize;
    for align in [0, 1, 128, 4096, 1 << 22] {
        let address = allocate(CL_MEM_READ_ONLY, 24, align);
        assert!(address != 0 && address.is_multiple_of(align.max(128) as usize));
    }
    let both = CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
    for flags in [both, CL_MEM_SVM_ATOMICS, CL_MEM_HOST_NO_ACCESS] {
        assert_eq!(allocate(flags, 8, 0), 0);
    }
    assert_eq!([allocate(0, 0, 0), allocate(0, usize::MAX, 0), allocate(0, 8, 3)], [0; 3]);
    let capabilities = info!(u64, clGetDeviceInfo(cl.device, CL_DEVICE_SVM_CAPABILITIES));
    assert_eq!(allocate(FINE, 8, 0) != 0, capabilities & CL_DEVICE_SVM_ATOMICS != 0);
}

test!(bad_spans_are_refused);
fn bad_spans_are_refused(cl: &Cl) {
    let (words, queue) = (Words::new(cl, 0, 4), cl.queue.0);
    let (start, second) = (words.raw(), words.part(1..4).raw());
    let copy =
        |size| call!(clEnqueueSVMMemcpy(queue, 1, second, start, size, 0, null(), null_mut()));
    assert_eq!([8, 9, 32].map(copy), [CL_SUCCESS, CL_MEM_COPY_OVERLAP, CL_INVALID_VALUE]);
    let pattern = c"sixteen letters!".as_ptr().cast();
    let fill = call!(clEnqueueSVMMemFill(queue, second, pattern, 16, 16, 0, null(), null_mut()));
    let map = call!(clEnqueueSVMMap(queue, 1, CL_MAP_READ, second, 32, 0, null(), null_mut()));
    assert_eq!([fill, map], [CL_INVALID_VALUE; 2]);
    let buffer = try_create!(clCreateBuffer(cl.context, CL_MEM_USE_HOST_PTR, 32, second));
    assert_eq!(buffer, Err(CL_INVALID_BUFFER_SIZE));
    assert_eq!(words.set(&cl.kernel(ADD), 1), CL_INVALID_ARG_VALUE);
}

test!(only_the_cpu_takes_any_host_pointer);
fn only_the_cpu_takes_any_host_pointer(cl: &Cl) {
    let (kernel, host) = (cl.kernel(ADD), Host::new([1i64]));
    kernel.args(&[&Words(host.pointer().cast(), 1), &1i64]);
    let (queue, none) = (cl.queue.0, null_mut());
    let status =
        call!(clEnqueueNDRangeKernel(queue, kernel.0, 1, null(), &1, null(), 0, null(), none));
    cl.queue.finish();
    let expected = if cl.kind == Devices::Cpu { (0, 2) } else { (CL_INVALID_OPERATION, 1) };
    assert_eq!((status, host.get()[0]), expected);
}

test!(the_host_and_a_running_kernel_share_an_atomic.only(Devices::Cpu));
fn the_host_and_a_running_kernel_share_an_atomic(cl: &Cl) {
    let source = "kernel void run(global atomic_int *ball) {
        for (int turn = 0; turn < 10; turn += 2) {
            while (atomic_load_explicit(ball, memory_order_acquire, memory_scope_all_devices) != turn);
            atomic_store_explicit(ball, turn + 1, memory_order_release, memory_scope_all_devices);
        }
    }";
    let (kernel, words) =
        (cl.program(source, "-cl-std=CL3.0").kernel("run"), Words::new(cl, FINE, 1));
    words.fill(&cl.queue, 0, &[]).wait();
    // SAFETY: the allocation is fine-grained, and is never freed.
    let ball = unsafe { AtomicI32::from_ptr(words.0.cast()) };
    let game = cl.queue.launch(kernel.args(&[&words]), 1, &[]);
    for turn in [1, 3, 5, 7, 9] {
        while ball.compare_exchange(turn, turn + 1, SeqCst, SeqCst).is_err() {
            std::thread::yield_now();
        }
    }
    game.wait();
    assert_eq!(ball.load(SeqCst), 10);
}
