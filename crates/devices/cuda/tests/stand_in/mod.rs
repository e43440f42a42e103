//! Drives the GPU device over the stand-in driver: an imitation of `libcuda.so.1`, which is built
//! from the C files in `driver`.
//!
//! It runs no device code: each kernel only waits on an integer, its *gate*. A *job* is a command
//! as a device is given it.

#![allow(dead_code, reason = "each test program uses a part")]

use std::mem::offset_of;
use std::process::Command as Process;
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use sluice_abi::gpu::GpuLaunch;
use sluice_abi::launch::{Launch, Range};
use sluice_abi::program::{Executable, Kernel, Program};
use sluice_device::*;
use sluice_sched::{Completion, Event, Failure, Placement, Queue, Work};

/// Loaded under the real driver's name, which is then never searched for.
static DRIVER: LazyLock<libloading::Library> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("libcuda.so.1");
    let sources = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stand_in/driver");
    let files = std::fs::read_dir(sources).unwrap().map(|file| file.unwrap().path());
    let built = Process::new("cc")
        .args(["-shared", "-fPIC", "-pthread", "-Wl,-soname,libcuda.so.1", "-o"])
        .arg(&library)
        .args(files.filter(|file| file.extension().is_some_and(|end| end == "c")))
        .status();
    assert!(built.unwrap().success());
    // SAFETY: the library has no initialisers.
    unsafe { libloading::Library::new(&library) }.unwrap()
});

/// The stand-in's first GPU.
pub static GPU: LazyLock<&dyn Device> = LazyLock::new(|| {
    // A kernel's first parameter may name a counter for it to write as it starts. The stand-in must
    // be told where in the parameter that is.
    variable("signal_offset").store(offset_of!(GpuLaunch, signal_address), Ordering::SeqCst);
    let gpu = sluice_cuda::survey().unwrap().usable[0];
    // The leaked guard keeps the GPU started for good.
    std::mem::forget(gpu.open());
    gpu
});

fn variable(name: &str) -> &'static AtomicUsize {
    // SAFETY: that is the type of each, and the library is never unloaded.
    *unsafe { DRIVER.get::<&AtomicUsize>(name) }.unwrap()
}

/// One of the counts that the driver keeps for tests.
pub fn count(name: &str) -> usize {
    variable(name).load(Ordering::SeqCst)
}

#[derive(Default)]
pub struct Messages(pub Mutex<Vec<String>>);

impl Reporter for Messages {
    fn report(&self, message: &str) {
        self.0.lock().unwrap().push(message.into());
    }
}

/// Gives a command to the GPU when the scheduler starts it.
struct Submit(Command, Arc<Messages>);

impl Work for Submit {
    fn start(self, completion: Completion) {
        let job = Job { command: self.0, uses: Default::default(), reporter: self.1, completion };
        // SAFETY: each test waits for its commands before it drops their memory.
        unsafe { GPU.submit(job) };
    }
}

/// An in-order queue.
#[derive(Default)]
pub struct TestQueue {
    queue: Queue,
    pub messages: Arc<Messages>,
    pub profiled: bool,
    /// Whether to treat each event as one that the application holds, whose end must be reported
    /// promptly.
    pub watched: bool,
}

impl TestQueue {
    pub fn push(&self, command: Command, after: &[Event]) -> Event {
        let (profiled, watched) = (self.profiled, self.watched);
        // The GPU's domain lets the scheduler submit a command once its predecessors are on a
        // stream, before they end.
        let placement =
            Placement { domain: GPU.domain(), profiled, watched, ..Placement::IN_ORDER };
        self.queue.push(Submit(command, self.messages.clone()), placement, after)
    }

    pub fn finish(&self) -> Result<(), Failure> {
        // `help` polls the GPU on this thread while it waits.
        self.queue.end().unwrap().wait(|event| GPU.help(event))
    }
}

pub fn load() -> Arc<dyn Module> {
    let kernels = vec![Kernel { name: "gated".into(), ..Kernel::default() }];
    let program = Program { kernels, ..Program::default() };
    // SAFETY: the stand-in runs no code.
    unsafe { GPU.load(&Executable { program, ..Executable::default() }) }.unwrap()
}

/// A kernel that runs while `gate` is 0, faults if it is negative, and otherwise adds 1 to it.
pub fn kernel(module: &Arc<dyn Module>, gate: &'static AtomicI32) -> Command {
    let range = Range { global_size: [1; 3], local_size: [1; 3], ..Range::default() };
    Command::Launch(KernelLaunch {
        module: module.clone(),
        kernel: 0,
        launch: Launch::new(range, 0),
        arguments: ArgumentBlock::from_slice(&[gate.as_ptr() as u64]),
        local_bytes: 0,
        textures: None,
        nested: None,
        printed: None,
        observed: None,
    })
}

pub fn host(bytes: &mut [u8]) -> Region {
    Region::linear(Memory::Host, bytes.as_mut_ptr() as u64)
}

pub fn device(allocation: &Arc<dyn Allocation>) -> Region {
    Region::linear(GPU.memory(), allocation.address())
}

pub fn copy(source: Region, target: Region, bytes: usize) -> Command {
    Command::Transfer(Transfer { source, target, extent: [bytes as u64, 1, 1] })
}
