//! The *variants* of one kernel, each of which is its code for some facts of a launch. This is a
//! polymorphic inline cache with tiered compilation.
//!
//! A launch runs the most specialised variant whose facts hold for it. If there is none, one is
//! compiled for its group size, image formats and samplers, and the launch waits. Once a variant is
//! *hot*, having run for many times as long as compiling takes, another is made in the background
//! for all that has stayed the same, integer arguments included.
//!
//! Invariant: a kernel has at most [`MOST_VARIANTS`], however its launches differ.
//!
//! Only the first few that launches wait for get exact facts. Each later one gets what all those
//! launches had in common, and the last gets none, so it can run any launch.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use sluice_abi::compile::VARIANT_KIND_VARIABLE;
use sluice_abi::facts::{Facts, Geometry, KnownArgument};
use sluice_abi::launch::Range;
use sluice_abi::program::{ArgumentKind, Kernel};
use sluice_device::Module;
use sluice_os::{ForkSafe, fill_once};

use super::compilation::{Compilation, Source};
use super::threads::Urgency;

/// The most variants that launches may have to wait for.
const MOST_AWAITED: usize = 6;
/// So many of those get exact facts. A large kernel has only one such.
const MOST_EXACT: usize = 3;
const LARGE_KERNEL_INSTRUCTIONS: u32 = 5000;
const MOST_HOT: usize = 2;
const MOST_VARIANTS: usize = MOST_AWAITED + MOST_HOT;
/// A variant's launches are sampled, once each time that it has run for as long as compiling takes.
/// It is hot after this many samples, so compiling takes at most about this part of the time.
const SAMPLES_WHEN_HOT: u32 = 10;

/// The variants of one kernel, in the order in which they were wanted.
#[derive(Default)]
pub struct Variants {
    /// Filled from the first on, under the lock of `counts`, and read with no lock.
    slots: [OnceLock<Box<Variant>>; MOST_VARIANTS],
    counts: ForkSafe<Counts>,
}

#[derive(Default)]
struct Counts {
    awaited: usize,
    hot: usize,
    /// What the launches that had to wait have in common.
    common: Option<Facts>,
}

struct Variant {
    facts: Facts,
    /// How many facts it has.
    rank: usize,
    /// No launch waits for a hot variant, since another can run it meanwhile.
    urgency: Urgency,
    module: OnceLock<Arc<dyn Module>>,
    /// The latest attempt, until one succeeds.
    compilation: ForkSafe<Option<Arc<Compilation>>>,
    /// The run time at which the next launch is sampled.
    next_sample_nanos: AtomicU64,
    profile: ForkSafe<Profile>,
}

/// What the sampled launches of a variant had in common.
#[derive(Default)]
struct Profile {
    samples: u32,
    common: Option<Facts>,
}

/// One launch, as far as the choice of its code goes.
pub struct Site<'a> {
    source: &'a Arc<Source>,
    kernel: usize,
    dimensions: u32,
    geometry: Geometry,
    /// The bytes of its arguments.
    block: &'a [u8],
    formats: &'a [KnownArgument],
}

impl Variants {
    /// The code for `site`, or else the compilation that it must wait for.
    #[inline]
    pub fn select(&self, site: &Site) -> Result<&Arc<dyn Module>, Arc<Compilation>> {
        let mut best: Option<(&Variant, _)> = None;
        for variant in self.all().filter(|variant| site.satisfies(&variant.facts)) {
            if let Some(module) = variant.module()
                && best.is_none_or(|(best, _)| best.rank < variant.rank)
            {
                best = Some((variant, module));
            }
        }
        let Some((variant, module)) = best else { return Err(self.compile_for(site)) };
        let nanos = module.run_time(0);
        if nanos >= variant.next_sample_nanos.load(Relaxed) {
            self.sample(variant, site, nanos);
        }
        Ok(module)
    }

    fn all(&self) -> impl Iterator<Item = &Variant> {
        self.slots.iter().map_while(|slot| slot.get().map(Box::as_ref))
    }

    /// The compilation of a variant that can run `site`, which is started if need be.
    #[cold]
    fn compile_for(&self, site: &Site) -> Arc<Compilation> {
        let mut counts = self.counts.write();
        let can_run = |it: &&Variant| it.urgency == Urgency::Awaited && site.satisfies(&it.facts);
        let variant = self.all().find(can_run).unwrap_or_else(|| {
            let exact = site.lasting_facts();
            let common = counts.common.as_ref().map_or(exact.clone(), |common| common.meet(&exact));
            let is_large = site.kernel().instructions > LARGE_KERNEL_INSTRUCTIONS;
            counts.awaited += 1;
            counts.common = Some(common.clone());
            let forced = std::env::var(VARIANT_KIND_VARIABLE).unwrap_or_default();
            let facts = match (counts.awaited, forced.as_str()) {
                (MOST_AWAITED, _) | (_, "general") => Facts::default(),
                (_, "hot") => site.all_facts(),
                (_, "exact") => exact,
                (..=MOST_EXACT, _) if !is_large => exact,
                _ => common,
            };
            self.add(site, facts, Urgency::Awaited)
        });
        drop(counts);
        variant.compilation(site)
    }

    /// Adds `site` to the profile of the variant that is about to run it, which has run for `nanos`.
    #[cold]
    fn sample(&self, variant: &Variant, site: &Site, nanos: u64) {
        variant.next_sample_nanos.store(nanos + site.compile_nanos(), Relaxed);
        let mut profile = variant.profile.write();
        let seen = site.all_facts();
        let common = profile.common.take().map_or(seen.clone(), |common| common.meet(&seen));
        profile.samples += 1;
        // One long launch may earn the time, but it takes several to show what stays the same.
        let is_hot =
            nanos >= u64::from(SAMPLES_WHEN_HOT) * site.compile_nanos() && profile.samples >= 3;
        if !is_hot {
            profile.common = Some(common);
            return;
        }
        drop(profile);
        variant.next_sample_nanos.store(u64::MAX, Relaxed);
        let mut counts = self.counts.write();
        let is_new = common.count() > variant.rank && self.all().all(|it| it.facts != common);
        if is_new && counts.hot < MOST_HOT {
            counts.hot += 1;
            let hot = self.add(site, common, Urgency::Background);
            drop(counts);
            hot.compilation(site);
        }
    }

    /// The caller holds the lock of `counts`.
    fn add(&self, site: &Site, facts: Facts, urgency: Urgency) -> &Variant {
        let first_sample =
            if urgency == Urgency::Awaited { site.compile_nanos() } else { u64::MAX };
        let variant = Variant {
            rank: facts.count(),
            facts,
            urgency,
            module: OnceLock::new(),
            compilation: ForkSafe::default(),
            next_sample_nanos: AtomicU64::new(first_sample),
            profile: ForkSafe::default(),
        };
        self.slots[self.all().count()].get_or_init(|| Box::new(variant))
    }
}

impl Variant {
    /// Its code, if that is ready.
    #[inline]
    fn module(&self) -> Option<&Arc<dyn Module>> {
        self.module.get().or_else(|| {
            let module = self.compilation.read().as_ref()?.module()?.clone();
            Some(fill_once(&self.module, || module))
        })
    }

    /// Its compilation, which is started unless one has succeeded or still may. So a launch that
    /// follows a failed one tries again.
    fn compilation(&self, site: &Site) -> Arc<Compilation> {
        let mut latest = self.compilation.write();
        latest.take_if(|compilation| compilation.is_lost());
        let start = || Compilation::start(site.source, site.kernel, &self.facts, self.urgency);
        latest.get_or_insert_with(start).clone()
    }
}

impl<'a> Site<'a> {
    #[inline]
    pub fn new(
        source: &'a Arc<Source>,
        kernel: usize,
        range: &Range,
        block: &'a [u8],
        formats: &'a [KnownArgument],
    ) -> Self {
        let (dimensions, geometry) = (range.work_dim, Geometry::of(range));
        Self { source, kernel, dimensions, geometry, block, formats }
    }

    fn kernel(&self) -> &Kernel {
        &self.source.program.kernels[self.kernel]
    }

    /// About how long a variant takes to compile. It is not measured, since one from the cache
    /// takes no time.
    fn compile_nanos(&self) -> u64 {
        const FIXED_NANOS: u64 = 15_000_000;
        const INSTRUCTION_NANOS: u64 = 100_000;
        FIXED_NANOS + INSTRUCTION_NANOS * u64::from(self.kernel().instructions)
    }

    #[inline]
    fn satisfies(&self, facts: &Facts) -> bool {
        facts.geometry.follows_from(&self.geometry)
            && facts.arguments.iter().all(|known| self.argument(known.index) == Some(*known))
    }

    /// What a variant can know of the argument at `index`.
    #[inline]
    fn argument(&self, index: u32) -> Option<KnownArgument> {
        let parameter = &self.kernel().arguments[index as usize];
        match parameter.kind {
            ArgumentKind::Image(_) => self.formats.iter().find(|it| it.index == index).copied(),
            ArgumentKind::Value if !parameter.is_integer => None,
            ArgumentKind::Value | ArgumentKind::Sampler | ArgumentKind::Local => {
                let (mut value, size) = ([0; 8], parameter.size as usize);
                value
                    .get_mut(..size)?
                    .copy_from_slice(&self.block[parameter.offset as usize..][..size]);
                Some(KnownArgument { index, value: u64::from_le_bytes(value) })
            }
            _ => None,
        }
    }

    fn all_facts(&self) -> Facts {
        let arguments =
            (0..self.kernel().arguments.len() as u32).filter_map(|it| self.argument(it));
        Facts { geometry: self.geometry, arguments: arguments.collect() }
    }

    /// The facts that later launches are likely to share.
    fn lasting_facts(&self) -> Facts {
        let mut arguments = self.all_facts().arguments;
        arguments.retain(|known| {
            let parameter = &self.kernel().arguments[known.index as usize];
            matches!(parameter.kind, ArgumentKind::Image(_) | ArgumentKind::Sampler)
                || parameter.is_stride && known.value == 1
        });
        Facts { geometry: self.geometry.lasting(self.dimensions), arguments }
    }
}
