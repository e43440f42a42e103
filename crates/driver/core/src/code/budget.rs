//! Bounds how many variants a kernel gets, both in one run of the application and over all runs.
//!
//! A *baseline* variant is one that a launch waits for, having no other code. Only the first few
//! get exact facts. Each later one gets what those launches had in common, and the last gets none,
//! so it can run any launch. This is widening, as in abstract interpretation.
//!
//! The same happens once the kernel's *catalogue*, the list of its variants in the disk cache, is
//! full. A new variant then gets only what holds of all that are listed. So each has fewer facts
//! than the last, and there can be only a few more.

use sluice_abi::compile::VARIANT_KIND_VARIABLE;
use sluice_abi::facts::{Facts, KnownArgument};
use sluice_abi::program::{ArgumentKind, Kernel};
use sluice_device::Memory;
use sluice_program_cache::{Listing, Tier};

use super::site::Site;
use crate::device::Backend;

/// The most baseline variants in one run.
const MOST_BASELINE: usize = 6;
/// So many of those get exact facts. A large kernel has only one such.
const MOST_EXACT: usize = 3;
const LARGE_KERNEL_INSTRUCTIONS: u32 = 5000;
/// The most hot variants in one run.
const MOST_HOT: usize = 4;
/// One more may be compiled [ahead](super::ahead) of the first launch.
pub const MOST_VARIANTS: usize = MOST_BASELINE + MOST_HOT + 1;

/// A catalogue with so many baseline variants is full.
const MOST_LISTED_BASELINE: usize = 32;
/// Hot variants past so many are compiled, but not kept.
const MOST_LISTED_HOT: usize = 32;

/// What one kernel has spent in this run.
#[derive(Default)]
pub struct Budget {
    baseline: usize,
    hot: usize,
    /// What the launches that needed a baseline variant have in common.
    common: Option<Facts>,
}

impl Budget {
    /// Spends a baseline variant on `site`, which no earlier one can run. Gives its facts.
    /// `guess` is the kernel's [`likely_facts`].
    pub fn spend_baseline(
        &mut self,
        site: &Site,
        catalogue: &[Listing],
        guess: Option<Facts>,
    ) -> Facts {
        let exact = site.lasting_facts();
        let common = self.common.take().map_or(exact.clone(), |common| common.meet(&exact));
        self.common = Some(common.clone());
        self.baseline += 1;
        let forced = std::env::var(VARIANT_KIND_VARIABLE).unwrap_or_default();
        let wanted = match (self.baseline, forced.as_str()) {
            (MOST_BASELINE, _) | (_, "general") => return Facts::default(),
            (_, "hot") => return site.all_facts(),
            (_, "exact") => return exact,
            (..=MOST_EXACT, _) if site.kernel.instructions <= LARGE_KERNEL_INSTRUCTIONS => exact,
            _ => common,
        };
        let listed = catalogue.iter().filter(|it| it.tier == Tier::Baseline).map(|it| &it.facts);
        // An earlier run may have compiled ahead, and so never have needed the exact variant.
        let is_usable =
            |guess: &Facts| site.satisfies(guess) && listed.clone().any(|it| it == guess);
        if let Some(guess) = guess.filter(is_usable)
            && listed.clone().all(|facts| *facts != wanted)
        {
            return guess;
        }
        if listed.clone().count() < MOST_LISTED_BASELINE {
            return wanted;
        }
        let best = listed.clone().filter(|facts| site.satisfies(facts)).max_by_key(|it| it.count());
        best.cloned().unwrap_or_else(|| listed.fold(wanted, |common, facts| common.meet(facts)))
    }

    pub fn allows_hot(&self) -> bool {
        self.hot < MOST_HOT
    }

    /// Spends a hot variant, and returns whether there was one left.
    pub fn spend_hot(&mut self) -> bool {
        let is_allowed = self.allows_hot();
        self.hot += usize::from(is_allowed);
        is_allowed
    }
}

/// The facts that a large launch of `kernel` is likely to have, unless its code would depend much
/// on what cannot be foreseen, such as its images. On the CPU a large kernel has none either, since
/// a wrong guess would keep a core from the kernels for long.
pub fn likely_facts(kernel: &Kernel, backend: Backend) -> Option<Facts> {
    let is_of_images = |kind| matches!(kind, ArgumentKind::Image(_) | ArgumentKind::Sampler);
    if kernel.instructions > LARGE_KERNEL_INSTRUCTIONS && backend.memory() == Memory::Host
        || kernel.arguments.iter().any(|it| is_of_images(it.kind))
    {
        return None;
    }
    let geometry = backend.likely_geometry(kernel)?;
    let strides = (0..).zip(&kernel.arguments).filter(|(_, it)| it.is_stride);
    let arguments = strides.map(|(index, _)| KnownArgument { index, value: 1 }).collect();
    Some(Facts { geometry, arguments })
}

/// Whether the disk cache may keep a hot variant with these facts.
pub fn may_keep_hot(facts: &Facts, catalogue: &[Listing]) -> bool {
    catalogue.iter().any(|listing| listing.facts == *facts)
        || catalogue.iter().filter(|it| it.tier != Tier::Baseline).count() < MOST_LISTED_HOT
}

#[cfg(test)]
mod tests {
    use sluice_abi::facts::Geometry;
    use sluice_abi::launch::Range;

    use super::*;

    /// A different range for each `number`.
    fn range(number: u32) -> Range {
        let local_size = [1 + number % 50, 1 + number / 50 % 20, 1];
        let groups = [1 + number / 1000, 1 + number % 7 * 100, 1 + number % 3];
        let global_size = [0, 1, 2].map(|dim| u64::from(local_size[dim] * groups[dim]));
        let global_offset = [(number % 97 == 96).into(), 0, 0];
        Range { global_offset, global_size, local_size, work_dim: 3 }
    }

    fn site(kernel: &Kernel, number: u32) -> Site<'_> {
        Site {
            kernel,
            dimensions: 3,
            geometry: Geometry::of(&range(number)),
            block: &[],
            formats: &[],
        }
    }

    /// Makes these launches in one run, and returns how many variants they needed.
    fn run(launches: impl Iterator<Item = u32>, catalogue: &mut Vec<Listing>) -> usize {
        let (kernel, mut budget, mut variants) = (Kernel::default(), Budget::default(), Vec::new());
        for number in launches {
            let site = site(&kernel, number);
            if !variants.iter().any(|facts| site.satisfies(facts)) {
                variants.push(budget.spend_baseline(&site, catalogue, None));
                assert!(site.satisfies(variants.last().unwrap()));
            }
        }
        let count = variants.len();
        for facts in variants {
            let listing = Listing { facts, tier: Tier::Baseline };
            catalogue.extend(Some(listing).filter(|it| !catalogue.contains(it)));
        }
        count
    }

    #[test]
    fn one_run_of_ten_thousand_ranges_gets_a_few_variants() {
        assert!((MOST_EXACT + 1..=MOST_BASELINE).contains(&run(0..10_000, &mut Vec::new())));
    }

    #[test]
    fn ten_thousand_runs_of_one_range_each_get_a_few_more() {
        let mut catalogue = Vec::new();
        (0..10_000).for_each(|number| assert_eq!(run(number..=number, &mut catalogue), 1));
        assert!((MOST_LISTED_BASELINE..MOST_LISTED_BASELINE + 12).contains(&catalogue.len()));
    }

    #[test]
    fn a_full_catalogue_keeps_only_the_hot_variants_that_it_lists() {
        let kernel = Kernel::default();
        let facts = |number| site(&kernel, number).all_facts();
        let listing = |number| Listing { facts: facts(number), tier: Tier::Hot };
        let catalogue = Vec::from_iter((0..MOST_LISTED_HOT as u32).map(listing));
        assert!(may_keep_hot(&facts(0), &catalogue) && !may_keep_hot(&facts(99), &catalogue));
        assert!(may_keep_hot(&facts(99), &catalogue[1..]));
    }
}
