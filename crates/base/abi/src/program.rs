//! What the compiler tells the runtime about an executable: its kernels and their parameters.
//!
//! Compiled code takes all of a kernel's arguments as one *argument block* of bytes. A *block*
//! alone is OpenCL C's `^{ }`. One that is passed to `enqueue_kernel` is compiled as a hidden
//! kernel, and each launch of it is a *child* of the kernel that enqueued it.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::checks::Checks;
use crate::cpu::CpuKernel;
use crate::facts::Geometry;
use crate::footprint::Footprint;
use crate::gpu::GpuKernel;
use crate::image::{Access, ImageType};

/// Native code for one target, and its description.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Executable {
    /// A shared object for the CPU, or PTX text for a GPU, which its driver assembles.
    #[serde(with = "serde_bytes")]
    pub code: Vec<u8>,
    /// What the build must still check, if the kernels have no code yet.
    pub trial: Trial,
    /// What is in it.
    pub program: Program,
    /// A file that holds the same code and that only this user can write, where profilers find it.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    /// How long the compiler took, unless this came from the cache or from a program binary.
    #[serde(skip)]
    pub compile_time: Option<Duration>,
}

/// What is left to check of a program that only the device's assembler can judge.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Trial {
    /// Nothing.
    #[default]
    None,
    /// That this code assembles, or else as for `Kernels`. It holds each of the program's
    /// statements of inline assembly, and is never run.
    Probe(String),
    /// That each kernel's general variant compiles and assembles.
    Kernels,
}

/// The contents of an executable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    /// The source's kernels in source order, then the blocks that they enqueue.
    pub kernels: Vec<Kernel>,
    /// The total size of program-scope variables in the global address space.
    pub variable_bytes: u64,
    /// Whether a GPU's code has an [`INITIALISER`](crate::gpu::INITIALISER), an entry that must run
    /// before any other.
    pub has_initialiser: bool,
    /// Present if the code is instrumented with the bounds and race checks of the command `sluice
    /// check`, and so cannot run without an [observer](crate::observe) to report to.
    pub checks: Option<Checks>,
    /// Whether its kernels have no code yet, so that each launch needs a [variant](crate::facts).
    /// Any code that there is then holds only the program-scope variables.
    pub is_on_demand: bool,
    /// Each place in a variant's loaded code to which the address of a program-scope variable must
    /// be added, and that variable's symbol in the code that the build gave. On a GPU the places
    /// are offsets in the [`VARIABLE_TABLE`](crate::gpu::VARIABLE_TABLE).
    pub variable_references: Vec<(u64, String)>,
}

/// One kernel, or one block that can be enqueued.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    /// Its name in the source. A block's is made from its parent's.
    pub name: String,
    /// Blocks are hidden from the application, and list no arguments.
    pub is_block: bool,
    /// Its parameters, in order.
    pub arguments: Vec<Argument>,
    /// The size of the argument block, a multiple of 8.
    pub argument_bytes: u32,
    /// From `reqd_work_group_size`.
    pub required_group: Option<[u32; 3]>,
    /// From `intel_reqd_sub_group_size`.
    pub required_sub_group: Option<u32>,
    /// The text for `CL_KERNEL_ATTRIBUTES`.
    pub attributes: String,
    /// What its build options ask of a GPU's assembler. A block has the default.
    pub assembler: crate::language::AssemblerOptions,
    /// Whether the local size must divide the global size.
    pub uniform_groups: bool,
    /// The size of the `local` variables that it declares.
    pub local_bytes: u32,
    /// The size of one work-item's private arrays.
    pub private_bytes: u64,
    /// Whether it uses device-side enqueue or device events.
    pub enqueues: bool,
    /// Whether its work-items may be suspended, to wait or to let other kernels run.
    pub suspends: bool,
    /// Whether it also has children that wait for its end. The device then gives each launch of it
    /// a *gate*: an event that completes when its work-items have ended, suspended ones included.
    pub is_gated: bool,
    /// Whether it or a descendant may write through a pointer that is not known to come from a
    /// pointer argument or a variable, such as one that it read from memory.
    pub writes_unknown_pointer: bool,
    /// The program's `printf` formats if it or its children can print, and otherwise empty.
    pub formats: Vec<Vec<u8>>,
    /// Whether its work-items wait for each other.
    pub has_barriers: bool,
    /// Whether its inline assembly reads a GPU's own ids or sizes, such as `%tid` and `%nctaid`.
    pub reads_gpu_ids: bool,
    /// Whether it can tell how its range is divided into groups. It is set only if there is no
    /// code yet.
    pub sees_groups: bool,
    /// One more than the highest dimension in which it asks for an id, or 0 if it asks for none. It
    /// too is set only if there is no code yet.
    pub dimensions: u32,
    /// Whether it can tell how its group is divided into sub-groups, or says how it must be.
    pub sees_sub_groups: bool,
    /// How many work-items run side by side: the vector width on the CPU, the warp on a GPU.
    pub width: u32,
    /// How many instructions it has once its calls are inlined, which predicts its compile time.
    pub instructions: u32,
    /// What its code assumes of the index space.
    pub geometry: Geometry,
    /// Which bytes of its buffers it may touch, as symbolic expressions, if the build asked for
    /// that.
    pub footprint: Option<Box<Footprint>>,
    /// What only the CPU device needs. It is empty in code for any other.
    pub cpu: CpuKernel,
    /// What only a GPU needs. It is empty in code for any other device.
    pub gpu: GpuKernel,
}

impl Kernel {
    /// The name of its entry in the native code.
    pub fn symbol(&self) -> String {
        Self::symbol_of(&self.name)
    }

    /// The symbol of the entry for a kernel or [batch](Self::batch_name) with this name.
    pub fn symbol_of(name: &str) -> String {
        format!("sluice_kernel_{name}")
    }

    /// The name of a second entry that a block may have if its children all have one work-item. It
    /// runs a batch of such children in one vector: its argument block holds the address at which
    /// the device keeps each, and each work-item of its one group runs one of them.
    pub fn batch_name(&self) -> String {
        format!("{}.batch", self.name)
    }

    /// The vector width that the CPU uses until autotuning has timed the candidates.
    pub fn initial_width(&self) -> u32 {
        self.cpu.candidate_widths.first().copied().unwrap_or(self.width)
    }

    /// The size of every group, if its code relies on that.
    pub fn fixed_group(&self) -> Option<[u32; 3]> {
        self.required_group.filter(|_| self.uniform_groups)
    }

    /// What users are shown: its name, or for a block such as `grow's block 2`.
    pub fn display_name(&self) -> String {
        let suffix = if self.resumed_kernel().is_some() { ", resumed" } else { "" };
        self.source_name() + suffix
    }

    /// The compiler adds blocks that go on with a kernel's suspended work-items. For one of those,
    /// this is that kernel's name.
    fn resumed_kernel(&self) -> Option<&str> {
        let parts = [".resumed.", ".waker."].iter().find_map(|added| self.name.rsplit_once(added));
        parts.filter(|_| self.is_block).map(|(name, _)| name)
    }

    /// The display name of the kernel or block that its code was written in.
    pub fn source_name(&self) -> String {
        let name = self.resumed_kernel().unwrap_or(&self.name);
        // Clang numbers the blocks of a function from its second on.
        let parts = name.strip_prefix("__").and_then(|it| it.rsplit_once("_block_invoke_"));
        match parts.filter(|_| self.is_block) {
            Some((parent, rest)) => {
                let number = rest.split_once("_kernel").map_or("1", |(number, _)| number);
                format!("{parent}'s block {number}")
            }
            None => name.into(),
        }
    }

    /// The CPU scratch memory for one group, which holds large private arrays and values that live
    /// across barriers. `interchange` puts the vectorised dimension first, and each row along that
    /// is padded to whole vectors.
    pub fn scratch_bytes(&self, local_size: [u32; 3]) -> u64 {
        let [x, y, z] = self.cpu.loop_sizes(local_size);
        let lanes = u64::from(x.next_multiple_of(self.width)) * u64::from(y) * u64::from(z);
        self.cpu.scratch_per_group.saturating_add(self.cpu.scratch_per_lane.saturating_mul(lanes))
    }
}

/// One parameter of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Argument {
    /// What the argument block holds for it.
    pub kind: ArgumentKind,
    /// Where in the argument block.
    pub offset: u32,
    /// How many bytes there.
    pub size: u32,
    /// Whether it is a scalar integer.
    pub is_integer: bool,
    /// Whether it is an integer by which the kernel multiplies a work-item's id.
    pub is_stride: bool,
    /// Whether it is an image that the kernel may read with the linear filter.
    pub filter: Filter,
    /// Its name in the source.
    pub name: String,
    /// Its type, as `CL_KERNEL_ARG_TYPE_NAME` gives it.
    pub type_name: String,
    /// Its qualifiers as written, separated by spaces: `const`, `restrict`, `volatile`, `pipe`.
    pub qualifiers: String,
}

/// When a kernel may read an image with the linear filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Filter {
    /// In no launch.
    Never,
    /// If one of its sampler arguments has that filter.
    ByArgument,
    /// In any launch.
    Always,
}

/// What an argument block holds for a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ArgumentKind {
    /// The bytes of a scalar, vector or struct.
    Value,
    /// The 64-bit address of a `global` buffer.
    Global {
        /// False only if neither the kernel nor its children can write through it.
        may_write: bool,
    },
    /// The 64-bit address of a `constant` buffer.
    Constant,
    /// A 32-bit offset into the area for `local` arguments, a multiple of
    /// [`MEMORY_ALIGN`](crate::launch::MEMORY_ALIGN).
    Local,
    /// The 64-bit address of an [`Image`](crate::image::Image).
    Image(ImageType),
    /// The 64-bit address of a [`Pipe`](crate::pipe::Pipe).
    Pipe(Access),
    /// A 64-bit `sampler_t`.
    Sampler,
    /// A 64-bit `queue_t`.
    Queue,
}
