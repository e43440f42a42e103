//! Merges several timelines (each a [`Scene`]) into one, such as those of an MPI job's ranks, and
//! lines them up by the wall clocks of the machines that they ran on. A *run* is what one `sluice
//! trace` saw. A scene's *slices* are its spans of time, and its *arrows* join those. Both are
//! lists that other parts index, so merging appends the lists and shifts the indices.
//!
//! A run has a *panel* for each process, whose *tracks* hold *lanes* (rows) of slice indices, or
//! samples of a counter. A scene's `origin` is its first moment by its own clock, and its `start`
//! is that moment by the wall clock.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use crate::scene::{Arrow, Run, Scene, Slice, SliceId};

/// Ranks that are this many nanoseconds apart hardly ran together.
const FAR_APART: u64 = 10_000_000_000;

/// Gathers scenes. Until it is finished, its times are those of the wall clock.
#[derive(Default)]
pub struct Merger {
    whole: Scene,
    scene_count: usize,
    /// Which scene each run came in, by its first process and the time of its first slice.
    sources: HashMap<(Option<u32>, u64), usize>,
}

/// A run that had been added already.
pub struct Repeated {
    /// Its rank, or else its command.
    pub name: String,
    /// The index of the scene that first had it.
    pub earlier: usize,
}

impl Merger {
    /// Adds the runs of `scene`.
    pub fn add(&mut self, scene: Scene) -> Result<(), Repeated> {
        let Scene { origin, start, names, launches, slices, arrows, runs } = scene;
        let whole = &mut self.whole;
        let (first_name, first_slice) = (whole.names.len() as u32, whole.slices.len() as SliceId);
        let shift = |time: u64| start + time.saturating_sub(origin);
        let first_launch = whole.launches.len() as u32;
        whole.names.extend(names);
        whole.launches.extend(launches);
        whole.slices.extend(slices.into_iter().map(|slice| Slice {
            start: shift(slice.start),
            end: shift(slice.end),
            queued: shift(slice.queued),
            name: first_name + slice.name,
            launch: slice.launch.map(|launch| first_launch + launch),
            ..slice
        }));
        whole.arrows.extend(arrows.into_iter().map(|arrow| Arrow {
            from: first_slice + arrow.from,
            to: first_slice + arrow.to,
            ..arrow
        }));
        for mut run in runs {
            for track in run.tracks_mut() {
                track.lanes.iter_mut().flatten().for_each(|id| *id += first_slice);
                track.samples.iter_mut().for_each(|(time, _)| *time = shift(*time));
            }
            let began = span(whole, &run).map_or(start, |span| span.start);
            let process = run.panels.first().map(|panel| panel.process);
            if let Some(earlier) = self.sources.insert((process, began), self.scene_count) {
                return Err(Repeated { name: run.name(), earlier });
            }
            whole.runs.push(run);
        }
        self.scene_count += 1;
        Ok(())
    }

    /// Why the ranks so far may not be those of one whole job.
    pub fn warnings(&self) -> Vec<String> {
        let runs = || self.whole.runs.iter().filter(|run| run.rank.is_some());
        let ranks = Vec::from_iter(runs().flat_map(|run| &run.rank));
        let Some(count) = ranks.first().map(|rank| rank.count) else { return Vec::new() };
        let indices = BTreeSet::from_iter(ranks.iter().map(|rank| rank.index));
        if indices.len() < ranks.len() || ranks.iter().any(|rank| rank.count != count) {
            return vec!["these ranks are from more than one job".into()];
        }

        let mut warnings = Vec::new();
        if let Some(missing) = (0..count).find(|index| !indices.contains(index)) {
            let found = indices.len();
            warnings.push(format!("this has {found} of {count} ranks; rank {missing} is missing"));
        }
        let spans = || runs().filter_map(|run| Some((run, span(&self.whole, run)?)));
        if let Some((early, ended)) = spans().min_by_key(|(_, span)| span.end)
            && let Some((late, began)) = spans().max_by_key(|(_, span)| span.start)
            && let gap @ FAR_APART.. = began.start.saturating_sub(ended.end)
        {
            warnings.push(format!(
                "{} ended {} before {} began; a file may be left from another job, or the \
                 machines' clocks may differ",
                early.name(),
                sluice_text::time(gap as f64),
                late.name(),
            ));
        }
        warnings
    }

    /// The scene, with ranks in their order.
    pub fn finish(self) -> Scene {
        let mut scene = self.whole;
        scene.runs.sort_by_key(|run| run.rank.as_ref().map(|rank| rank.index));
        scene.start = self.sources.into_keys().map(|(_, began)| began).min().unwrap_or(0);
        scene.origin = scene.start;
        scene
    }
}

/// From the first of a run's slices to the last, if it has any.
fn span(scene: &Scene, run: &Run) -> Option<Range<u64>> {
    let ids = run.tracks().flat_map(|track| &track.lanes).flatten();
    let spans = ids.map(|&id| &scene.slices[id as usize]).map(|slice| slice.queued..slice.end);
    spans.reduce(|all, one| all.start.min(one.start)..all.end.max(one.end))
}
