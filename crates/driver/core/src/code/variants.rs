//! The *variants* of one kernel, each of which is its code for some facts of a launch. This is a
//! polymorphic inline cache with tiered compilation.
//!
//! A launch runs the most specialised variant whose facts hold for it. If there is none, it takes
//! one from the disk cache. Failing that, a *baseline* variant is compiled for its group size,
//! image formats and samplers, and the launch waits. Once a variant is *hot*, having run for many
//! times as long as compiling takes, another is made in the background for all that has stayed the
//! same, integer arguments included. Later runs of the application start with that one.
//!
//! Invariant: a kernel has at most [`MOST_VARIANTS`], however its launches differ. `budget` sees to
//! that.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use sluice_abi::facts::Facts;
use sluice_device::{Module, RunTime};
use sluice_os::{ForkSafe, fill_once};
use sluice_program_cache::{Listing, Tier};

use super::ahead;
use super::budget::{self, Budget, MOST_VARIANTS};
use super::compilation::{Compilation, Order};
use super::profile::{Profile, Standing};
use super::site::Site;
use super::source::Source;
use crate::compile_threads::Urgency;

/// The variants of one kernel, in the order in which they were wanted.
pub struct Variants {
    source: Arc<Source>,
    /// The kernel's index in its program.
    kernel: usize,
    /// Filled from the first on, under the lock of `state`, and read with no lock.
    slots: [OnceLock<Box<Variant>>; MOST_VARIANTS],
    /// What the disk cache listed when the kernel was first launched.
    catalogue: OnceLock<Vec<Listing>>,
    /// Whether it has been given an argument.
    is_expected: AtomicBool,
    state: ForkSafe<State>,
}

#[derive(Default)]
struct State {
    budget: Budget,
    /// For each slot that is filled.
    profiles: Vec<Profile>,
    trials: Vec<Trial>,
}

/// A comparison of a new hot variant with the one that it is to replace, by their slots.
struct Trial {
    hot: usize,
    incumbent: usize,
    standing: Standing,
}

struct Variant {
    slot: usize,
    facts: Facts,
    /// Those that its code turned out to need, once it is loaded. They may be fewer.
    needed: OnceLock<Facts>,
    /// How many facts it has.
    rank: usize,
    /// No launch waits for a hot variant, since another can run it meanwhile, nor for one that is
    /// compiled ahead, which may be far back in the queue.
    urgency: Urgency,
    /// False while it is suspended, or once it is rejected, for being slow.
    may_run: AtomicBool,
    module: OnceLock<Arc<dyn Module>>,
    /// The latest attempt, until one succeeds.
    compilation: ForkSafe<Option<Arc<Compilation>>>,
    /// The run time at which the next launch is sampled.
    next_sample_nanos: AtomicU64,
}

type Selection<'a> = Result<&'a Arc<dyn Module>, Arc<Compilation>>;

impl Variants {
    pub fn new(source: Arc<Source>, kernel: usize) -> Self {
        let (slots, catalogue, is_expected, state) = Default::default();
        Self { source, kernel, slots, catalogue, is_expected, state }
    }

    /// Notes that the kernel has been given an argument. Returns whether that is its first.
    #[inline]
    pub fn becomes_expected(&self) -> bool {
        !self.is_expected.load(Relaxed) && !self.is_expected.swap(true, Relaxed)
    }

    /// Starts a variant for the kernel's [likeliest launch](ahead), unless it has been launched, in
    /// this run or an earlier one.
    pub fn compile_ahead(&self) {
        let Some(facts) = self.likely_facts() else { return };
        if !self.catalogue().is_empty() {
            return;
        }
        let mut state = self.state.write();
        if state.profiles.is_empty() {
            let variant = self.add(&mut state, facts, Urgency::Speculative);
            drop(state);
            self.compile(variant, Some(Tier::Baseline));
        }
    }

    /// The code for `site`, or else the compilation that it must wait for.
    #[inline]
    pub fn select(&self, site: &Site) -> Selection<'_> {
        let (mut best, mut unready): (Option<(&Variant, _)>, _) = (None, None);
        for variant in self.all() {
            if best.is_none_or(|(best, _)| best.rank < variant.rank)
                && variant.may_run.load(Relaxed)
                && site.satisfies(variant.needed.get().unwrap_or(&variant.facts))
                && let Some(module) = variant.module()
            {
                // Faster code is not worth a wait for other kernels.
                let is_ready = variant.urgency != Urgency::Background || module.is_ready();
                *(if is_ready { &mut best } else { &mut unready }) = Some((variant, module));
            }
        }
        let Some((variant, module)) = best.or(unready) else { return self.find_or_compile(site) };
        let time = module.run_time(0);
        if time.nanos >= variant.next_sample_nanos.load(Relaxed) {
            self.sample(variant, site, time);
        }
        Ok(module)
    }

    fn likely_facts(&self) -> Option<Facts> {
        budget::likely_facts(&self.source.program.kernels[self.kernel], self.source.backend)
    }

    fn all(&self) -> impl Iterator<Item = &Variant> {
        self.slots.iter().map_while(|slot| slot.get().map(Box::as_ref))
    }

    fn catalogue(&self) -> &[Listing] {
        fill_once(&self.catalogue, || self.source.catalogue(self.kernel)).as_slice()
    }

    /// Takes code for `site` from the disk cache, or else has some compiled. Reading the cache here
    /// takes less time than starting a thread to do it.
    #[cold]
    fn find_or_compile(&self, site: &Site) -> Selection<'_> {
        self.guess_from_cache(site);
        // A guess may serve more launches than it was made for.
        let guess = self.all().next().filter(|it| it.urgency == Urgency::Speculative);
        let guessed = guess.and_then(|guess| guess.module().zip(guess.needed.get()));
        if let Some((module, _)) = guessed.filter(|(_, needed)| site.satisfies(needed)) {
            return Ok(module);
        }
        let catalogue = self.catalogue();
        if let Some(module) = self.find_hot(site, 0) {
            return Ok(module);
        }
        let mut state = self.state.write();
        let can_run = |it: &&Variant| it.urgency == Urgency::Awaited && site.satisfies(&it.facts);
        let (variant, is_new) = match self.all().find(can_run) {
            Some(variant) => (variant, false),
            None => {
                let facts = state.budget.spend_baseline(site, catalogue, self.likely_facts());
                (self.add(&mut state, facts, Urgency::Awaited), true)
            }
        };
        drop(state);
        // The guess comes too late. With no handle left, it is skipped unless it has begun.
        if let Some(guess) = guess {
            guess.compilation.write().take_if(|compilation| compilation.module().is_none());
        }
        if is_new && let Some(module) = self.source.find(self.kernel, &variant.facts) {
            variant.fill(module);
        }
        if let Some(module) = variant.module() {
            return Ok(module);
        }
        let compilation = self.compile(variant, Some(Tier::Baseline));
        // Code that was tuned for a larger launch costs a small one far less than a wait would.
        if let Some((module, _)) = guessed.filter(|(_, needed)| site.tolerates(needed)) {
            return Ok(module);
        }
        ahead::compile_expected();
        Err(compilation)
    }

    /// At a kernel's first launch, takes for a guess a variant that an earlier run made for a launch
    /// of another size, unless one was made for this launch.
    fn guess_from_cache(&self, site: &Site) {
        let listed = || self.catalogue().iter().filter(|it| it.tier == Tier::Baseline);
        if self.all().next().is_none()
            && !listed().any(|it| site.satisfies(&it.facts))
            && let Some(Listing { facts, .. }) = listed().find(|it| site.tolerates(&it.facts))
            && let Some(module) = self.source.find(self.kernel, facts)
        {
            let mut state = self.state.write();
            if state.profiles.is_empty() {
                self.add(&mut state, facts.clone(), Urgency::Speculative).fill(module);
            }
        }
    }

    /// Loads the best hot variant for `site` that an earlier run has left, if it has more facts
    /// than `rank`.
    fn find_hot(&self, site: &Site, rank: usize) -> Option<&Arc<dyn Module>> {
        let listed = self.catalogue().iter().filter(|it| it.tier == Tier::Hot).map(|it| &it.facts);
        let facts = listed.filter(|it| site.satisfies(it)).max_by_key(|it| it.count())?;
        if facts.count() <= rank || self.has(facts) || !self.state.read().budget.allows_hot() {
            return None;
        }
        let module = self.source.find(self.kernel, facts)?;
        let variant = self.add_hot(&mut self.state.write(), facts.clone())?;
        Some(variant.fill(module))
    }

    /// Adds `site` to the profile of the variant that is about to run it, which has run for `time`.
    #[cold]
    fn sample(&self, variant: &Variant, site: &Site, time: RunTime) {
        let (period_nanos, catalogue) = (self.source.compile_nanos(self.kernel), self.catalogue());
        variant.next_sample_nanos.store(time.nanos + period_nanos, Relaxed);
        self.find_hot(site, variant.rank);

        let mut state = self.state.write();
        let common = state.profiles[variant.slot].sample(site.all_facts(), time, period_nanos);
        let rejected = self.judge(&mut state);
        let is_promising = |facts: &Facts| {
            facts.count() > variant.rank
                && !catalogue.iter().any(|it| it.tier == Tier::Rejected && it.facts == *facts)
        };
        let hot = common.filter(is_promising).and_then(|facts| self.add_hot(&mut state, facts));
        state.trials.extend(hot.map(|hot| Trial {
            hot: hot.slot,
            incumbent: variant.slot,
            standing: Standing::OnTrial,
        }));
        drop(state);

        let is_kept = |variant: &Variant| budget::may_keep_hot(&variant.facts, catalogue);
        for slow in rejected {
            self.source.reject(self.kernel, &slow.facts, is_kept(slow));
        }
        if let Some(hot) = hot {
            self.compile(hot, is_kept(hot).then_some(Tier::Hot));
        }
    }

    /// Takes each trial a step further, and gives the variants that have just been rejected.
    fn judge(&self, State { profiles, trials, .. }: &mut State) -> Vec<&Variant> {
        let mut rejected = Vec::new();
        for (trial, hot) in
            trials.iter_mut().filter_map(|it| self.all().nth(it.hot).map(|hot| (it, hot)))
        {
            // The incumbent was there first.
            let (earlier, rest) = profiles.split_at_mut(trial.hot);
            trial.standing = trial.standing.next(&rest[0], &mut earlier[trial.incumbent]);
            hot.may_run.store(trial.standing.may_run(), Relaxed);
            if trial.standing == Standing::Rejected {
                rejected.push(hot);
            }
        }
        trials.retain(|trial| matches!(trial.standing, Standing::OnTrial | Standing::Suspended));
        rejected
    }

    fn has(&self, facts: &Facts) -> bool {
        self.all().any(|variant| variant.facts == *facts)
    }

    /// Adds a hot variant, unless it is there already or the budget is spent.
    fn add_hot(&self, state: &mut State, facts: Facts) -> Option<&Variant> {
        let is_wanted = !self.has(&facts) && state.budget.spend_hot();
        is_wanted.then(|| self.add(state, facts, Urgency::Background))
    }

    fn add(&self, state: &mut State, facts: Facts, urgency: Urgency) -> &Variant {
        let slot = state.profiles.len();
        state.profiles.push(Profile::default());
        let variant = Variant {
            slot,
            rank: facts.count(),
            facts,
            needed: OnceLock::new(),
            urgency,
            may_run: AtomicBool::new(true),
            module: OnceLock::new(),
            compilation: ForkSafe::default(),
            next_sample_nanos: AtomicU64::new(self.source.compile_nanos(self.kernel)),
        };
        self.slots[slot].get_or_init(|| Box::new(variant))
    }

    /// The compilation of `variant`, which is started unless one has succeeded or still may. So a
    /// launch that follows a failed one tries again. The disk cache keeps it if it has a `tier`.
    fn compile(&self, variant: &Variant, tier: Option<Tier>) -> Arc<Compilation> {
        let mut latest = variant.compilation.write();
        latest.take_if(|compilation| compilation.is_lost());
        let start = || {
            let order = Order { kernel: self.kernel, facts: variant.facts.clone(), tier };
            Compilation::start(self.source.clone(), order, variant.urgency)
        };
        latest.get_or_insert_with(start).clone()
    }
}

impl Variant {
    /// Its code, if that is ready.
    #[inline]
    fn module(&self) -> Option<&Arc<dyn Module>> {
        self.module.get().or_else(|| {
            let module = self.compilation.read().as_ref()?.module()?.clone();
            Some(self.fill(module))
        })
    }

    fn fill(&self, module: Arc<dyn Module>) -> &Arc<dyn Module> {
        let mut needed = self.facts.clone();
        needed.geometry.grid = module.program().kernels[0].geometry.grid;
        fill_once(&self.needed, || needed);
        fill_once(&self.module, || module)
    }
}
