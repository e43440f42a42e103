//! Simulated devices with separate memories. They run a job (a submitted command) only when the
//! test says so, and then choose at random among those whose predecessors have run. A *fence* is
//! the number by which a job names such a predecessor.
//!
//! A *migration* is a copy that the runtime makes to bring a buffer up to date in another memory. A
//! `Domain` identifies a device that keeps its own jobs in order, as a GPU does with streams. Such
//! a device reports each job as *issued*, with its fence, and is then given that job's successors
//! at once.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sluice_abi::compile::Target;
use sluice_abi::launch::MEMORY_ALIGN;
use sluice_abi::program::Executable;
use sluice_device::{Allocation, Command, Error, Info, Job, Kind, Memory, Module, Region};
use sluice_os::lock;
use sluice_sched::{Domain, Event, Fence};

use crate::{Context, Device, Platform, Queue};

/// What the devices of one test share.
pub struct Machine {
    pub jobs: Vec<(Fence, Job)>,
    /// Bytes copied between memories by jobs that no queue holds.
    pub migrated: u64,
    /// Makes the next migration fail.
    pub is_faulty: bool,
    device_memory: Vec<(Memory, Range<u64>)>,
    /// Shared virtual memory, and where a device really has it.
    svm: Vec<(Range<u64>, u64)>,
    submitted: u64,
    random: StdRng,
}

/// A simulated CPU and some simulated GPUs.
pub struct Rig {
    pub machine: &'static Mutex<Machine>,
    pub cpu: &'static Arc<Device>,
    pub gpus: Vec<&'static Arc<Device>>,
}

impl Rig {
    pub fn new(gpus: u32, seed: u64) -> Self {
        let machine = &*Box::leak(Box::new(Mutex::new(Machine {
            jobs: Vec::new(),
            migrated: 0,
            is_faulty: false,
            device_memory: Vec::new(),
            svm: Vec::new(),
            submitted: 0,
            random: StdRng::seed_from_u64(seed),
        })));
        let device = |kind, domain| {
            let info = Info { kind, max_allocation_bytes: 1 << 30, ..Info::default() };
            let backend = Box::leak(Box::new(Simulated { info, domain, machine }));
            &*Box::leak(Box::new(Device::new(backend, None)))
        };
        let gpus = (0..gpus).map(|_| device(Kind::Gpu, Some(Domain::unique()))).collect();
        Self { machine, cpu: device(Kind::Cpu, None), gpus }
    }

    /// A context on `devices`, and a queue with `flags` on each.
    pub fn open(&self, devices: &[&Arc<Device>], flags: u64) -> (Arc<Context>, Vec<Arc<Queue>>) {
        let platform = Platform::with_devices(None, self.cpu, Some(self.gpus.clone()));
        let devices = Vec::from_iter(devices.iter().copied().cloned());
        let context = Context::new(platform, &devices, Vec::new(), None).unwrap();
        let queue = |device| Queue::with_flags(context.clone(), device, flags).unwrap();
        let queues = devices.into_iter().map(queue).collect();
        (context, queues)
    }
}

/// Runs one job. Returns whether there was any.
pub fn step(machine: &Mutex<Machine>) -> bool {
    let mut machine = lock(machine);
    let is_pending = |fence: &Fence| machine.jobs.iter().any(|(other, _)| other == fence);
    let is_free = |&index: &usize| !machine.jobs[index].1.completion.after().iter().any(is_pending);
    let free: Vec<_> = (0..machine.jobs.len()).filter(is_free).collect();
    if free.is_empty() {
        return false;
    }
    let choice = free[machine.random.random_range(0..free.len())];
    let (_, job) = machine.jobs.remove(choice);
    let result = machine.run(&job.command);
    drop(machine);
    job.finish(result);
    true
}

impl Machine {
    fn run(&mut self, command: &Command) -> Result<(), Error> {
        let rows =
            |[_, rows, slices]: [u64; 3]| (0..rows * slices).map(move |n| (n % rows, n / rows));
        match command {
            Command::Transfer(it) => {
                // Only a migration has no pitch.
                if it.source.row_pitch == 0 {
                    if std::mem::take(&mut self.is_faulty) {
                        return Err(Error::OutOfResources("a simulated fault".into()));
                    }
                    self.migrated += it.extent[0];
                }
                for row in rows(it.extent) {
                    let source = self.bytes(&it.source, row, it.extent[0]).to_vec();
                    self.bytes(&it.target, row, it.extent[0]).copy_from_slice(&source);
                }
            }
            Command::Fill(it) => {
                for row in rows(it.extent) {
                    let chunks =
                        self.bytes(&it.target, row, it.extent[0]).chunks_mut(it.pattern.len());
                    chunks.for_each(|chunk| chunk.copy_from_slice(&it.pattern));
                }
            }
            Command::Launch(_) => unreachable!("no module can be loaded"),
        }
        Ok(())
    }

    /// A row, which must be in the memory that its region names.
    fn bytes(&mut self, region: &Region, (row, slice): (u64, u64), size: u64) -> &mut [u8] {
        let given = region.row(row, slice);
        let backing = self.svm.iter().find(|(it, _)| it.contains(&given));
        let backing = backing.filter(|_| region.memory != Memory::Host);
        let start = backing.map_or(given, |(it, own)| own + (given - it.start));
        let holder = self.device_memory.iter().find(|(_, it)| it.contains(&start));
        assert_eq!(holder.map_or(Memory::Host, |(memory, _)| *memory), region.memory);
        assert!(holder.is_none_or(|(_, it)| start + size <= it.end));
        // SAFETY: whoever submits a job vouches for its addresses, and one job runs at a time.
        unsafe { std::slice::from_raw_parts_mut(start as *mut u8, size as usize) }
    }
}

struct Simulated {
    info: Info,
    domain: Option<Domain>,
    machine: &'static Mutex<Machine>,
}

struct Leaked(u64);

impl Allocation for Leaked {
    fn address(&self) -> u64 {
        self.0
    }
}

impl sluice_device::Device for Simulated {
    fn info(&self) -> &Info {
        &self.info
    }

    fn target(&self) -> Target {
        Target::Gpu { capability: 90 }
    }

    fn memory(&self) -> Memory {
        self.domain.map_or(Memory::Host, Memory::Device)
    }

    fn domain(&self) -> Option<Domain> {
        self.domain
    }

    fn allocate(&self, size: usize) -> Result<Arc<dyn Allocation>, Error> {
        let address = vec![0xEE_u8; size].leak().as_mut_ptr() as u64;
        lock(self.machine).device_memory.push((self.memory(), address..address + size as u64));
        Ok(Arc::new(Leaked(address)))
    }

    fn allocate_svm(&self, size: usize, _: &[Memory]) -> Result<Arc<dyn Allocation>, Error> {
        let (own, host) = (self.allocate(size)?, vec![0_u8; size + MEMORY_ALIGN as usize].leak());
        let address = (host.as_mut_ptr() as u64).next_multiple_of(MEMORY_ALIGN.into());
        lock(self.machine).svm.push((address..address + size as u64, own.address()));
        Ok(Arc::new(Leaked(address)))
    }

    unsafe fn load(&self, _: &Executable) -> Result<Arc<dyn Module>, Error> {
        Err(Error::OutOfResources("a simulated device runs no kernel".into()))
    }

    unsafe fn submit(&self, job: Job) {
        let is_reachable = |region: &Region| [Memory::Host, self.memory()].contains(&region.memory);
        match &job.command {
            Command::Transfer(it) => assert!(is_reachable(&it.source) && is_reachable(&it.target)),
            Command::Fill(it) => assert_eq!(it.target.memory, self.memory()),
            Command::Launch(_) => {}
        }
        let event = job.completion.event().clone();
        let mut machine = lock(self.machine);
        machine.submitted += 1;
        let fence = Fence(machine.submitted);
        machine.jobs.push((fence, job));
        drop(machine);
        if self.domain.is_some() {
            event.issued(fence);
        }
    }

    /// Is called by a thread that waits for `event`, which here runs the jobs itself.
    fn help(&self, event: &Event) {
        while !event.is_ended() {
            assert!(step(self.machine), "the command can never run");
        }
    }
}
