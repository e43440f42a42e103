//! The record that `sluice check` keeps of what the checked program has made: memory objects, SVM
//! allocations, mappings, programs and kernels.
//!
//! From it comes the [`Effects`] of each command: which bytes it uses, for the detection of races,
//! and which host memory must be *watched* for accesses until it is complete. A *storage* is the
//! address space of a buffer with its sub-buffers, of an image, or of the host.
//!
//! A change in watched memory is found partly by hashing it. `watch::expect_change` says that a
//! command may rightly change some bytes, so that their hash is not compared.

use std::collections::BTreeMap;
use std::sync::Arc;

use opencl_sys as cl;
use sluice_record::trace::CommandKind;

use super::kernels::{Kernel, Launch};
use super::memory::{HOST, Memory, Storage};
use super::programs::{BuildInput, ProgramObject};
use super::races::MemoryUse;
use crate::Map;
use crate::command::{Bytes, Command, NdRange, Work};
use crate::driver::{self, ask, next};
use crate::handles::{Handle, Handles, Reference};
use crate::observer::{Change, Object, ObjectType};
use crate::region::Region;
use crate::watch::{self, Role};

/// Bytes that the program may use through a pointer, until it unmaps them.
struct Mapping {
    host: Region,
    /// The write that unmapping makes, unless it was mapped only for reading.
    memory_use: Option<MemoryUse>,
}

#[derive(Default)]
pub struct Objects {
    last_storage: Storage,
    memories: Handles<Memory>,
    /// The size of each SVM allocation, by its start.
    svm: BTreeMap<u64, u64>,
    /// The same for the memory of every buffer that has been made with `CL_MEM_USE_HOST_PTR`.
    host_pointers: BTreeMap<u64, u64>,
    /// By the pointer that the program was given.
    mappings: Map<u64, Vec<Mapping>>,
    programs: Handles<ProgramObject>,
    kernels: Handles<Kernel>,
}

/// What the driver says of a new object. The driver is asked with no lock held.
pub enum ObjectInfo {
    Memory { parent: Handle, offset: u64, size: u64, flags: u64, host: u64, is_image: bool },
    Kernel { program: Handle, name: String },
    None,
}

impl ObjectInfo {
    /// # Safety
    /// `handle` must be valid, and of the type that `object` says.
    pub unsafe fn of(handle: Handle, object: Object<'_>) -> Self {
        // SAFETY: the caller vouches for it.
        let number =
            |name| unsafe { ask::<u64>(next().clGetMemObjectInfo, handle, name) }.unwrap_or(0);
        match object {
            Object::Memory => Self::Memory {
                parent: number(cl::CL_MEM_ASSOCIATED_MEMOBJECT) as Handle,
                offset: number(cl::CL_MEM_OFFSET),
                size: number(cl::CL_MEM_SIZE),
                flags: number(cl::CL_MEM_FLAGS),
                host: number(cl::CL_MEM_HOST_PTR),
                is_image: number(cl::CL_MEM_TYPE) != cl::CL_MEM_OBJECT_BUFFER.into(),
            },
            Object::Kernel => Self::Kernel {
                // SAFETY: the caller vouches for it.
                program: unsafe { ask(next().clGetKernelInfo, handle, cl::CL_KERNEL_PROGRAM) }
                    .unwrap_or(0),
                // SAFETY: the caller vouches for it.
                name: unsafe { driver::kernel_name(handle) },
            },
            _ => Self::None,
        }
    }
}

/// What a command does to memory.
#[derive(Default)]
pub struct Effects {
    /// The name of its kernel, if it is a launch.
    pub kernel: Option<Arc<str>>,
    pub uses: Vec<MemoryUse>,
    /// The host memory to watch, each with whether the command reads it (`Source`) or fills it
    /// (`Target`), and whether kernels may write it.
    pub host: Vec<(Region, Role, bool)>,
}

impl Objects {
    pub fn create(&mut self, handle: Handle, object: Object<'_>, info: ObjectInfo) {
        match (object, info) {
            (_, ObjectInfo::Memory { parent, offset, size, flags, host, is_image }) => {
                self.last_storage += 1;
                let parent = self.memories.get(parent).filter(|_| !is_image);
                let storage = parent.map_or(self.last_storage, |parent| parent.storage);
                // The window is the part of its storage that a memory object covers.
                let window = Region::linear(offset, if is_image { u64::MAX } else { size });
                let is_write_only = flags & cl::CL_MEM_WRITE_ONLY != 0;
                self.memories.insert(handle, Memory { storage, window, is_write_only });
                if host != 0 {
                    let longest = self.host_pointers.entry(host).or_default();
                    *longest = size.max(*longest);
                }
            }
            (_, ObjectInfo::Kernel { program, name }) => {
                let code = self.programs.get(program).map(ProgramObject::code).unwrap_or_default();
                self.kernels.insert(handle, Kernel::new(name, code));
            }
            (Object::ClonedKernel { original }, _) => {
                if let Some(kernel) = self.kernels.get(original).cloned() {
                    self.kernels.insert(handle, kernel);
                }
            }
            (Object::Svm { bytes }, _) => drop(self.svm.insert(handle as u64, bytes)),
            (Object::Source(pieces), _) => {
                self.programs.insert(handle, ProgramObject::source(pieces.concat()))
            }
            (Object::Binary(bytes), _) => {
                self.programs.insert(handle, ProgramObject::built(BuildInput::binary(bytes)))
            }
            (Object::Linked { inputs }, _) => {
                let code =
                    |&input| self.programs.get(input).map(ProgramObject::code).unwrap_or_default();
                self.programs.insert(
                    handle,
                    ProgramObject::built(BuildInput::linked(inputs.iter().map(code).collect())),
                );
            }
            _ => {}
        }
    }

    /// Follows the program's retaining or releasing of an object, which is forgotten at count 0.
    pub fn count(&mut self, object_type: ObjectType, handle: Handle, reference: Reference) {
        match object_type {
            ObjectType::Memory => self.memories.count(handle, reference),
            ObjectType::Program => self.programs.count(handle, reference),
            ObjectType::Kernel => self.kernels.count(handle, reference),
            ObjectType::Event => {}
        }
    }

    pub fn change(&mut self, handle: Handle, change: Change<'_>) {
        match change {
            Change::Built { options, headers } => {
                let text = |(name, header): &(_, _)| {
                    Some((Clone::clone(name), self.programs.get(*header)?.text()?))
                };
                let headers = headers.iter().filter_map(text).collect();
                if let Some(program) = self.programs.get_mut(handle) {
                    program.build(options, headers);
                }
            }
            Change::Argument { index, bytes } => {
                // The argument's type is not known, so a word that equals a memory object's handle,
                // or points into SVM, is taken to refer to that memory.
                let word = bytes.try_into().map(u64::from_ne_bytes).ok();
                let memory = word
                    .and_then(|word| self.memory(word as Handle).or_else(|| self.svm_from(word)));
                if let Some(kernel) = self.kernels.get_mut(handle) {
                    kernel.set_argument(index as usize, bytes, memory);
                }
            }
            Change::Exported(_) => {}
            Change::SvmFreed => drop(self.svm.remove(&(handle as u64))),
        }
    }

    pub fn memory(&self, handle: Handle) -> Option<Memory> {
        self.memories.get(handle).copied()
    }

    /// The SVM from `pointer` to the end of its allocation, if it is in one.
    fn svm_from(&self, pointer: u64) -> Option<Memory> {
        let (start, size) = self.svm.range(..=pointer).next_back()?;
        let window = Region::linear(pointer, (start + size).checked_sub(pointer)?);
        Some(Memory { storage: HOST, window, is_write_only: false })
    }

    fn memory_use(&self, bytes: Bytes, writes: bool) -> Option<MemoryUse> {
        let (storage, region) = match bytes {
            Bytes::Host(region) => (HOST, region),
            Bytes::Buffer(handle, region) | Bytes::Image(handle, region) => {
                let Memory { storage, window, .. } = self.memory(handle)?;
                (storage, region.shifted(window.start))
            }
        };
        Some(MemoryUse::Exact { storage, region, writes })
    }

    /// Whether kernels can write some of this host memory.
    fn kernels_may_write(&self, region: &Region) -> bool {
        let end = region.bounds().end;
        let reaches = |(start, size): (&u64, &u64)| start + size > region.start;
        self.svm.range(..end).next_back().is_some_and(reaches)
            || self.host_pointers.range(..end).any(reaches)
    }

    pub fn effects(&mut self, command: &Command<'_>) -> Effects {
        let mut effects = Effects::default();
        match command.work {
            Work::Nothing => {}
            Work::Transfer { from, to } => {
                if let Some(from) = from {
                    self.add_transfer_side(command, from, Role::Source, &mut effects);
                }
                self.add_transfer_side(command, to, Role::Target, &mut effects);
            }
            Work::Map { bytes, flags, pointer } => {
                effects.uses.extend(self.memory_use(bytes, flags != cl::CL_MAP_READ));
                let host = Region::linear(pointer.get(), bytes.region().width);
                // Bytes that an earlier map gave are the program's to use.
                let is_given = |mapping: &Mapping| mapping.host.first_shared(&host).is_some();
                if !command.is_blocking && !self.mappings.values().flatten().any(is_given) {
                    effects.host.push((host, Role::Target, true));
                }
            }
            Work::Unmap { pointer } => {
                if let Some(Mapping { host, memory_use }) = self.unmap(pointer) {
                    watch::expect_change(&host);
                    effects.uses.extend(memory_use);
                }
            }
            Work::HostFunction { buffers, .. } => {
                let memories = buffers.iter().filter_map(|&buffer| self.memory(buffer));
                let memory_use =
                    |it: Memory| MemoryUse::Unknown { storage: it.storage, region: it.window };
                effects.uses.extend(memories.map(memory_use));
            }
            Work::Launch { kernel, range } => self.add_launch(kernel, range, &mut effects),
        }
        effects
    }

    /// Adds the effects of a transfer on the bytes that it reads (its source) or writes (its
    /// target).
    fn add_transfer_side(
        &self,
        command: &Command<'_>,
        bytes: Bytes,
        role: Role,
        effects: &mut Effects,
    ) {
        effects.uses.extend(self.memory_use(bytes, role == Role::Target));
        let Bytes::Host(region) = bytes else { return };
        if role == Role::Target {
            watch::expect_change(&region);
        }
        if !command.is_blocking && command.kind != CommandKind::Fill && region.bytes() > 0 {
            effects.host.push((region, role, self.kernels_may_write(&region)));
        }
    }

    fn add_launch(&self, kernel: Handle, range: NdRange, effects: &mut Effects) {
        let Some(kernel) = self.kernels.get(kernel) else { return };
        let launch = Arc::new(Launch::new(kernel.clone(), range));
        effects.kernel = Some(kernel.name.clone());
        effects.uses.extend(kernel.memories().map(|(argument, Memory { storage, .. })| {
            MemoryUse::Kernel { storage, launch: launch.clone(), argument }
        }));
    }

    /// Notes a map that the driver has accepted.
    pub fn map(&mut self, bytes: Bytes, flags: u64, pointer: u64) {
        let host = Region::linear(pointer, bytes.region().width);
        let memory_use = self.memory_use(bytes, true).filter(|_| flags != cl::CL_MAP_READ);
        self.mappings.entry(pointer).or_default().push(Mapping { host, memory_use });
    }

    fn unmap(&mut self, pointer: u64) -> Option<Mapping> {
        let mut same = self.mappings.remove(&pointer)?;
        let mapping = same.pop();
        if !same.is_empty() {
            self.mappings.insert(pointer, same);
        }
        mapping
    }
}
