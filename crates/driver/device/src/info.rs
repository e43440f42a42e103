//! Facts about a device that differ from one to the next.

/// What sort of processor a device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The host's own processor.
    Cpu,
    /// An NVIDIA GPU.
    Gpu,
}

/// A device's description. Every limit here is attainable.
#[derive(Clone, Debug)]
pub struct Info {
    /// What sort of processor it is.
    pub kind: Kind,
    /// The hardware's name.
    pub name: String,
    /// Who made the hardware.
    pub vendor: String,
    /// That maker's PCI id.
    pub vendor_id: u32,
    /// Worker threads, or multiprocessors.
    pub compute_units: u32,
    /// The highest clock rate.
    pub clock_mhz: u32,
    /// The size of global memory.
    pub memory_bytes: u64,
    /// The largest buffer.
    pub max_allocation_bytes: u64,
    /// The size of the last-level cache.
    pub cache_bytes: u64,
    /// The size of one of its lines.
    pub cache_line_bytes: u32,
    /// The most local memory for a group.
    pub local_bytes: u32,
    /// The most work-items in a group.
    pub max_group_items: u32,
    /// The same, for each dimension.
    pub max_group_size: [u32; 3],
    /// Groups run best as a multiple of this.
    pub group_multiple: u32,
    /// The width of a vector register, or 0 where work-items are scalar.
    pub vector_bytes: u32,
    /// Whether memory errors are corrected.
    pub has_error_correction: bool,
}
