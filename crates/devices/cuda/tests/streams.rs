//! Tests of the GPU device's ordering, transfers, fills and shared virtual memory (SVM).
//!
//! They run over an imitation of NVIDIA's driver. There a kernel runs until its integer, its
//! *gate*, is not 0, and then adds 1 to it.
//!
//! `load` gives a module with one such kernel, `kernel` makes a launch of it, and a `TestQueue` is
//! an in-order queue that collects error messages. `count` reads a counter of the imitation by
//! name. `GPU.help` polls the GPU on a thread that waits.

mod stand_in;

use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};

use sluice_abi::image::Shape;
use sluice_device::{Command, Error, Fill, ImageTextures, Memory, Pixels, Region, Version};
use sluice_os::lock;
use sluice_sched::{Stage, Status};
use stand_in::*;

/// Runs the tests one at a time, since one's loading of a module would wait for another's kernel.
fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    lock(&TURN)
}

#[test]
fn nothing_submitted_behind_a_running_kernel_waits_for_it() {
    static GATE: AtomicI32 = AtomicI32::new(0);
    let (_alone, module, queue) = (alone(), load(), TestQueue::default());
    let size = 9 << 20;
    let (mut from, mut to) = (vec![7; size], vec![0; size]);
    let buffer = GPU.allocate(size).unwrap();
    let first = queue.push(kernel(&module, &GATE), &[]);
    for _ in 0..5000 {
        queue.push(kernel(&module, &GATE), &[]);
    }
    queue.push(copy(host(&mut from), device(&buffer), size), &[]);
    queue.push(copy(device(&buffer), host(&mut to), size), &[]);
    assert!(!first.is_ended());
    GATE.store(1, SeqCst);
    assert_eq!(queue.finish(), Ok(()));
    assert!(from == to);
}

#[test]
fn one_queues_backlog_holds_up_no_other() {
    static SLOW: AtomicI32 = AtomicI32::new(0);
    static OPEN: AtomicI32 = AtomicI32::new(1);
    let (_alone, module, busy, bystander) =
        (alone(), load(), TestQueue::default(), TestQueue::default());
    for (queue, gate) in [(&busy, &SLOW), (&bystander, &OPEN)] {
        for _ in 0..1000 {
            queue.push(kernel(&module, gate), &[]);
        }
    }
    assert_eq!(bystander.finish(), Ok(()));
    SLOW.store(1, SeqCst);
    assert_eq!(busy.finish(), Ok(()));
}

#[test]
fn long_wait_lists_do_not_fill_the_drivers_queue() {
    static GATE: AtomicI32 = AtomicI32::new(0);
    let (_alone, module, queue) = (alone(), load(), TestQueue::default());
    let first: Vec<_> =
        (0..100).map(|_| TestQueue::default().push(kernel(&module, &GATE), &[])).collect();
    for _ in 0..200 {
        queue.push(kernel(&module, &GATE), &first);
    }
    GATE.store(1, SeqCst);
    assert_eq!(queue.finish(), Ok(()));
}

#[test]
fn a_waiting_module_load_holds_up_nothing() {
    static SLOW: AtomicI32 = AtomicI32::new(0);
    static OPEN: AtomicI32 = AtomicI32::new(1);
    let (_alone, module, busy, bystander) =
        (alone(), load(), TestQueue::default(), TestQueue::default());
    busy.push(kernel(&module, &SLOW), &[]);
    let late = busy.push(kernel(&load(), &OPEN), &[]);
    for _ in 0..200 {
        GPU.allocate(64).unwrap();
        bystander.push(kernel(&module, &OPEN), &[]);
        assert_eq!(bystander.finish(), Ok(()));
    }
    assert!(!late.is_ended());
    SLOW.store(1, SeqCst);
    assert_eq!(busy.finish(), Ok(()));
}

#[test]
fn each_kernel_of_a_launch_batch_runs_once_and_is_reported_before_the_next_ends() {
    static GATES: [AtomicI32; 400] = [const { AtomicI32::new(0) }; 400];
    let (_alone, module, mut queue) = (alone(), load(), TestQueue::default());
    // A watched command is one whose event the application holds, so its end must be reported
    // promptly. A launch batch is a run of kernels that is sent as one CUDA graph.
    queue.watched = true;
    // On a busy machine, pauses between the submissions can keep a launch batch from filling.
    let has_batch = (0..100).any(|_| {
        let events = GATES.each_ref().map(|gate| queue.push(kernel(&module, gate), &[]));
        for (gate, event) in GATES.iter().zip(events) {
            assert!(!event.is_ended());
            gate.store(1, SeqCst);
            assert_eq!(event.wait(|event| GPU.help(event)), Ok(()));
        }
        assert!(GATES.iter().all(|gate| gate.swap(0, SeqCst) == 2));
        count("longest_graph_launched") > 1
    });
    assert!(has_batch);
}

#[test]
fn a_repeated_kernel_gets_a_graph_that_goes_with_its_module() {
    static GATES: [AtomicI32; 2] = [const { AtomicI32::new(1) }; 2];
    let (_alone, module, queue) = (alone(), load(), TestQueue::default());
    for gate in GATES.iter().cycle().take(400) {
        queue.push(kernel(&module, gate), &[]);
        assert_eq!(queue.finish(), Ok(()));
    }
    assert!(GATES.iter().all(|gate| gate.load(SeqCst) == 201));
    assert!(count("live_graphs") > 0);
    drop(module);
    while count("live_graphs") > 0 {
        std::thread::yield_now();
    }
}

#[test]
fn an_edge_between_streams_holds_and_independent_work_passes() {
    static SLOW: AtomicI32 = AtomicI32::new(0);
    static OPEN: AtomicI32 = AtomicI32::new(1);
    let (_alone, module) = (alone(), load());
    let (writer, reader, bystander) =
        (TestQueue::default(), TestQueue::default(), TestQueue::default());
    let (mut from, mut to) = ([1, 2, 3, 4], [0; 4]);
    let buffer = GPU.allocate(4).unwrap();
    writer.push(kernel(&module, &SLOW), &[]);
    let written = writer.push(copy(host(&mut from), device(&buffer), 4), &[]);
    writer.push(kernel(&module, &OPEN), &[]);
    let read = reader.push(copy(device(&buffer), host(&mut to), 4), &[written]);
    bystander.push(kernel(&module, &OPEN), &[]);
    assert_eq!(bystander.finish(), Ok(()));
    assert!(!read.is_ended());
    SLOW.store(1, SeqCst);
    assert_eq!((reader.finish(), writer.finish()), (Ok(()), Ok(())));
    assert_eq!(to, from);
}

#[test]
fn a_callback_fires_with_nobody_waiting() {
    static OPEN: AtomicI32 = AtomicI32::new(1);
    let (_alone, module) = (alone(), load());
    let mut queue = TestQueue::default();
    queue.profiled = true;
    for _ in 0..20 {
        let (sender, fired) = mpsc::channel();
        let event = queue.push(kernel(&module, &OPEN), &[]);
        event.on(Stage::Ended, move |_| sender.send(()).unwrap());
        fired.recv().unwrap();
        assert!(event.profile().is_some());
    }
}

#[test]
fn an_upload_sees_what_an_earlier_download_brought() {
    let (_alone, queue) = (alone(), TestQueue::default());
    for size in [1, 4097, 256 << 10, (256 << 10) + 1, 5 << 20] {
        let mut from: Vec<u8> = (0..size).map(|at| (at % 251 + 1) as u8).collect();
        let (mut relay, mut to) = (vec![0; size], vec![0; size]);
        let [a, b] = [(); 2].map(|()| GPU.allocate(size).unwrap());
        let route = [host(&mut from), device(&a), host(&mut relay), device(&b), host(&mut to)];
        for hop in route.windows(2) {
            queue.push(copy(hop[0], hop[1], size), &[]);
        }
        assert_eq!(queue.finish(), Ok(()));
        assert!(from == to, "{size} bytes");
    }
}

/// Makes small transfers until the copy kernel does them.
fn use_copy_kernel(queue: &TestQueue) {
    let (buffer, before) = (GPU.allocate(4).unwrap(), count("kernel_copies"));
    while count("kernel_copies") == before {
        let mut bytes = [0; 4];
        queue.push(copy(host(&mut bytes), device(&buffer), 4), &[]);
        assert_eq!(queue.finish(), Ok(()));
    }
}

#[test]
fn small_transfers_go_by_the_copy_kernel_unless_another_stream_is_busy() {
    static SLOW: AtomicI32 = AtomicI32::new(0);
    let (_alone, module, mut queue, busy) =
        (alone(), load(), TestQueue::default(), TestQueue::default());
    use_copy_kernel(&queue);
    for (profiled, is_other_busy, launches) in
        [(false, false, 3), (true, false, 3), (true, true, 0)]
    {
        queue.profiled = profiled;
        if is_other_busy {
            busy.push(kernel(&module, &SLOW), &[]);
        }
        for size in [1, 1023, 4092, 16 << 10] {
            let mut from: Vec<u8> = (0..size).map(|at| (at % 251 + 1) as u8).collect();
            let (mut to, before) = (vec![0; size + 1], count("kernel_copies"));
            let [a, b] = [(); 2].map(|()| GPU.allocate(size).unwrap());
            for hop in [host(&mut from), device(&a), device(&b), host(&mut to)].windows(2) {
                queue.push(copy(hop[0], hop[1], size), &[]);
            }
            assert_eq!((queue.finish(), count("kernel_copies") - before), (Ok(()), launches));
            assert!(to[..size] == from && to[size] == 0, "{size} bytes");
        }
    }
    SLOW.store(1, SeqCst);
    assert_eq!(busy.finish(), Ok(()));
}

#[test]
fn a_kernel_follows_a_download_at_once_but_users_of_its_host_memory_wait() {
    static SLOW: AtomicI32 = AtomicI32::new(0);
    static OPEN: AtomicI32 = AtomicI32::new(1);
    let (_alone, module, queue) = (alone(), load(), TestQueue::default());
    queue.push(kernel(&module, &OPEN), &[]);
    use_copy_kernel(&queue);
    let (mut from, mut relay, mut to) = ([1, 2, 3, 4], [0; 5], [0; 2]);
    let [a, b] = [(); 2].map(|()| GPU.allocate(4).unwrap());
    queue.push(copy(host(&mut from), device(&a), 4), &[]);
    queue.push(kernel(&module, &SLOW), &[]);
    queue.push(copy(device(&a), host(&mut relay), 4), &[]);
    let follower = queue.push(kernel(&module, &OPEN), &[]);
    queue.push(copy(host(&mut relay[3..]), device(&b), 2), &[]);
    queue.push(copy(device(&b), host(&mut to), 2), &[]);
    let status = follower.status();
    SLOW.store(1, SeqCst);
    assert_eq!((queue.finish(), to), (Ok(()), [4, 0]));
    assert_eq!(status, Status::Reached(Stage::Submitted));
}

#[test]
fn a_profiled_kernel_is_timed_with_no_event() {
    static GATE: AtomicI32 = AtomicI32::new(1);
    let (_alone, module, mut queue) = (alone(), load(), TestQueue::default());
    queue.profiled = true;
    let events_before = count("recorded_events");
    for _ in 0..50 {
        let event = queue.push(kernel(&module, &GATE), &[]);
        assert_eq!(queue.finish(), Ok(()));
        assert!(event.profile().is_some());
    }
    // Only calibrations record any.
    assert!(count("recorded_events") - events_before < 25);
}

#[test]
fn fills_cover_their_box_and_nothing_else() {
    let (_alone, queue) = (alone(), TestQueue::default());
    let (extent, row_pitch, slice_pitch) = ([640, 3, 5], 768, 3072);
    let size = 5 * 3072;
    let buffer = GPU.allocate(size).unwrap();
    for length in [1, 2, 4, 8, 128] {
        let mut bytes = vec![0; size];
        queue.push(copy(host(&mut bytes), device(&buffer), size), &[]);
        let target = Region { row_pitch, slice_pitch, ..device(&buffer) };
        queue.push(Command::Fill(Fill { target, extent, pattern: (1..=length).collect() }), &[]);
        queue.push(copy(device(&buffer), host(&mut bytes), size), &[]);
        assert_eq!(queue.finish(), Ok(()));
        for (at, byte) in (0..).zip(bytes) {
            let is_inside = at % row_pitch < extent[0] && at % slice_pitch / row_pitch < extent[1];
            let expected = if is_inside { at % u64::from(length) + 1 } else { 0 };
            assert_eq!(u64::from(byte), expected, "byte {at} with a pattern of {length}");
        }
    }
}

#[test]
fn exhausted_memory_is_an_error_that_passes() {
    assert!(matches!(GPU.allocate(1 << 40), Err(Error::OutOfMemory(_))));
    assert!(GPU.allocate(1).is_ok());
}

#[test]
fn svm_has_separate_bytes_on_each_side() {
    static GATE: AtomicI32 = AtomicI32::new(0);
    let (_alone, module, queue, busy) =
        (alone(), load(), TestQueue::default(), TestQueue::default());
    busy.push(kernel(&module, &GATE), &[]);
    for size in [1, 5000, (1 << 20) + 1, 5 << 20] {
        let svm = GPU.allocate_svm(size, &[Memory::Host]).unwrap();
        // SAFETY: the host has bytes there, which the test touches only between commands.
        let bytes = unsafe { std::slice::from_raw_parts_mut(svm.address() as *mut u8, size) };
        bytes.fill(7);
        queue.push(copy(host(bytes), device(&svm), size), &[]);
        let fill = Fill { target: device(&svm), extent: [1; 3], pattern: [9][..].into() };
        queue.push(Command::Fill(fill), &[]);
        assert_eq!((queue.finish(), bytes[0]), (Ok(()), 7));
        bytes.fill(0);
        queue.push(copy(device(&svm), host(bytes), size), &[]);
        assert_eq!(queue.finish(), Ok(()));
        assert!(bytes[0] == 9 && bytes[1..].iter().all(|&byte| byte == 7), "{size} bytes");
    }
    GATE.store(1, SeqCst);
    assert_eq!(busy.finish(), Ok(()));
}

#[test]
fn svm_is_packed_and_given_back() {
    let _alone = alone();
    let allocate = |size| GPU.allocate_svm(size, &[Memory::Host]);
    // Other tests may have left empty slabs mapped. An allocation frees all else that they dropped.
    let _first = allocate(200).unwrap();
    let left_by_others = count("mapped_bytes");
    let small: Vec<_> = (0..20_000).map(|_| allocate(200).unwrap()).collect();
    let mut addresses: Vec<_> = small.iter().map(|it| it.address()).collect();
    addresses.sort_unstable();
    assert!(addresses.windows(2).all(|pair| pair[1] - pair[0] >= 200 && pair[0] % 128 == 0));
    let before = count("mapped_bytes");
    assert!(before < left_by_others + (14 << 20));
    for size in [600 << 20, 700 << 20] {
        let _large = allocate(size).unwrap();
        assert_eq!(count("mapped_bytes"), before + size);
        assert!(matches!(allocate(size), Err(Error::OutOfMemory(_))));
    }
}

#[test]
fn small_svm_allocations_give_back_their_slabs() {
    let _alone = alone();
    let allocate = |size| GPU.allocate_svm(size, &[Memory::Host]).unwrap();
    // In all, these would be twice the GPU's memory.
    for size in (14..=20).map(|power| 1 << power) {
        drop(Vec::from_iter((0..(300 << 20) / size).map(|_| allocate(size))));
    }
    // Each size may keep one slab.
    while count("mapped_bytes").max(count("reserved_bytes")) > 14 * (2 << 20) {
        std::thread::yield_now();
    }
}

#[test]
fn host_memory_is_pinned_once_it_has_been_used_and_is_given_back_later() {
    const BYTES: usize = 1 << 20;
    let (_alone, queue) = (alone(), TestQueue::default());
    let (on_device, block) = (GPU.allocate(BYTES).unwrap(), GPU.allocate_host(BYTES).unwrap());
    // SAFETY: the block has this size, and each transfer is waited for.
    let bytes = || unsafe { std::slice::from_raw_parts_mut(block.address() as *mut u8, BYTES) };
    for (round, pinned) in [(1, 0), (2, 1), (3, 1)] {
        bytes().fill(round);
        queue.push(copy(host(bytes()), device(&on_device), BYTES), &[]);
        assert_eq!((queue.finish(), count("registered_blocks")), (Ok(()), pinned));
    }
    // The upload from pageable memory must not take its bytes before the download has brought them.
    let (mut result, second) = ([0; 64], GPU.allocate(64).unwrap());
    bytes().fill(0);
    queue.push(copy(device(&on_device), host(bytes()), BYTES), &[]);
    queue.push(copy(host(bytes()), device(&second), 64), &[]);
    queue.push(copy(device(&second), host(&mut result), 64), &[]);
    assert_eq!((queue.finish(), result), (Ok(()), [3; 64]));

    let address = block.address();
    drop(block);
    assert_eq!(GPU.allocate_host(BYTES - 100).unwrap().address(), address);
    while count("registered_blocks") > 0 {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}

#[test]
fn an_array_is_copied_only_when_its_pixels_have_changed() {
    static OPEN: AtomicI32 = AtomicI32::new(1);
    let (_alone, module, queue) = (alone(), load(), TestQueue::default());
    let (memory, version) = (GPU.allocate(4096).unwrap(), Arc::<Version>::default());
    let textures = |shape, row_pitch| {
        let region = Region { row_pitch, slice_pitch: 4 * row_pitch, ..device(&memory) };
        let region = Region { address: region.address.next_multiple_of(512), ..region };
        // It is `CL_R` of `CL_FLOAT`.
        let (format, version) = (0xDEB0_0404, version.clone());
        GPU.textures(Pixels { shape, format, region, extent: [4, 4, 1], version })
    };
    assert!(textures(Shape::Image1d, 32).is_none());
    // It is `CL_R` of `CL_SNORM_INT8`.
    let (region, extent) = (Region { row_pitch: 32, ..device(&memory) }, [4, 4, 1]);
    let (shape, format) = (Shape::Image2d, 0xD0B0_0101);
    assert!(
        GPU.textures(Pixels { shape, format, region, extent, version: version.clone() }).is_none()
    );
    let kinds = [(Shape::Image2d, 32), (Shape::Image2d, 16), (Shape::Image3d, 32)];
    let all = kinds.map(|(shape, row_pitch)| textures(shape, row_pitch).unwrap());
    assert_eq!(count("live_arrays"), 2);
    // A copy that is made during a write serves only its own launch.
    let mut write = None;
    for (is_written, copies) in
        [(false, 2), (false, 2), (true, 4), (true, 6), (false, 8), (false, 8)]
    {
        write = is_written.then(|| write.take().unwrap_or_else(|| version.begin_write()));
        let Command::Launch(mut launch) = kernel(&module, &OPEN) else { unreachable!() };
        launch.textures = Some(Box::new(ImageTextures(all.to_vec())));
        queue.push(Command::Launch(launch), &[]);
        assert_eq!((queue.finish(), count("array_copies")), (Ok(()), copies));
    }
    drop(all);
    while count("live_arrays") + count("live_textures") > 0 {
        std::thread::yield_now();
    }
}
