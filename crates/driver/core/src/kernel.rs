//! Kernel objects and their arguments.
//!
//! Compiled code takes all its arguments as one block of bytes. `clSetKernelArg` writes plain
//! values straight into that block. For a memory object it only records a *binding*, since the
//! address depends on the device. Each launch copies the block and fills in those addresses: see
//! [`Kernel::bind`]. SVM is shared virtual memory, and a *module* is a program as loaded on one
//! device.

use std::sync::{Arc, Weak};

use sluice_abi::facts::KnownArgument;
use sluice_abi::image::{self, FILTER_LINEAR, ImageType};
use sluice_abi::launch::MEMORY_ALIGN;
use sluice_abi::program::{Argument, ArgumentKind, Filter, Kernel as Description};
use sluice_device::{ArgumentBlock, Textures};
use sluice_os::{SpinGuard, SpinLock};
use smallvec::{SmallVec, smallvec};

use crate::code::Code;
use crate::context::memory::image::Descriptor;
use crate::context::memory::{Access, Accesses, Mode};
use crate::index::{DeviceIndex, PerDevice};
use crate::program::Attachment;
use crate::{
    Device, Error, Header, HostAddress, Mem, MemKind, Program, Queue, Result, Sampler, require,
};

/// A `cl_kernel`.
#[repr(C)]
pub struct Kernel {
    /// Its handle.
    pub header: Header,
    /// `None` where the program is not built. At least one is present, and all have the same
    /// parameters.
    per_device: PerDevice<Option<DeviceKernel>>,
    arguments: SpinLock<Arguments>,
    /// A reference to its program, which also keeps that from being rebuilt.
    program: Attachment,
}

/// A kernel on one device: the program as loaded there, and the kernel's index in it.
#[derive(Clone)]
pub(crate) struct DeviceKernel {
    pub code: Code,
    pub index: usize,
}

impl DeviceKernel {
    pub fn description(&self) -> &Description {
        &self.code.program().kernels[self.index]
    }

    fn find(code: &Code, name: &[u8]) -> Option<Self> {
        // The blocks given to `enqueue_kernel` are compiled as kernels too, but the application
        // cannot name them.
        let is_it = |kernel: &Description| !kernel.is_block && kernel.name.as_bytes() == name;
        let index = code.program().kernels.iter().position(is_it)?;
        Some(Self { code: code.clone(), index })
    }

    fn has_parameters_of(&self, other: &Self) -> bool {
        let shape = |it: &Argument| (std::mem::discriminant(&it.kind), it.offset, it.size);
        let (own, others) = (&self.description().arguments, &other.description().arguments);
        own.iter().map(shape).eq(others.iter().map(shape))
    }
}

#[derive(Clone)]
struct Arguments {
    /// Holds the arguments that are the same for every launch.
    block: ArgumentBlock,
    bindings: Vec<Binding>,
    /// Shared virtual memory that it reaches other than through an argument.
    indirect: Vec<u64>,
}

/// The arguments of one launch.
pub(crate) struct Bound {
    pub arguments: ArgumentBlock,
    /// The size of the area for `local` arguments.
    pub local_bytes: u64,
    /// Whether any is shared virtual memory, or an object that uses the application's memory.
    pub uses_host_memory: bool,
    /// The format of each image among them.
    pub formats: Vec<KnownArgument>,
    /// Those of the images that the device's texture units are to filter.
    pub textures: Vec<Arc<dyn Textures>>,
}

/// What a launch must do for one argument.
#[derive(Clone)]
enum Binding {
    Unset,
    /// Nothing: the value is in the block already.
    InBlock,
    /// The specification forbids a kernel to keep its arguments alive.
    Buffer(Weak<Mem>),
    Image(Weak<Mem>, image::Access),
    /// A `local` pointer, to this many bytes.
    Local(u64),
    Svm(HostAddress),
}

impl Kernel {
    /// The kernel called `name`, with no argument set.
    pub fn new(program: &Arc<Program>, name: &[u8]) -> Result<Arc<Self>> {
        let (program, modules) = program.attach()?;
        let per_device: PerDevice<_> =
            modules.iter().map(|module| DeviceKernel::find(module.as_ref()?, name)).collect();
        let first = per_device.iter().flatten().next().ok_or(Error::InvalidKernelName)?;
        // Wherever the program is built, the kernel is there and has the same parameters.
        let is_alike = |built: &&DeviceKernel| built.has_parameters_of(first);
        let alike = per_device.iter().flatten().filter(is_alike).count();
        require(alike == modules.iter().flatten().count(), Error::InvalidKernelDefinition)?;

        let description = first.description();
        let arguments = SpinLock::new(Arguments {
            block: smallvec![0; description.argument_bytes as usize / size_of::<u64>()],
            bindings: vec![Binding::Unset; description.arguments.len()],
            indirect: Vec::new(),
        });
        Ok(Arc::new(Self { header: Header::default(), per_device, arguments, program }))
    }

    /// Every kernel that is the same wherever `program` is built.
    pub fn all_in(program: &Arc<Program>) -> Result<Vec<Arc<Self>>> {
        let names = program.kernel_names()?;
        Ok(names.iter().filter_map(|name| Self::new(program, name.as_bytes()).ok()).collect())
    }

    /// A new kernel with the same arguments.
    pub fn duplicate(&self) -> Arc<Self> {
        Arc::new(Self {
            header: Header::default(),
            per_device: self.per_device.clone(),
            arguments: SpinLock::new(self.arguments().clone()),
            program: self.program.clone(),
        })
    }

    /// Its program.
    pub fn program(&self) -> &Arc<Program> {
        self.program.get()
    }

    /// Its description on some device, for what is the same on all.
    pub fn description(&self) -> &Description {
        self.per_device.iter().flatten().next().expect("a kernel is on some device").description()
    }

    /// Its description on `device`, and the largest group that suits it there.
    pub fn on_device(&self, device: &Device) -> Result<(&Description, u64)> {
        let index = self.program().context().index_of(device)?;
        let built = self.on_device_at(index).ok_or(Error::InvalidDevice)?;
        built.code.expect_if_large(built.index);
        Ok((built.description(), device.backend.largest_group(built.description()).into()))
    }

    /// The device that a query means if it names none.
    pub fn only_device(&self) -> Result<&Arc<Device>> {
        let devices = self.program().context().devices().iter().zip(self.per_device.iter());
        match devices.filter(|(_, built)| built.is_some()).collect::<Vec<_>>()[..] {
            [(only, _)] => Ok(only),
            _ => Err(Error::InvalidDevice),
        }
    }

    pub(crate) fn on_device_at(&self, device_index: DeviceIndex) -> Option<&DeviceKernel> {
        self.per_device[device_index].as_ref()
    }

    /// One of its parameters, whose kind says which method sets it.
    pub fn parameter(&self, index: u32) -> Result<&Argument> {
        self.description().arguments.get(index as usize).ok_or(Error::InvalidArgIndex)
    }

    /// Sets a scalar, vector or struct.
    pub fn set_value(&self, index: u32, value: &[u8]) -> Result<()> {
        let parameter = self.parameter_that(index, |kind| kind == ArgumentKind::Value)?;
        // The value has the size of the parameter's type.
        require(value.len() == parameter.size as usize, Error::InvalidArgSize)?;
        self.set(index, parameter, Binding::InBlock, value)
    }

    /// Sets a `global` or `constant` pointer, perhaps to null.
    pub fn set_buffer(&self, index: u32, buffer: Option<&Arc<Mem>>) -> Result<()> {
        let parameter = self.parameter_that(index, is_pointer)?;
        let context = self.program().context();
        // It is a buffer of the kernel's context.
        let is_own = buffer
            .is_none_or(|buffer| Arc::ptr_eq(buffer.context(), context) && buffer.is_buffer());
        require(is_own, Error::InvalidMemObject)?;
        let binding = buffer.map_or(Binding::InBlock, |it| Binding::Buffer(Arc::downgrade(it)));
        self.set(index, parameter, binding, &0u64.to_ne_bytes())
    }

    /// Sets such a pointer to shared virtual memory, which is in use until each launch ends.
    pub fn set_svm(&self, index: u32, pointer: Option<HostAddress>) -> Result<()> {
        let parameter = self.parameter_that(index, is_pointer)?;
        let binding = pointer.map_or(Binding::InBlock, Binding::Svm);
        self.set(index, parameter, binding, &pointer.map_or(0, HostAddress::get).to_ne_bytes())
    }

    /// Names the shared virtual memory that it reaches other than through an argument.
    pub fn set_indirect_svm(&self, addresses: Vec<u64>) {
        self.arguments().indirect = addresses;
    }

    /// Sets the size of what a `local` pointer points at.
    pub fn set_local(&self, index: u32, size: u64) -> Result<()> {
        let parameter = self.parameter_that(index, |kind| kind == ArgumentKind::Local)?;
        // The size is not 0.
        require(size != 0, Error::InvalidArgSize)?;
        self.set(index, parameter, Binding::Local(size), &[])
    }

    /// Sets an image, given the parameter's type.
    pub fn set_image(&self, index: u32, wanted: ImageType, image: &Arc<Mem>) -> Result<()> {
        let parameter = self.parameter_that(index, |kind| kind == ArgumentKind::Image(wanted))?;
        // The image is of the kernel's context.
        require(Arc::ptr_eq(image.context(), self.program().context()), Error::InvalidMemObject)?;
        image.require_image_of(wanted)?;
        self.set(index, parameter, Binding::Image(Arc::downgrade(image), wanted.access), &[])
    }

    /// Sets a pipe.
    pub fn set_pipe(&self, index: u32, pipe: &Arc<Mem>) -> Result<()> {
        let parameter = self.parameter_that(index, |kind| matches!(kind, ArgumentKind::Pipe(_)))?;
        // It is a pipe of the kernel's context.
        let is_own = Arc::ptr_eq(pipe.context(), self.program().context());
        require(is_own && matches!(pipe.kind(), MemKind::Pipe { .. }), Error::InvalidMemObject)?;
        self.set(index, parameter, Binding::Buffer(Arc::downgrade(pipe)), &[])
    }

    /// Sets a `sampler_t`.
    pub fn set_sampler(&self, index: u32, sampler: &Sampler) -> Result<()> {
        let parameter = self.parameter_that(index, |kind| kind == ArgumentKind::Sampler)?;
        // The sampler is of the kernel's context.
        require(Arc::ptr_eq(&sampler.context, self.program().context()), Error::InvalidSampler)?;
        self.set(index, parameter, Binding::InBlock, &sampler.bits().to_ne_bytes())
    }

    /// Sets a `queue_t`.
    pub fn set_queue(&self, index: u32, queue: &Queue) -> Result<()> {
        let parameter = self.parameter_that(index, |kind| kind == ArgumentKind::Queue)?;
        // It is a device queue of the kernel's context.
        let is_own = Arc::ptr_eq(queue.context(), self.program().context());
        require(is_own && queue.is_on_device(), Error::InvalidDeviceQueue)?;
        self.set(index, parameter, Binding::InBlock, &queue.header.address().to_ne_bytes())
    }

    /// Locks the arguments. A forked child may take over the lock from a thread that held it, and
    /// has nothing to repair then: OpenCL lets no thread set arguments while another uses the
    /// kernel, so that thread was only reading.
    fn arguments(&self) -> SpinGuard<'_, Arguments> {
        self.arguments.lock(|_| ())
    }

    fn parameter_that(&self, index: u32, fits: impl Fn(ArgumentKind) -> bool) -> Result<&Argument> {
        let parameter = self.parameter(index)?;
        require(fits(parameter.kind), Error::InvalidArgValue)?;
        Ok(parameter)
    }

    fn set(&self, index: u32, parameter: &Argument, binding: Binding, bytes: &[u8]) -> Result<()> {
        self.per_device.iter().flatten().for_each(|built| built.code.expect(built.index));
        let mut arguments = self.arguments();
        store(&mut arguments.block, parameter, bytes);
        arguments.bindings[index as usize] = binding;
        Ok(())
    }

    /// The local memory that its `local` arguments take as they are now set.
    pub fn local_argument_bytes(&self) -> u64 {
        let mut end = 0;
        for binding in &self.arguments().bindings {
            if let Binding::Local(size) = binding {
                reserve_local(&mut end, *size);
            }
        }
        end
    }

    /// For each argument, the size of its buffer or its local memory, if it has either.
    pub(crate) fn argument_sizes(&self) -> Vec<Option<u64>> {
        // Dropping a buffer may take long, so the lock is not held then.
        let bindings = self.arguments().bindings.clone();
        let size = |binding| match binding {
            Binding::Buffer(buffer) => Some(buffer.upgrade()?.size()),
            Binding::Local(size) => Some(size),
            _ => None,
        };
        bindings.into_iter().map(size).collect()
    }

    /// The arguments for a launch on the device of `queue`. Puts in `accesses`, which must be
    /// empty, each range of a memory object that the launch uses and whether it may write there.
    /// That decides which bytes must first be copied to the device's memory.
    pub(crate) fn bind(
        &self,
        built: &DeviceKernel,
        queue: &Queue,
        accesses: &mut Accesses,
    ) -> Result<Bound> {
        debug_assert!(accesses.is_empty());
        // This names the address space of the queue's device. A memory object's `storage` has an
        // address in each address space.
        let memory = queue.memory;
        let mut images = Vec::new();
        let arguments = self.arguments();
        let mut block = ArgumentBlock::from_slice(&arguments.block);
        let mut local_bytes = 0;
        let mut pointers = SmallVec::<[_; 16]>::new();
        let coarse_svm_at = |address| self.program().context().coarse_svm_at(address);
        // `writes_unknown_pointer` says that the kernel may write through a pointer of unknown
        // origin, such as one that it read from memory. Any SVM that it reaches may then be
        // written.
        let &Description { arguments: ref parameters, writes_unknown_pointer, .. } =
            built.description();
        let indirect = arguments.indirect.iter().copied().filter_map(coarse_svm_at);
        let mut svm = Vec::from_iter(indirect.map(|it| it.for_kernel(writes_unknown_pointer)));
        let mut has_pointers = !arguments.indirect.is_empty();
        for ((binding, parameter), index) in arguments.bindings.iter().zip(parameters).zip(0..) {
            match binding {
                Binding::Unset => return Err(Error::InvalidKernelArgs),
                Binding::InBlock => {}
                Binding::Local(size) => {
                    let offset = reserve_local(&mut local_bytes, *size) as u32;
                    store(&mut block, parameter, &offset.to_ne_bytes());
                }
                Binding::Svm(pointer) => {
                    has_pointers = true;
                    let may_write = writes_unknown_pointer || is_written(parameter.kind);
                    match coarse_svm_at(pointer.get()) {
                        Some(allocation) => svm.push(allocation.for_kernel(may_write)),
                        // Any other host memory requires fine-grained system SVM.
                        None => require(
                            queue.device().info().capabilities.fine_grained_svm,
                            Error::InvalidOperation,
                        )?,
                    }
                }
                Binding::Buffer(buffer) => {
                    let mem = buffer.upgrade().ok_or(Error::InvalidKernelArgs)?;
                    let mode = if mem.storage.is_svm {
                        mem.svm_mode(writes_unknown_pointer || is_written(parameter.kind))
                    } else if is_written(parameter.kind) {
                        Mode::Modify
                    } else {
                        Mode::Read
                    };
                    accesses.push(Access { range: mem.range(), mem, mode });
                    pointers.push(parameter);
                }
                Binding::Image(image, access) => {
                    let mode =
                        if *access == image::Access::Read { Mode::Read } else { Mode::Modify };
                    images.push((index, image.upgrade().ok_or(Error::InvalidKernelArgs)?, mode));
                }
            }
        }
        // Asking for an address may allocate the buffer, which is too slow to do under the lock.
        drop(arguments);
        for (parameter, Access { mem, .. }) in pointers.into_iter().zip(&*accesses) {
            let address = mem.storage.address(memory)? + mem.offset();
            store(&mut block, parameter, &address.to_ne_bytes());
        }
        accesses.extend(svm);
        let (mut formats, mut textures) = (Vec::new(), Vec::new());
        for (index, mem, mode) in images {
            let parameter = &parameters[index as usize];
            // The kernel is given the address of a descriptor: a buffer that describes the image.
            let is_filtered = may_filter(built.description(), parameter, &block);
            let Descriptor { buffer: descriptor, format, textures: own } =
                mem.image_descriptor(memory, is_filtered)?;
            formats.push(KnownArgument { index, value: format.into() });
            textures.extend(own);
            store(&mut block, parameter, &descriptor.storage.address(memory)?.to_ne_bytes());
            let uses = [(mem, mode), (descriptor, Mode::Read)];
            accesses.extend(uses.map(|(mem, mode)| Access { range: mem.range(), mem, mode }));
        }
        // Storage is `borrowed` if the application's own memory serves as the host's copy.
        let uses_host_memory =
            has_pointers || accesses.iter().any(|access| access.mem.storage.borrowed.is_some());
        Ok(Bound { arguments: block, local_bytes, uses_host_memory, formats, textures })
    }
}

/// Whether a launch with the arguments in `block` may read the image `parameter` with the linear
/// filter.
fn may_filter(kernel: &Description, parameter: &Argument, block: &[u64]) -> bool {
    let is_linear = |it: &Argument| {
        it.kind == ArgumentKind::Sampler
            && block[it.offset as usize / 8] as u32 & FILTER_LINEAR != 0
    };
    match parameter.filter {
        Filter::Never => false,
        Filter::ByArgument => kernel.arguments.iter().any(is_linear),
        Filter::Always => true,
    }
}

fn is_pointer(kind: ArgumentKind) -> bool {
    matches!(kind, ArgumentKind::Global { .. } | ArgumentKind::Constant)
}

/// Whether a kernel may change what it is given for a parameter. Only its code counts, since
/// programs do write to buffers that they made with `CL_MEM_READ_ONLY`. Reading a pipe changes it.
fn is_written(kind: ArgumentKind) -> bool {
    matches!(kind, ArgumentKind::Global { may_write: true } | ArgumentKind::Pipe(_))
}

fn store(block: &mut [u64], parameter: &Argument, bytes: &[u8]) {
    let block: &mut [u8] = bytemuck::cast_slice_mut(block);
    block[parameter.offset as usize..][..bytes.len()].copy_from_slice(bytes);
}

/// Adds `size` bytes to the area that ends at `end`, and returns their offset.
fn reserve_local(end: &mut u64, size: u64) -> u64 {
    let offset = end.checked_next_multiple_of(MEMORY_ALIGN.into()).unwrap_or(u64::MAX);
    *end = offset.saturating_add(size);
    offset
}
