//! Memory objects: buffers, sub-buffers, images and pipes.
//!
//! A [`Mem`] is a view of a range of bytes in a [`Storage`], which it may share with others. Its
//! [`MemKind`] says how to read them. So a sub-buffer is coherent with its parent and its siblings
//! for the same reason that a buffer is coherent with itself.
//!
//! A storage keeps a copy of the bytes in the host's memory and in each device's own, and tracks
//! which are current. `HostBytes` is an address and a length in the application's memory.
//! `ForkSafe` is a lock that stays usable in a forked child.

mod coherence;
mod flags;
pub(crate) mod image;
mod in_flight;
mod mappings;
mod pipe;
mod storage;
mod svm;

use std::ops::Range;
use std::sync::Arc;

use opencl_sys::CL_MEM_USE_HOST_PTR;
use sluice_abi::launch::MEMORY_ALIGN;
use sluice_os::ForkSafe;
use smallvec::SmallVec;

use crate::{Context, Destructors, Error, Header, HostBytes, Result, require};
pub(crate) use coherence::Mode;
pub use image::{Dimensions, Format, Image};
pub(crate) use image::{pitch, strides};
pub(crate) use mappings::Mapping;
use mappings::Mappings;
pub(crate) use storage::Storage;
pub(crate) use svm::{SvmAllocations, SvmLocation};

/// What a memory object is.
pub enum MemKind {
    /// A buffer with storage of its own.
    Buffer,
    /// A part of a buffer.
    SubBuffer {
        /// That buffer.
        parent: Arc<Mem>,
    },
    /// An image, which may be a view of a buffer or of another image.
    Image(Box<Image>),
    /// A queue of packets between kernels.
    Pipe {
        /// The size of each.
        packet_bytes: u32,
        /// How many it holds.
        capacity: u32,
    },
}

/// A `cl_mem`.
#[repr(C)]
pub struct Mem {
    /// The first field, whose address is its OpenCL handle.
    pub header: Header,
    destructors: Destructors,
    kind: MemKind,
    pub(crate) storage: Arc<Storage>,
    /// Its bytes in `storage`.
    range: Range<u64>,
    flags: u64,
    properties: Vec<u64>,
    mappings: ForkSafe<Mappings>,
}

/// A command's use of a memory object.
pub(crate) struct Access {
    pub mem: Arc<Mem>,
    /// A range of its storage.
    pub range: Range<u64>,
    /// Whether the command only reads the bytes, may modify them, or needs no old ones.
    pub mode: Mode,
}

pub(crate) type Accesses = SmallVec<[Access; 8]>;

impl Mem {
    /// Makes a buffer. `size` bytes at `host` are read now, or used until the buffer is destroyed,
    /// as `flags` say.
    pub fn buffer(
        context: Arc<Context>,
        properties: Vec<u64>,
        flags: u64,
        size: u64,
        host: Option<HostBytes>,
    ) -> Result<Arc<Self>> {
        // No property is defined, so the list is empty or holds only its terminating 0.
        require(properties.len() <= 1, Error::InvalidProperty)?;
        let flags = flags::of_buffer(flags)?;
        // The size is not 0, and some device allows it.
        require(size != 0 && context.can_allocate(size), Error::InvalidBufferSize)?;
        // The host memory is as large as the buffer.
        require(host.is_none_or(|host| size <= host.length()), Error::InvalidHostPtr)?;
        // A host pointer into shared virtual memory (SVM) makes the buffer a view of that
        // allocation.
        if flags & CL_MEM_USE_HOST_PTR != 0
            && let Some(host) = host
            && let Some(view) = Self::over_svm(&context, &properties, flags, size, host)?
        {
            return Ok(view);
        }
        let storage = Storage::from_flags(context, flags, size, host)?;
        Ok(Self::new(MemKind::Buffer, Arc::new(storage), 0..size, flags, properties))
    }

    /// Makes a sub-buffer of this buffer.
    pub fn sub_buffer(self: Arc<Self>, flags: u64, origin: u64, size: u64) -> Result<Arc<Self>> {
        // A sub-buffer cannot be divided further.
        require(matches!(self.kind, MemKind::Buffer), Error::InvalidMemObject)?;
        let flags = flags::of_view(flags, self.flags)?;
        // The region is not empty, and lies within the buffer.
        require(size != 0, Error::InvalidBufferSize)?;
        let range = self.locate(origin, size)?;
        // It starts at a multiple of the devices' base address alignment.
        require(origin.is_multiple_of(MEMORY_ALIGN.into()), Error::MisalignedSubBufferOffset)?;
        let storage = self.storage.clone();
        Ok(Self::new(MemKind::SubBuffer { parent: self }, storage, range, flags, Vec::new()))
    }

    fn new(
        kind: MemKind,
        storage: Arc<Storage>,
        range: Range<u64>,
        flags: u64,
        properties: Vec<u64>,
    ) -> Arc<Self> {
        debug_assert!(range.start < range.end, "no memory object is empty");
        let (header, destructors, mappings) = Default::default();
        Arc::new(Self { header, destructors, kind, storage, range, flags, properties, mappings })
    }

    /// Adds a callback for when it is destroyed. Its bytes, its parent and its context stay until
    /// that has returned.
    pub fn on_destruction(
        self: &Arc<Self>,
        callback: impl FnOnce() + Send + 'static,
    ) -> Result<()> {
        let parent = match &self.kind {
            MemKind::SubBuffer { parent } => Some(parent.clone()),
            MemKind::Image(image) => image.parent.clone(),
            MemKind::Buffer | MemKind::Pipe { .. } => None,
        };
        self.destructors.push(self, (parent, self.storage.clone()), callback)
    }

    /// What it is.
    pub fn kind(&self) -> &MemKind {
        &self.kind
    }

    pub(crate) fn is_buffer(&self) -> bool {
        matches!(self.kind, MemKind::Buffer | MemKind::SubBuffer { .. })
    }

    /// Returns it, or an error if it is neither a buffer nor a sub-buffer.
    pub(crate) fn into_buffer(self: Arc<Self>) -> Result<Arc<Self>> {
        require(self.is_buffer(), Error::InvalidMemObject)?;
        Ok(self)
    }

    /// Its context.
    pub fn context(&self) -> &Arc<Context> {
        &self.storage.context
    }

    /// Its `cl_mem_flags`, inherited ones included.
    pub fn flags(&self) -> u64 {
        self.flags
    }

    /// The list of properties that it was made with.
    pub fn properties(&self) -> &[u64] {
        &self.properties
    }

    /// Where it starts in its storage.
    pub(crate) fn offset(&self) -> u64 {
        self.range.start
    }

    /// Where it starts in its parent, if it is a sub-buffer.
    pub fn origin(&self) -> u64 {
        match &self.kind {
            MemKind::SubBuffer { parent } => self.offset() - parent.offset(),
            _ => 0,
        }
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Its first byte in the application's memory, if it uses that.
    pub fn host_address(&self) -> Option<u64> {
        self.storage.borrowed.map(|host| host.address() + self.range.start)
    }

    /// How many mappings of it are open.
    pub fn map_count(&self) -> usize {
        self.mappings.read().count()
    }

    /// All its bytes, as a range of its storage.
    pub(crate) fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// Some of its bytes, which must be in bounds, as a range of its storage.
    pub(crate) fn locate(&self, offset: u64, size: u64) -> Result<Range<u64>> {
        require(offset <= self.size() && size <= self.size() - offset, Error::InvalidValue)?;
        Ok(self.range.start + offset..self.range.start + offset + size)
    }

    /// Fails unless its flags let the host use it in this way.
    pub(crate) fn require_host_access(&self, reads: bool, writes: bool) -> Result<()> {
        require(flags::let_host(self.flags, reads, writes), Error::InvalidOperation)
    }

    pub(crate) fn add_mapping(&self, address: u64, mapping: Mapping) {
        self.mappings.write().add(address, mapping);
    }

    /// Drops the newest mapping at `address`, if there is one, because its command failed.
    pub fn forget_mapping(&self, address: u64) {
        self.mappings.write().remove_newest(address);
    }

    /// Closes the oldest mapping at `address`.
    pub(crate) fn take_mapping(&self, address: u64) -> Result<Mapping> {
        self.mappings.write().remove_oldest(address).ok_or(Error::InvalidValue)
    }
}
