//! Tests that a new *back end*, the code that runs commands on one kind of device, can be added to
//! the *core*, which holds OpenCL's objects, through public names alone.
//!
//! A *job* is a command as a device gets it. A `Domain` is a number that is unique to one device. A
//! *migration* is a copy that the core makes to bring a buffer up to date in a device's memory.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};

use opencl_sys as cl;
use sluice_abi::compile::Target;
use sluice_abi::program::Executable;
use sluice_core::{Context, DeviceSource, Error, HostAddress, Mem, Platform, Queue};
use sluice_device::{self as device, Allocation, Command, Info, Job, Kind, Limits, Memory, Module};
use sluice_sched::{Domain, Event};
use sluice_settings::Settings;

/// A device that copies bytes on the thread that submits them, and can do nothing else.
struct Toy {
    info: Info,
    memory: Memory,
    copies: AtomicU32,
}

impl Toy {
    fn leak(kind: Kind, memory: Memory, limits: Limits) -> &'static Self {
        let info = Info {
            kind,
            limits,
            name: "toy".into(),
            max_allocation_bytes: 1 << 20,
            ..Info::default()
        };
        Box::leak(Box::new(Self { info, memory, copies: AtomicU32::new(0) }))
    }
}

fn unsupported<T>() -> Result<T, device::Error> {
    Err(device::Error::OutOfResources("a toy only copies".into()))
}

/// The alignment that an allocation must have.
#[derive(Clone)]
#[repr(align(128))]
struct Block(#[expect(dead_code, reason = "it is used by address")] [u8; 128]);

struct Leaked(u64);

impl Allocation for Leaked {
    fn address(&self) -> u64 {
        self.0
    }
}

impl device::Device for Toy {
    fn info(&self) -> &Info {
        &self.info
    }

    fn target(&self) -> Target {
        Target::Gpu { capability: 90 }
    }

    fn memory(&self) -> Memory {
        self.memory
    }

    /// A toy has no ordered streams, so it gets a job only when that job's predecessors have ended.
    fn domain(&self) -> Option<Domain> {
        None
    }

    fn allocate(&self, size: usize) -> Result<Arc<dyn Allocation>, device::Error> {
        let blocks = vec![Block([0; 128]); size.div_ceil(128)].leak();
        Ok(Arc::new(Leaked(blocks.as_mut_ptr() as u64)))
    }

    fn allocate_svm(&self, _: usize, _: &[Memory]) -> Result<Arc<dyn Allocation>, device::Error> {
        unsupported()
    }

    unsafe fn load(&self, _: &Executable) -> Result<Arc<dyn Module>, device::Error> {
        unsupported()
    }

    unsafe fn submit(&self, job: Job) {
        let result = match &job.command {
            Command::Transfer(copy) if copy.extent[1..] == [1, 1] => {
                let (from, to) = (copy.source.address as *const u8, copy.target.address as *mut u8);
                // SAFETY: the caller vouches for both rows, and a toy's memory is on the heap.
                unsafe { from.copy_to_nonoverlapping(to, copy.extent[0] as usize) };
                self.copies.fetch_add(1, Relaxed);
                Ok(())
            }
            _ => unsupported(),
        };
        job.finish(result);
    }

    /// Offers the device a thread that waits for an event. A toy has no work left for it.
    fn help(&self, _: &Event) {}
}

static ACCELERATOR: LazyLock<&Toy> = LazyLock::new(|| {
    let limits = Limits { pipe_packet_bytes: 4, ..Limits::default() };
    Toy::leak(Kind::Accelerator, Memory::Device(Domain::unique()), limits)
});

static PLATFORM: LazyLock<Platform> = LazyLock::new(|| {
    let toys = DeviceSource::new(Kind::Accelerator, || vec![*ACCELERATOR]);
    let host = Toy::leak(Kind::Cpu, Memory::Host, Limits::default());
    Platform::new(&Settings::default(), vec![toys], move || host)
});

/// A queue on the device of this type, in a context of its own.
fn queue_on(device_type: u64) -> Arc<Queue> {
    let device = PLATFORM.devices(device_type).unwrap()[0].clone();
    let context = Context::new(&PLATFORM, std::slice::from_ref(&device), Vec::new(), None).unwrap();
    Queue::with_flags(context, device, 0).unwrap()
}

#[test]
fn it_answers_requests_for_its_type() {
    let all = PLATFORM.devices(cl::CL_DEVICE_TYPE_ALL).unwrap();
    let types = Vec::from_iter(all.iter().map(|device| PLATFORM.type_of(device)));
    assert_eq!(types, [cl::CL_DEVICE_TYPE_ACCELERATOR, cl::CL_DEVICE_TYPE_CPU]);
    assert!(PLATFORM.devices(cl::CL_DEVICE_TYPE_DEFAULT) == Ok(vec![all[0]]));
    assert!(PLATFORM.devices(cl::CL_DEVICE_TYPE_GPU) == Err(Error::DeviceNotFound));
}

/// Keeps the lines that are logged.
struct Lines(Mutex<Vec<String>>);

impl log::Log for Lines {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        self.0.lock().unwrap().push(record.args().to_string());
    }

    fn flush(&self) {}
}

#[test]
fn a_buffer_moves_to_its_memory_and_the_log_says_so() {
    static LINES: Lines = Lines(Mutex::new(Vec::new()));
    log::set_logger(&LINES).unwrap();
    log::set_max_level(log::LevelFilter::Debug);

    let queue = queue_on(cl::CL_DEVICE_TYPE_ACCELERATOR);
    let (source, mut target) = ([7_u8; 16], [0_u8; 16]);
    // SAFETY: both arrays have the 16 bytes that are used, and outlive the wait below.
    let [from, to] = [source.as_ptr() as u64, target.as_mut_ptr() as u64]
        .map(|address| unsafe { HostAddress::new(address).unwrap().bytes(16) });
    let flags = cl::CL_MEM_COPY_HOST_PTR;
    let buffer = Mem::buffer(queue.context().clone(), Vec::new(), flags, 16, Some(from)).unwrap();
    let read = queue.after(&[], true).unwrap().read(buffer, 0, to).unwrap();
    queue.wait(&read).unwrap();
    assert_eq!(target, source);
    assert_eq!(ACCELERATOR.copies.load(Relaxed), 2, "one migration, and the read");
    assert_eq!(*LINES.0.lock().unwrap(), ["moving 16 bytes from the host to device 0 (`toy`)"]);
}

#[test]
fn calls_are_checked_against_what_each_device_states() {
    let (toy, host) = (queue_on(cl::CL_DEVICE_TYPE_ACCELERATOR), queue_on(cl::CL_DEVICE_TYPE_CPU));
    let pipe = |queue: &Queue| Mem::pipe(queue.context().clone(), Vec::new(), 0, 8, 1).err();
    assert_eq!([pipe(&toy), pipe(&host)], [Some(Error::InvalidPipeSize), None]);

    // To be a CPU gives a device no capability.
    let native = host.after(&[], false).unwrap().call(&[], |_| ());
    assert_eq!(native.err(), Some(Error::InvalidOperation));
    assert!(host.device().partition_schemes().is_empty());
    assert!(!host.context().has_fine_grained_svm());
}
