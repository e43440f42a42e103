//! Tests of buffer coherence, on simulated devices with separate memories: that only stale bytes
//! migrate, and that random commands give the same results as a serial model.
//!
//! Bytes are *stale* in one memory if another has newer ones, and to *migrate* is to be copied
//! between memories. `Rig::new(gpus, seed)` makes a simulated CPU and that many GPUs. Their shared
//! `machine` holds the submitted commands (`jobs`), counts the bytes `migrated`, and fails the next
//! migration if `is_faulty`. `step` runs one command that is ready, chosen at random.

use std::ops::Range;
use std::sync::Arc;

use opencl_sys::{
    CL_MAP_READ, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION, CL_MEM_COPY_HOST_PTR,
    CL_MEM_USE_HOST_PTR, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use sluice_os::lock;

use super::machine::{Rig, step};
use crate::{
    Context, Enqueued, Error, Event, HostAddress, HostBytes, Layout, Mem, Queue, Request, Result,
};

const SIZE: usize = 1024;

/// Memory that stays valid for the rest of the test.
fn host(bytes: &[u8]) -> HostBytes {
    // SAFETY: this many bytes are leaked there.
    unsafe { leak(bytes).bytes(bytes.len() as u64) }
}

fn leak(bytes: &[u8]) -> HostAddress {
    HostAddress::new(bytes.to_vec().leak().as_mut_ptr() as u64).unwrap()
}

/// Host memory that no command is using.
fn bytes_at(address: u64, size: usize) -> &'static mut [u8] {
    // SAFETY: simulated devices and `host` free nothing.
    unsafe { std::slice::from_raw_parts_mut(address as *mut u8, size) }
}

fn buffer(context: &Arc<Context>, flags: u64, bytes: &[u8]) -> Arc<Mem> {
    Mem::buffer(context.clone(), Vec::new(), flags, bytes.len() as u64, Some(host(bytes))).unwrap()
}

/// Begins a command that has no wait list, and whose end the test may wait for.
fn on(queue: &Queue) -> Request<'_> {
    queue.after(&[], true).unwrap()
}

fn fetch(queue: &Queue, mem: &Arc<Mem>) -> Result<&'static [u8]> {
    let target = host(&vec![0; mem.size() as usize]);
    queue.wait(&on(queue).read(mem.clone(), 0, target)?)?;
    Ok(bytes_at(target.address(), mem.size() as usize))
}

#[test]
fn svm_moves_only_when_stale() {
    let rig = Rig::new(1, 0);
    let (context, queues) = rig.open(&[rig.cpu, rig.gpus[0]], 0);
    let [cpu, gpu] = [&queues[0], &queues[1]];
    let moved = || std::mem::take(&mut lock(rig.machine).migrated);
    let start = context.clone().allocate_svm(0, 64, 0).unwrap();
    // SAFETY: the allocation is never freed.
    let at = |offset, size| unsafe { HostAddress::new(start + offset).unwrap().bytes(size) };

    gpu.wait(&on(gpu).fill_svm(at(0, 64), &[2]).unwrap()).unwrap();
    assert_eq!((moved(), bytes_at(start, 64)[0]), (0, 0), "a GPU never writes the host's bytes");
    gpu.wait(&on(gpu).map_svm(CL_MAP_WRITE, start, 8).unwrap()).unwrap();
    assert_eq!((moved(), bytes_at(start, 64)[7]), (8, 2));
    bytes_at(start, 4).fill(3);
    on(gpu).unmap_svm(start).unwrap();
    gpu.wait(&on(gpu).copy_svm(at(0, 16), at(32, 16)).unwrap()).unwrap();
    assert_eq!(moved(), 8);
    let seen = host(&[0; 8]);
    cpu.wait(&on(cpu).copy_svm(at(32, 8), seen).unwrap()).unwrap();
    assert_eq!((moved(), &*bytes_at(seen.address(), 8)), (8, &[3, 3, 3, 3, 2, 2, 2, 2][..]));
}

#[test]
fn host_memory_that_is_too_short_is_refused() {
    let rig = Rig::new(0, 0);
    let (context, queues) = rig.open(&[rig.cpu], 0);
    let made = Mem::buffer(context, Vec::new(), CL_MEM_COPY_HOST_PTR, 9, Some(host(&[0; 8])));
    assert_eq!(made.err(), Some(Error::InvalidHostPtr));
    let copied = on(&queues[0]).copy_svm(host(&[0; 8]), host(&[0; 4]));
    assert_eq!(copied.err(), Some(Error::InvalidValue));
}

#[test]
fn only_stale_bytes_move() {
    let rig = Rig::new(1, 0);
    let (context, queues) = rig.open(&[rig.cpu, rig.gpus[0]], 0);
    let [cpu, gpu] = [&queues[0], &queues[1]];
    let moved = || std::mem::take(&mut lock(rig.machine).migrated);
    let whole = buffer(&context, CL_MEM_COPY_HOST_PTR, &[1; SIZE]);

    gpu.wait(&on(gpu).fill(whole.clone(), &[2], 0, 24).unwrap()).unwrap();
    assert_eq!(moved(), 0, "bytes that are overwritten are not fetched");
    let expected = [[2; 24].as_slice(), &[1; SIZE - 24]].concat();
    for (queue, stale) in [(gpu, SIZE - 24), (gpu, 0), (cpu, 24), (cpu, 0), (gpu, 0)] {
        assert_eq!(fetch(queue, &whole).unwrap(), expected);
        assert_eq!(moved(), stale as u64);
    }
}

#[test]
fn a_small_write_keeps_its_bytes_while_the_gpu_has_it() {
    let rig = Rig::new(1, 0);
    let (context, queues) = rig.open(&rig.gpus, 0);
    let (mem, source) = (Mem::buffer(context, Vec::new(), 0, 8, None).unwrap(), host(&[1; 8]));
    on(&queues[0]).write(mem.clone(), 0, source).unwrap();
    bytes_at(source.address(), 8).fill(2);
    assert_eq!(fetch(&queues[0], &mem).unwrap(), [1; 8]);
}

#[test]
fn readers_share_one_migration() {
    let rig = Rig::new(1, 0);
    let (context, queues) = rig.open(&rig.gpus, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    let mem = buffer(&context, CL_MEM_USE_HOST_PTR, &[7; SIZE]);
    let targets = [host(&[0; SIZE]), host(&[0; SIZE])];
    for target in targets {
        on(&queues[0]).read(mem.clone(), 0, target).unwrap();
    }
    queues[0].finish().unwrap();
    assert!(targets.iter().all(|target| bytes_at(target.address(), SIZE) == [7; SIZE]));
    assert_eq!(lock(rig.machine).migrated, SIZE as u64);
}

#[test]
fn a_gpu_gets_a_queue_before_any_of_it_has_run() {
    let rig = Rig::new(1, 0);
    let (context, queues) = rig.open(&rig.gpus, 0);
    let mem = Mem::buffer(context, Vec::new(), 0, 8, None).unwrap();
    let result = host(&[0; 8]);
    on(&queues[0]).write(mem.clone(), 0, host(&[1; 8])).unwrap();
    on(&queues[0]).fill(mem.clone(), &[2], 0, 2).unwrap();
    on(&queues[0]).copy((mem.clone(), 0), (mem.clone(), 6), 2).unwrap();
    on(&queues[0]).read(mem, 0, result).unwrap();
    assert_eq!(lock(rig.machine).jobs.len(), 4);
    queues[0].finish().unwrap();
    assert_eq!(bytes_at(result.address(), 8), [2, 2, 1, 1, 1, 1, 2, 2]);
}

#[test]
fn a_large_initial_copy_goes_straight_to_the_only_gpu() {
    let rig = Rig::new(1, 0);
    let (context, queues) = rig.open(&rig.gpus, 0);
    let mem = buffer(&context, CL_MEM_COPY_HOST_PTR, &vec![3; 1 << 20]);
    assert_eq!(std::mem::take(&mut lock(rig.machine).migrated), 1 << 20);
    assert!(fetch(&queues[0], &mem).unwrap().iter().all(|&byte| byte == 3));
    assert_eq!(lock(rig.machine).migrated, 0);
}

#[test]
fn a_failed_migration_fails_its_command_and_loses_nothing() {
    let rig = Rig::new(2, 0);
    let (context, queues) = rig.open(&rig.gpus, 0);
    let mem = Mem::buffer(context, Vec::new(), 0, SIZE as u64, None).unwrap();
    queues[0].wait(&on(&queues[0]).fill(mem.clone(), &[5], 0, SIZE as u64).unwrap()).unwrap();

    // A write with gaps needs the old bytes, and marks its own memory as having the only current
    // copy.
    lock(rig.machine).is_faulty = true;
    let layout = |row_pitch| Layout { origin: [0; 3], row_pitch, slice_pitch: 0 };
    let (source, target) = ((leak(&[9; 2]), layout(1)), (mem.clone(), layout(100)));
    // SAFETY: the source has both rows.
    unsafe { on(&queues[1]).write_rect(source, target, [1, 2, 1]) }.unwrap();
    assert_eq!(queues[1].finish(), Err(Error::OutOfResources));
    assert_eq!(fetch(&queues[1], &mem).unwrap(), [5; SIZE]);
}

/// Commands on one buffer, each ordered only after those that it conflicts with.
struct Scenario {
    random: StdRng,
    queues: Vec<Arc<Queue>>,
    /// The buffer, and overlapping parts of it.
    views: Vec<Arc<Mem>>,
    /// What the buffer holds if the commands run one by one.
    model: Vec<u8>,
    /// Each command's bytes, and whether it writes them.
    history: Vec<(Range<usize>, bool, Arc<Event>)>,
    reads: Vec<(HostBytes, Vec<u8>)>,
}

impl Scenario {
    fn enqueue(
        &mut self,
        uses: &[(Range<usize>, bool)],
        command: impl FnOnce(Request) -> Result<Enqueued>,
    ) -> Arc<Event> {
        let conflicts = |(old, wrote, _): &&(Range<usize>, bool, _)| {
            uses.iter().any(|(new, writes)| (*wrote || *writes) && overlap(old, new))
        };
        let waits: Vec<_> = self.history.iter().filter(conflicts).map(|it| it.2.clone()).collect();
        let queue = self.queues.choose(&mut self.random).unwrap();
        let command = command(queue.after(&waits, true).unwrap()).unwrap();
        let event = Event::of_command(command, queue.clone(), 0);
        self.history.extend(uses.iter().map(|(it, writes)| (it.clone(), *writes, event.clone())));
        event
    }

    /// A view, an offset in it, and the same `size` bytes in the model.
    fn pick(&mut self, size: usize) -> (Arc<Mem>, u64, Range<usize>) {
        let view = self.views.choose(&mut self.random).unwrap().clone();
        let offset = self.random.random_range(0..=view.size() - size as u64);
        let start = (view.offset() + offset) as usize;
        (view, offset, start..start + size)
    }

    fn act(&mut self) {
        let size = self.random.random_range(4..=256);
        let (mem, offset, range) = self.pick(size);
        let data: Vec<u8> = (0..size).map(|_| self.random.random()).collect();
        let (reading, writing, length) =
            ((range.clone(), false), (range.clone(), true), size as u64);
        match self.random.random_range(0..8) {
            0 | 1 => {
                let target = host(&data);
                self.enqueue(&[reading], |it| it.read(mem, offset, target));
                self.reads.push((target, self.model[range].to_vec()));
            }
            2 => {
                self.enqueue(&[writing], |it| it.write(mem, offset, host(&data)));
                self.model[range].copy_from_slice(&data);
            }
            3 => {
                self.enqueue(&[writing], |it| it.fill(mem, &data[..1], offset, length));
                self.model[range].fill(data[0]);
            }
            4 => {
                let (target, to, written) = self.pick(size);
                if !overlap(&range, &written) {
                    let uses = [reading, (written.clone(), true)];
                    self.enqueue(&uses, |it| it.copy((mem, offset), (target, to), length));
                    self.model.copy_within(range, written.start);
                }
            }
            5 => {
                // Two rows of one byte, at the ends of the range.
                let at = |x, row_pitch| Layout { origin: [x, 0, 0], row_pitch, slice_pitch: 0 };
                let (source, target) = ((leak(&data), at(0, 1)), (mem, at(offset, length - 1)));
                // SAFETY: the source has both rows.
                self.enqueue(&[writing], |it| unsafe { it.write_rect(source, target, [1, 2, 1]) });
                (self.model[range.start], self.model[range.end - 1]) = (data[0], data[1]);
            }
            6 => {
                let all = mem.offset() as usize..(mem.offset() + mem.size()) as usize;
                let to_host = self.random.random_range(0..2);
                self.enqueue(&[(all, false)], |it| it.migrate(&[mem], to_host));
            }
            _ => self.map(mem, offset, range, &data),
        }
    }

    fn map(&mut self, mem: Arc<Mem>, offset: u64, range: Range<usize>, data: &[u8]) {
        let choices = [CL_MAP_READ, CL_MAP_READ | CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION];
        let flags = *choices.choose(&mut self.random).unwrap();
        let uses = [(range.clone(), flags != CL_MAP_READ)];
        let mut address = 0;
        let mapped = self.enqueue(&uses, |it| {
            let command;
            (command, address) = it.map(mem.clone(), flags, offset, range.len() as u64)?;
            Ok(command)
        });
        Event::wait_all(&[mapped]).unwrap();
        let (seen, model) = (bytes_at(address, range.len()), &mut self.model[range]);
        if flags & CL_MAP_READ != 0 {
            assert_eq!(seen, model);
        }
        if flags != CL_MAP_READ {
            seen.copy_from_slice(data);
            model.copy_from_slice(data);
        }
        self.enqueue(&uses, |it| it.unmap(mem, address));
    }
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

#[test]
fn random_commands_on_three_memories_match_a_serial_model() {
    for seed in 0..150 {
        let rig = Rig::new(2, seed);
        let devices = [rig.gpus[0], rig.cpu, rig.gpus[1]];
        let order = [0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE][seed as usize % 2];
        let (context, queues) = rig.open(&devices[..=seed as usize % 3], order);
        let model: Vec<u8> = (0..SIZE).map(|index| index as u8).collect();
        let flags = [CL_MEM_USE_HOST_PTR, CL_MEM_COPY_HOST_PTR][seed as usize / 6 % 2];
        let whole = buffer(&context, flags, &model);
        let part = |(origin, size)| whole.clone().sub_buffer(0, origin, size).unwrap();
        let views = [(0, 1024), (0, 512), (384, 300), (512, 512)].map(part).into();

        let random = StdRng::seed_from_u64(seed);
        let mut scenario =
            Scenario { random, queues, views, model, history: vec![], reads: vec![] };
        for _ in 0..60 {
            scenario.act();
            while scenario.random.random_bool(0.4) && step(rig.machine) {}
        }
        scenario.queues.iter().for_each(|queue| queue.finish().unwrap());
        for (target, expected) in &scenario.reads {
            assert_eq!(bytes_at(target.address(), expected.len()), expected, "seed {seed}");
        }
        for queue in &scenario.queues {
            assert_eq!(fetch(queue, &whole).unwrap(), scenario.model, "seed {seed}");
        }
    }
}
