//! Finds which bytes of its memory arguments a launch reads and writes, for the detection of races
//! between commands.
//!
//! It evaluates the kernel's *footprint*: formulas from Sluice's compiler for the offset of each
//! access. That is done lazily, only for an argument whose memory is also used by a command that
//! nothing orders against this one.
//!
//! A `Region` is a run of bytes or a box of rows and slices. A `Memory`'s *window* is the region
//! that an argument covers within its parent buffer, image or address space. `BuildInput` is what
//! the kernel's program was built from, which Sluice's compiler analyses on demand, whichever
//! driver runs it. An `Extent` is the set of bytes that one access may touch.

use std::sync::{Arc, OnceLock};

use sluice_abi::footprint::Mode;
use sluice_abi::image::Access;
use sluice_abi::place::Place;
use sluice_abi::program::{self, ArgumentKind};
use smallvec::SmallVec;

use super::cases;
use super::extent::{Evaluator, Extent};
use super::memory::Memory;
use super::programs::BuildInput;
use crate::command::NdRange;
use crate::findings;
use crate::region::Region;

/// A kernel object. Launches share its arguments, which are copied when the program changes one.
#[derive(Clone)]
pub struct Kernel {
    pub name: Arc<str>,
    code: Arc<BuildInput>,
    arguments: Arc<Vec<Argument>>,
}

#[derive(Clone, Default, PartialEq)]
struct Argument {
    bytes: SmallVec<[u8; 8]>,
    /// The memory object or SVM allocation that those bytes name, if any.
    memory: Option<Memory>,
}

impl Kernel {
    pub fn new(name: String, code: Arc<BuildInput>) -> Self {
        Self { name: name.into(), code, arguments: Arc::default() }
    }

    pub fn set_argument(&mut self, index: usize, bytes: &[u8], memory: Option<Memory>) {
        let argument = Argument { bytes: bytes.into(), memory };
        if self.arguments.get(index) != Some(&argument) {
            let arguments = Arc::make_mut(&mut self.arguments);
            arguments.resize(arguments.len().max(index + 1), Argument::default());
            arguments[index] = argument;
        }
    }

    /// The arguments that may be memory, with their indices.
    pub fn memories(&self) -> impl Iterator<Item = (usize, Memory)> {
        self.arguments.iter().enumerate().filter_map(|(index, it)| Some((index, it.memory?)))
    }
}

/// A kernel with the arguments and the ND-range that it was enqueued with.
pub struct Launch {
    kernel: Kernel,
    range: NdRange,
    /// What it touches through each argument, once that has been asked.
    accessed: OnceLock<Vec<OnceLock<Vec<Accessed>>>>,
}

/// Bytes of one buffer, image or SVM allocation that a command may touch, and how.
#[derive(Clone, Copy, PartialEq)]
pub struct Accessed {
    pub region: Region,
    pub mode: Mode,
    /// Whether it is not known which of the bytes are touched.
    pub is_imprecise: bool,
    /// The index of the access in the kernel's footprint.
    pub access: Option<usize>,
}

impl Accessed {
    pub fn whole(region: Region, writes: bool) -> Self {
        let mode = if writes { Mode::Write } else { Mode::Read };
        Self { region, mode, is_imprecise: false, access: None }
    }

    /// Whether the overlap of the two regions is real, whichever bytes of this one are really
    /// touched. That is so if this one is precise, or `other` is precise and covers all of it.
    pub fn surely_overlaps(&self, other: &Self) -> bool {
        let bounds = self.region.bounds();
        !self.is_imprecise
            || !other.is_imprecise && other.region.first_within(&bounds) == Some(bounds)
    }
}

impl PartialEq for Launch {
    fn eq(&self, other: &Self) -> bool {
        let (own, its) = (&self.kernel, &other.kernel);
        Arc::ptr_eq(&own.code, &its.code)
            && (self.range, &own.name, &own.arguments) == (other.range, &its.name, &its.arguments)
    }
}

impl Launch {
    pub fn new(kernel: Kernel, range: NdRange) -> Self {
        Self { kernel, range, accessed: OnceLock::new() }
    }

    /// What Sluice's compiler says of the kernel, or `None` if it cannot compile it.
    fn description(&self) -> Option<&program::Kernel> {
        self.kernel.code.kernel(&self.kernel.name)
    }

    pub fn argument_name(&self, argument: usize) -> Option<&str> {
        Some(&self.description()?.arguments.get(argument)?.name)
    }

    /// The place in the kernel's source that touches these bytes.
    pub fn place(&self, part: &Accessed) -> Option<Place> {
        let access = &self.description()?.footprint.as_ref()?.accesses[part.access?];
        access.place.as_ref().map(|place| self.kernel.code.quote(place))
    }

    /// What the launch may touch through the argument of this index.
    pub fn accessed(&self, argument: usize) -> &[Accessed] {
        let all = self
            .accessed
            .get_or_init(|| self.kernel.arguments.iter().map(|_| OnceLock::new()).collect());
        all[argument].get_or_init(|| self.find_accessed(argument).unwrap_or_default())
    }

    fn find_accessed(&self, argument: usize) -> Option<Vec<Accessed>> {
        let Memory { window, is_write_only, .. } = self.kernel.arguments[argument].memory?;
        let whole = |writes| Some(vec![Accessed::whole(window, writes)]);
        let Some(kernel) = self.description() else {
            let text = format!(
                "Sluice could not compile kernel `{}`, so it was taken to write only the buffers \
                 made with `CL_MEM_WRITE_ONLY`",
                self.kernel.name
            );
            findings::notice(&text, None);
            return whole(is_write_only);
        };
        match kernel.arguments.get(argument)?.kind {
            ArgumentKind::Image(image) => return whole(image.access != Access::Read),
            ArgumentKind::Global { .. } | ArgumentKind::Constant => {}
            _ => return None,
        }
        // Lay the arguments out as the compiler does, since the formulas name them by offset.
        let mut block = vec![0; kernel.argument_bytes as usize];
        for (declared, given) in kernel.arguments.iter().zip(&*self.kernel.arguments) {
            let slot = block.iter_mut().skip(declared.offset as usize).take(declared.size as usize);
            slot.zip(&given.bytes).for_each(|(slot, byte)| *slot = *byte);
        }
        let footprint = kernel.footprint.as_ref()?;
        let local = self.range.local.or(kernel.required_group.map(|sizes| sizes.map(u64::from)));
        let mut evaluator = Evaluator::new(footprint, &block, NdRange { local, ..self.range });
        let mut parts = Vec::<Accessed>::new();
        let accesses = footprint.accesses.iter().enumerate();
        for (index, access) in accesses.filter(|(_, it)| it.argument as usize == argument) {
            for Extent { region, is_imprecise, first } in
                cases::extents(&mut evaluator, access, window.width)
            {
                // An imprecise extent may still be sure of its first byte, which is listed apart.
                let (mode, access) = (access.mode, Some(index));
                for (region, is_imprecise) in
                    first.map(|first| (first, false)).into_iter().chain([(region, is_imprecise)])
                {
                    let part = Accessed {
                        region: region.shifted(window.start),
                        mode,
                        is_imprecise,
                        access,
                    };
                    if !parts.iter().any(|old| Accessed { access, ..*old } == part) {
                        parts.push(part);
                    }
                }
            }
        }
        Some(parts)
    }
}
