//! Instruments a program for `sluice check` on the CPU, as a sanitiser does. Each access gets a
//! bounds check, and calls to the race detectors: one compares a kernel's work-items, and the other
//! a kernel and those that it enqueues. Each loop that might never end counts its trips.
//!
//! The checks go into each *item function*, the inlined code of a kernel's work-item. Each pointer
//! gets an *extent*, its offset in an argument or variable and that object's size. A *site* is the
//! number of a source location.
//!
//! This runs before any pass could merge, move or drop an access. What it adds is plain IR and
//! calls of small functions, so the back end knows nothing of it, and vectorises it as it would
//! the program's own code. [`sluice_abi::checks`] is the contract with the device.
//!
//! A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id` or `barrier`, until a back end replaces it. A *nested* primitive is one for
//! device-side enqueue. A kernel that `is_block` is an OpenCL C block, the closure that
//! `enqueue_kernel` launches.

mod access;
mod bounds;
mod calls;
mod enqueue;
mod flows;
mod items;
mod library;
mod loops;
mod provenance;
mod races;
mod source_lines;
mod tables;

use sluice_abi::checks::{Checks, KernelChecks};
use sluice_abi::compile::{Request, Target};

pub use self::access::Access;
use self::bounds::BoundsChecker;
pub use self::enqueue::{Capture, children, mark_children};
use self::flows::Flows;
use self::items::{ItemInstrumenter, Marker};
use self::provenance::ExtentBuilder;
pub use self::provenance::{Origin, roots, sources};
use self::races::RaceInstrumenter;
use self::tables::Tables;
use crate::ir::{Module, Place};
use crate::{LoweredKernel, Primitive};

/// The checks of one program, as they are added.
#[derive(Default)]
pub struct Instrumenter {
    kernels: Vec<KernelChecks>,
    /// The sites and the objects that reports name, by number.
    tables: Tables,
    /// Which pointers each kernel writes through or passes to the kernels that it enqueues. That
    /// shows which arguments are only read, and so cannot race.
    flows: Flows,
}

impl Instrumenter {
    /// Records what inlining would hide.
    pub fn prepare(&mut self, module: &Module, kernels: &[LoweredKernel], target: &Target) {
        library::mark_own_accesses(kernels, target);
        for lowered in kernels {
            self.kernels.push(KernelChecks {
                first_object: self.tables.add_parameters(lowered),
                capture_bytes: enqueue::capture_bytes(lowered),
                pointers: Vec::new(),
                items: None,
            });
        }
        enqueue::prepare(module, &self.kernels);
        Marker::add_all(module);
    }

    /// Adds the checks, once all else is inlined.
    pub fn run(&mut self, module: &Module, kernels: &mut [LoweredKernel]) {
        kernels.iter().for_each(|lowered| library::inline_the_rest(lowered.item));
        let synchronises = races::synchronises(kernels);
        for (index, lowered) in kernels.iter_mut().enumerate() {
            self.instrument(module, index, lowered, synchronises);
        }
        // The checks freeze values that are made from ids. LLVM would then freeze the ids
        // themselves for all their uses, and hide them from the vectoriser's analyses.
        let ids = (0..3).flat_map(|dim| [Primitive::LocalId(dim), Primitive::GlobalId(dim)]);
        for id in ids.filter_map(|id| module.function(id.name())) {
            id.add_attribute(Place::Result, "noundef");
        }
    }

    /// The description of the checks that the device needs in order to run them.
    pub fn finish(mut self, request: &Request) -> Checks {
        let writes_anywhere = self.flows.mark_written(&mut self.kernels);
        let (mut sites, objects) = self.tables.finish();
        source_lines::add(&mut sites, request);
        Checks { kernels: self.kernels, sites, objects, writes_anywhere }
    }

    fn instrument(
        &mut self,
        module: &Module,
        index: usize,
        LoweredKernel { item, kernel }: &mut LoweredKernel,
        synchronises: bool,
    ) {
        let instructions = item.instructions();
        let calls = |wanted: fn(Primitive) -> bool| {
            instructions.iter().filter_map(|&call| Primitive::called_by(call)).any(wanted)
        };
        kernel.enqueues = calls(Primitive::is_nested);
        let may_race = kernel.is_block || calls(|primitive| primitive == Primitive::Enqueue);
        let accesses: Vec<_> =
            instructions.iter().flat_map(|&found| Access::all_of(found)).collect();
        if may_race {
            self.flows.add(index, *item, &accesses);
        }

        // The analyses see the code as it was written.
        let items = ItemInstrumenter::new(module, *item, kernel, &accesses);
        let loops = loops::find(*item);

        // Extents are computed first, since bounds checks split the blocks that the extents' phis
        // name.
        self.tables.enter(kernel);
        let mut builder = ExtentBuilder::new(module, *item, kernel, &mut self.tables);
        enqueue::pass_captures(module, *item, &mut builder);
        let extents: Vec<_> = accesses.iter().map(|it| builder.extent(it.pointer())).collect();
        self.kernels[index].pointers = builder.into_pointers();

        let bounds = BoundsChecker::new(module, *item);
        let detector = RaceInstrumenter::new(module, *item, synchronises);
        let first_object = self.kernels[index].first_object;
        self.kernels[index].items =
            items.and_then(|it| it.run(&extents, first_object, &mut self.tables));
        loops.iter().for_each(|found| found.watch(module, &mut self.tables));
        for (&access, extent) in accesses.iter().zip(extents) {
            for access in bounds.guard(access, extent, &mut self.tables) {
                if may_race {
                    detector.watch(access, extent, &mut self.tables);
                }
            }
        }
        detector.report_ended_waits(*item);
        enqueue::report_refusals(module, *item);
        detector.redirect_nested_calls(*item, &mut self.tables);
        calls::bind(*item, kernel, &mut self.tables);
    }
}
