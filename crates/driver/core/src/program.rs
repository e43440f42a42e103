//! Program objects: `clBuildProgram`, `clCompileProgram` and `clLinkProgram`, and the state of the
//! build on each device. A [`Builder`] runs the compiler or finds its result in the disk cache. The
//! device then loads the executable, and the loaded program is a *module*. A device's *target* is
//! the instruction set that its code is compiled for.
//!
//! Invariant: a program is not rebuilt while it has kernels, nor by two calls at once.
//!
//! Both conditions are checked under the lock of the program's state (`ForkSafe`, a lock that stays
//! usable in a forked child), which is not held while the compiler runs. So queries never wait for
//! a build.

use std::collections::HashSet;
use std::ffi::OsString;
use std::ops::DerefMut;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread;

use opencl_sys::{CL_BUILD_ERROR, CL_BUILD_IN_PROGRESS, CL_BUILD_NONE, CL_BUILD_SUCCESS};
use sluice_abi::compile::Target;
use sluice_device::ReportedRefusals;
use sluice_device::catch_panic;
use sluice_os::{ForkSafe, Process, spawn_scoped};
use sluice_program_cache::{Binary, Builder, Built, Kind, OptionError, Product};

use crate::code::Code;
use crate::index::{DeviceIndex, PerDevice};
use crate::{Context, Device, Error, Header, Result, require};

/// A `cl_program`.
#[repr(C)]
pub struct Program {
    /// Its handle.
    pub header: Header,
    devices: Vec<Arc<Device>>,
    /// `None` if it was made from binaries, or by linking.
    source: Option<Vec<u8>>,
    state: ForkSafe<State>,
    pub(crate) reported_refusals: ReportedRefusals,
    context: Arc<Context>,
}

struct State {
    builds: PerDevice<Build>,
    /// How many kernels exist. While there is one, the program cannot be rebuilt.
    kernels: usize,
    /// The process whose threads are making the builds that are in progress.
    process: Process,
}

/// What became of the last attempt to build a program for one device.
#[derive(Clone, Default)]
pub struct Build {
    /// How it went.
    pub status: BuildStatus,
    /// As the application gave them.
    pub options: Vec<u8>,
    /// Errors and warnings.
    pub log: String,
    /// What it made, or what the program was made from.
    pub binary: Option<Arc<Binary>>,
    module: Loaded,
}

/// A `cl_build_status`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(i32)]
pub enum BuildStatus {
    /// No build was tried.
    #[default]
    None = CL_BUILD_NONE,
    /// Another thread is building it.
    InProgress = CL_BUILD_IN_PROGRESS,
    /// It failed, and the log says why.
    Failed = CL_BUILD_ERROR,
    /// It succeeded.
    Succeeded = CL_BUILD_SUCCESS,
}

impl Build {
    /// The total size of its program-scope variables.
    pub fn variable_bytes(&self) -> u64 {
        self.module.as_ref().map_or(0, |module| module.program().variable_bytes)
    }
}

/// The errors of one of the calls that build.
struct Errors {
    bad_options: Error,
    failure: Error,
}

const BUILD: Errors =
    Errors { bad_options: Error::InvalidBuildOptions, failure: Error::BuildProgramFailure };
const COMPILE: Errors =
    Errors { bad_options: Error::InvalidCompilerOptions, failure: Error::CompileProgramFailure };
const LINK: Errors =
    Errors { bad_options: Error::InvalidLinkerOptions, failure: Error::LinkProgramFailure };

/// A program's module on one device, if it has an executable there.
type Loaded = Option<Code>;
/// What the builder answered for one device.
type Attempt = std::result::Result<Built, OptionError>;
/// A build's log, and what it made.
type Outcome = (String, Result<(Arc<Binary>, Loaded)>);

impl Program {
    /// A program for all the context's devices.
    pub fn from_source(context: Arc<Context>, source: Vec<u8>) -> Arc<Self> {
        Self::new(context.devices().to_vec(), Some(source), context)
    }

    /// Reads a binary that the application stored.
    pub fn decode(bytes: &[u8]) -> Result<Arc<Binary>> {
        require(!bytes.is_empty(), Error::InvalidValue)?;
        Binary::decode(bytes).map(Arc::new).map_err(|_| Error::InvalidBinary)
    }

    /// A program with one binary for each of `devices`.
    pub fn from_binaries(
        context: Arc<Context>,
        devices: &[Arc<Device>],
        binaries: Vec<Result<Arc<Binary>>>,
    ) -> Result<Arc<Self>> {
        // There is at least one device.
        require(!devices.is_empty(), Error::InvalidValue)?;
        let program = Self::new(chosen(devices, context.devices())?, None, context);
        for (device, binary) in devices.iter().zip(binaries) {
            program.state().builds[program.context.index_of(device)?].binary = Some(binary?);
        }
        Ok(program)
    }

    fn new(devices: Vec<Arc<Device>>, source: Option<Vec<u8>>, context: Arc<Context>) -> Arc<Self> {
        // A program shows that the context will be used, so its devices start in the background.
        context.warm_up();
        let state = State {
            builds: context.devices().iter().map(|_| Build::default()).collect(),
            kernels: 0,
            process: Process::current(),
        };
        Arc::new(Self {
            header: Header::default(),
            devices,
            source,
            state: ForkSafe::new(state),
            reported_refusals: ReportedRefusals::default(),
            context,
        })
    }

    /// A build that was in progress at a fork ends only in the parent, so the child forgets it.
    fn state(&self) -> impl DerefMut<Target = State> {
        let mut state = self.state.write();
        let process = Process::current();
        if state.process != process {
            state.process = process;
            for build in state.builds.iter_mut().filter(|it| it.status == BuildStatus::InProgress) {
                build.status = BuildStatus::None;
            }
        }
        state
    }

    /// Its context.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// The devices that it can be built for.
    pub fn devices(&self) -> &[Arc<Device>] {
        &self.devices
    }

    /// Its source, if it was made from that.
    pub fn source(&self) -> Option<&[u8]> {
        self.source.as_deref()
    }

    /// The state of its build on one of the context's devices.
    pub fn build_for(&self, device: &Device) -> Result<Build> {
        self.context.index_of(device)?;
        Ok(self.nearest_build(&self.state(), device).cloned().unwrap_or_default())
    }

    /// A sub-device with no build of its own uses its parent's.
    fn nearest_build<'a>(&self, state: &'a State, device: &Device) -> Option<&'a Build> {
        let lineage =
            std::iter::successors(Some(device), |it| Some(&*it.partition.as_ref()?.parent));
        let mut builds =
            lineage.filter_map(|it| Some(&state.builds[self.context.index_of(it).ok()?]));
        builds.find(|build| build.status != BuildStatus::None || build.binary.is_some())
    }

    /// What the application can store for each of its devices: nothing where it has no binary.
    pub fn binaries(&self) -> Vec<Vec<u8>> {
        let encode = |device: &Arc<Device>| Some(self.build_for(device).ok()?.binary?.encode());
        self.devices.iter().map(|device| encode(device).unwrap_or_default()).collect()
    }

    /// The names of its kernels, in source order. The blocks given to `enqueue_kernel` are compiled
    /// as kernels too, and are left out.
    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let state = self.state();
        let module = state.builds.iter().find_map(|build| build.module.as_ref());
        let kernels = &module.ok_or(Error::InvalidProgramExecutable)?.program().kernels;
        Ok(kernels.iter().filter(|it| !it.is_block).map(|it| it.name.clone()).collect())
    }

    /// Makes executables for `devices`, or for all its devices if there are none.
    pub fn build(&self, devices: &[Arc<Device>], options: &[u8]) -> Result<()> {
        let devices = chosen(devices, &self.devices)?;
        let Some(source) = &self.source else {
            let binaries = devices.iter().map(|device| self.build_for(device).ok()?.binary);
            let binaries: Vec<_> = binaries.collect::<Option<_>>().ok_or(Error::InvalidBinary)?;
            return self.run(&devices, options, BUILD, |builder, index| {
                builder.build_binary(&binaries[index], options, &devices[index].backend.target())
            });
        };
        self.run(&devices, options, BUILD, |builder, index| {
            builder.build(source, options, &devices[index].backend.target())
        })
    }

    /// Makes objects. `#include` finds the source of each of `headers` by the name beside it.
    pub fn compile(
        &self,
        devices: &[Arc<Device>],
        options: &[u8],
        headers: &[(OsString, Arc<Self>)],
    ) -> Result<()> {
        let devices = chosen(devices, &self.devices)?;
        let source = self.source().ok_or(Error::InvalidOperation)?;
        let headers = headers.iter().map(|(name, header)| Some((name.clone(), header.source()?)));
        let headers: Vec<_> = headers.collect::<Option<_>>().ok_or(Error::InvalidOperation)?;
        self.run(&devices, options, COMPILE, |builder, index| {
            builder.compile(source, &headers, options, Some(&devices[index].backend.target()))
        })
    }

    /// Links objects and libraries. A link that begins yields a program, which holds its log, and
    /// the link's own result.
    pub fn link(
        context: Arc<Context>,
        devices: &[Arc<Device>],
        options: &[u8],
        inputs: &[Arc<Self>],
    ) -> Result<(Arc<Self>, Result<()>)> {
        // There is at least one input, and all are of this context.
        require(!inputs.is_empty(), Error::InvalidValue)?;
        let is_own = |input: &Arc<Self>| Arc::ptr_eq(&input.context, &context);
        require(inputs.iter().all(is_own), Error::InvalidProgram)?;
        let program = Self::new(chosen(devices, context.devices())?, None, context);

        // For each device, either all the inputs can be linked, or none can and it is left out.
        let (mut devices, mut pieces) = (Vec::new(), Vec::new());
        for device in &program.devices {
            let linkable: Vec<_> = inputs.iter().filter_map(|it| it.linkable(device)).collect();
            if !linkable.is_empty() {
                require(linkable.len() == inputs.len(), Error::InvalidOperation)?;
                devices.push(device.clone());
                pieces.push(linkable);
            }
        }
        // Some device has something to link.
        require(!devices.is_empty(), Error::InvalidOperation)?;
        let result = program.run(&devices, options, LINK, |builder, index| {
            let pieces: Vec<_> = pieces[index].iter().map(Arc::as_ref).collect();
            builder.link(&pieces, options, &devices[index].backend.target())
        });
        require(result != Err(LINK.bad_options), LINK.bad_options)?;
        Ok((program, result))
    }

    fn linkable(&self, device: &Device) -> Option<Arc<Binary>> {
        let build = self.build_for(device).ok()?;
        let is_idle = build.status != BuildStatus::InProgress;
        build.binary.filter(|binary| is_idle && binary.kind() != Kind::Executable)
    }

    /// Makes an attempt for each of `devices`, given its index there, and records the outcomes.
    /// Different targets are built at the same time.
    fn run(
        &self,
        devices: &[Arc<Device>],
        options: &[u8],
        errors: Errors,
        attempt: impl Fn(&Builder, usize) -> Attempt + Sync,
    ) -> Result<()> {
        let slots = devices.iter().map(|device| self.context.index_of(device));
        let slots: Vec<_> = slots.collect::<Result<_>>()?;
        self.begin(&slots, options)?;
        let run_one = |index: usize| {
            let builder = &self.context.platform.builder;
            let outcome = outcome_of(builder, || attempt(builder, index), &devices[index], &errors);
            self.record(slots[index], outcome)
        };
        // Devices with one target take turns, so that all but the first find the result cached.
        let run_all = |target: &Target| {
            let alike = (0..devices.len()).filter(|&at| devices[at].backend.target() == *target);
            alike.map(run_one).fold(Ok(()), Result::and)
        };
        let first = devices[0].backend.target();
        let mut others: HashSet<_> = devices.iter().map(|it| it.backend.target()).collect();
        others.remove(&first);
        thread::scope(|scope| {
            let start =
                |target| (target, spawn_scoped(scope, "sluice-build", move || run_all(target)));
            let started: Vec<_> = others.iter().map(start).collect();
            started.into_iter().fold(run_all(&first), |result, (target, thread)| {
                result.and(match thread {
                    Ok(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
                    Err(_) => run_all(target),
                })
            })
        })
    }

    /// Stores an outcome as the build of the device at `slot`.
    fn record(&self, slot: DeviceIndex, (log, outcome): Outcome) -> Result<()> {
        let build = &mut self.state().builds[slot];
        debug_assert_eq!(build.status, BuildStatus::InProgress);
        (build.log, build.status) = (log, BuildStatus::Failed);
        let (binary, module) = outcome?;
        (build.binary, build.module) = (Some(binary), module);
        build.status = BuildStatus::Succeeded;
        Ok(())
    }

    /// Marks the builds in `slots` as in progress.
    fn begin(&self, slots: &[DeviceIndex], options: &[u8]) -> Result<()> {
        let mut state = self.state();
        // The program has no kernels, and no other call is building it for these devices.
        let is_busy =
            slots.iter().any(|&slot| state.builds[slot].status == BuildStatus::InProgress);
        require(state.kernels == 0 && !is_busy, Error::InvalidOperation)?;
        for &slot in slots {
            let build = &mut state.builds[slot];
            // With no source, the binary is all that a later attempt could start from.
            let binary = build.binary.take().filter(|_| self.source.is_none());
            let (status, options) = (BuildStatus::InProgress, options.to_vec());
            *build = Build { status, options, binary, ..Build::default() };
        }
        Ok(())
    }

    /// For a new kernel: a hold on the program, and its module on each of the context's devices.
    pub(crate) fn attach(self: &Arc<Self>) -> Result<(Attachment, Vec<Loaded>)> {
        let mut state = self.state();
        let module_for = |device: &Arc<Device>| self.nearest_build(&state, device)?.module.clone();
        let modules: Vec<_> = self.context.devices().iter().map(module_for).collect();
        // The program has an executable for some device.
        require(modules.iter().any(Option::is_some), Error::InvalidProgramExecutable)?;
        state.kernels += 1;
        Ok((Attachment(self.clone()), modules))
    }
}

/// Those of `all` that are `wanted`, each once. An empty list wants them all.
fn chosen(wanted: &[Arc<Device>], all: &[Arc<Device>]) -> Result<Vec<Arc<Device>>> {
    let mut devices = Vec::new();
    for device in if wanted.is_empty() { all } else { wanted } {
        require(all.contains(device), Error::InvalidDevice)?;
        if !devices.contains(device) {
            devices.push(device.clone());
        }
    }
    Ok(devices)
}

/// Makes an attempt, and loads what it made. A panic is one more way to fail: were it to unwind,
/// the build would stay in progress for ever, and its callback would never run.
fn outcome_of(
    builder: &'static Builder,
    attempt: impl FnOnce() -> Attempt,
    device: &Device,
    errors: &Errors,
) -> Outcome {
    let outcome = || match attempt() {
        Ok(Built { mut log, product }) => {
            let loaded = product.and_then(|product| load(builder, device, product, &mut log));
            (log, loaded.ok_or(errors.failure))
        }
        Err(error) => (format!("error: {error}\n"), Err(errors.bad_options)),
    };
    catch_panic(outcome).unwrap_or_else(|error| (format!("error: {error}\n"), Err(errors.failure)))
}

/// Loads a product if it is an executable. A failure goes in the log.
fn load(
    builder: &'static Builder,
    device: &Device,
    product: Product,
    log: &mut String,
) -> Option<(Arc<Binary>, Loaded)> {
    let binary = Arc::new(product.binary);
    // SAFETY: the builder was given this device's target.
    let module = product
        .executable
        .map(|executable| unsafe { Code::new(builder, device.backend, &binary, executable, log) });
    match module.transpose() {
        Ok(module) => Some((binary, module)),
        Err(error) => {
            *log += &format!("error: {error}\n");
            None
        }
    }
}

/// A kernel's reference to its program, which bars a rebuild.
pub(crate) struct Attachment(Arc<Program>);

impl Attachment {
    pub fn get(&self) -> &Arc<Program> {
        &self.0
    }
}

impl Clone for Attachment {
    fn clone(&self) -> Self {
        self.0.state().kernels += 1;
        Self(self.0.clone())
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.0.state().kernels -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::machine::Rig;

    #[test]
    fn a_build_that_panics_has_failed_and_can_be_tried_again() {
        // These are simulated devices: a CPU and one GPU.
        let rig = Rig::new(1, 0);
        let (context, _) = rig.open(&[rig.cpu, rig.gpus[0]], 0);
        let program = Program::from_source(context.clone(), Vec::new());
        for _ in 0..2 {
            let result = program.run(context.devices(), b"", BUILD, |_, _| panic!("on purpose"));
            assert_eq!(result, Err(Error::BuildProgramFailure));
            for device in context.devices() {
                let build = program.build_for(device).unwrap();
                assert_eq!(build.status, BuildStatus::Failed);
                assert!(build.log.contains("on purpose"), "{}", build.log);
            }
        }
    }
}
