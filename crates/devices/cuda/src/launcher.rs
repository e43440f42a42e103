//! Launching kernels on one stream at the least cost to the host, by batching them and by caching
//! CUDA graphs.
//!
//! Kernels that come in quick succession are collected into a *launch batch*, which goes as one
//! [`Graph`]. The batches of a burst double in length, so the GPU is never kept waiting for much
//! longer than the burst has lasted. A sequence of [`Shape`]s, or launch configurations, that keeps
//! coming gets a graph of its own, even if it is only one. Other batches share a graph for their
//! length.
//!
//! A `Grid` is one CUDA launch, a *job* is a submitted OpenCL command, and a *burst* is a run of
//! launches in quick succession. A `CurrentContext` is proof that the CUDA context is current on
//! this thread.

use std::hash::{Hash, Hasher};
use std::time::{Duration, Instant};

use cudarc::driver::sys::CUfunc_st;
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use sluice_device::Error;

use crate::context::{CurrentContext, Handle, StreamHandle};
use crate::graph::Graph;
use crate::launch::{Grid, Shape};
use crate::library::{Feature, library};

/// The most jobs in a launch batch.
pub(crate) const BATCH_SIZE: usize = 16;
/// If launches follow each other sooner than this, the driver's part of each, with its signal and
/// any timestamp, is a large share of the program's time.
const BURST_INTERVAL: Duration = Duration::from_micros(10);
/// So long with no launch means that a burst is over.
pub(crate) const BURST_GAP: Duration = Duration::from_micros(15);
/// With more jobs than this on a stream, the GPU itself is behind, and not just the host in
/// noticing which have ended.
const BACKLOG: usize = 128;
/// A sequence that has come so often is likely to repay the making of a graph, which costs as much as
/// a few dozen launches.
const USES_WORTH_A_GRAPH: u32 = 8;
/// A batch of this many grids gains from a graph even if each node must change its function.
const SHORTEST_SHARED: usize = 4;
/// Where a shared graph can serve, a graph of its own saves a sequence less, and so needs more use.
const USES_WORTH_A_SECOND_GRAPH: u32 = 64;
/// The most sequences that are remembered. Then all are forgotten.
const MOST_SEQUENCES: usize = 512;

pub(crate) struct Launcher {
    /// Whether the GPU can overlap a kernel's launch with the end of the one before it.
    can_overlap: bool,
    /// The kernels that have been launched on this stream.
    known: FxHashSet<Handle<CUfunc_st>>,
    sequences: FxHashMap<Key, Sequence>,
    last_launch: Instant,
    /// A saturating counter that detects bursts. It rises with each launch that comes within
    /// [`BURST_INTERVAL`] of the last, and falls faster with each other. So a burst outlasts a
    /// pause, such as the one in which its thread ends finished commands.
    burst_score: usize,
}

/// A number of grids, and the hash of their shapes unless any will do. Sequences whose hashes
/// collide only share a graph.
type Key = (usize, Option<u64>);

#[derive(Default)]
struct Sequence {
    /// How often it has come, since the last attempt to make its graph.
    uses: u32,
    graph: Option<Graph>,
}

impl Launcher {
    pub fn new(can_overlap: bool) -> Self {
        let (known, sequences) = Default::default();
        Self { can_overlap, known, sequences, last_launch: Instant::now(), burst_score: 0 }
    }

    /// The length of the batch that a kernel should wait for, if it comes now behind `ahead` jobs.
    /// There is none for a kernel that is new here: the driver may refuse it, and the failure of a
    /// batched job also fails those that were batched after it.
    pub fn batch_length(&mut self, shape: &Shape, ahead: usize) -> Option<usize> {
        self.burst_score = if ahead > 0 && self.last_launch.elapsed() < BURST_INTERVAL {
            (self.burst_score + 1).min(2 * BATCH_SIZE)
        } else {
            self.burst_score.saturating_sub(BATCH_SIZE / 4)
        };
        // This gives lengths of 1, 2, 4, 8 and then 16.
        let length = if ahead > BACKLOG { BATCH_SIZE } else { 1 << (self.burst_score + 1).ilog2() };
        self.known.contains(&shape.function).then_some(length.min(BATCH_SIZE))
    }

    /// Whether launches have been coming in quick succession for some time.
    pub fn is_in_burst(&self) -> bool {
        self.burst_score > BATCH_SIZE
    }

    pub fn is_burst_over(&self) -> bool {
        self.last_launch.elapsed() > BURST_GAP
    }

    /// Notes that the last kernel has been dealt with.
    pub fn note_launch(&mut self) {
        self.last_launch = Instant::now();
    }

    /// Notes that the host now waits, or does other things.
    pub fn end_burst(&mut self) {
        self.burst_score = 0;
    }

    /// Launches `grids` in order. The first `follows_kernel` if the stream's last operation is a
    /// kernel that may still be running. An error comes with the number that were launched.
    ///
    /// # Safety
    /// As for [`Grid::on_stream`].
    pub unsafe fn launch(
        &mut self,
        current: &CurrentContext,
        stream: StreamHandle,
        grids: &[Grid],
        follows_kernel: bool,
    ) -> Result<(), (usize, Error)> {
        // A graph costs the host less, but leaves a longer gap after a running kernel.
        if !(grids.len() == 1 && follows_kernel && self.can_overlap)
            && let Some(graph) = self.graph_for(current, grids)
            // SAFETY: the caller vouches for the grids.
            && unsafe { graph.launch(current, stream, grids) }.is_ok()
        {
            return Ok(());
        }
        for (index, grid) in grids.iter().enumerate() {
            let may_overlap = self.can_overlap && (follows_kernel || index > 0);
            // SAFETY: as above, and the GPU can overlap if it is asked to.
            unsafe { grid.launch(current, stream, may_overlap) }.map_err(|error| (index, error))?;
            self.known.insert(grid.shape.function);
        }
        Ok(())
    }

    /// Forgets every kernel, as must be done before a module is unloaded.
    pub fn forget(&mut self, current: &CurrentContext) {
        self.known.clear();
        self.forget_sequences(current);
    }

    fn forget_sequences(&mut self, current: &CurrentContext) {
        let graphs = self.sequences.drain().filter_map(|(_, sequence)| sequence.graph);
        graphs.for_each(|graph| graph.destroy(current));
    }

    /// Counts `grids`, and gives a graph for them if they have earned one.
    fn graph_for(&mut self, current: &CurrentContext, grids: &[Grid]) -> Option<&mut Graph> {
        if self.sequences.len() >= MOST_SEQUENCES {
            self.forget_sequences(current);
        }
        let mut hasher = FxHasher::default();
        grids.iter().for_each(|grid| grid.shape.hash(&mut hasher));
        let (own, shared) = ((grids.len(), Some(hasher.finish())), (grids.len(), None));
        let can_overlap = self.can_overlap;
        let mut earns = |key, worth| {
            let found = self.sequences.entry(key).or_default();
            found.uses = found.uses.saturating_add(1);
            // A graph is only a quicker way, so its errors are left for an ordinary launch to meet.
            // Making one and first launching it take device memory, which may have been used up.
            if found.graph.is_none()
                && found.uses >= worth
                && library().lacks(Feature::Graphs).is_none()
            {
                let graph = Graph::new(current, grids, can_overlap).ok();
                *found = Sequence { uses: 0, graph };
            }
            found.graph.is_some().then_some(key)
        };
        let key = match grids.len() {
            ..SHORTEST_SHARED => earns(own, USES_WORTH_A_GRAPH),
            _ => {
                earns(own, USES_WORTH_A_SECOND_GRAPH).or_else(|| earns(shared, USES_WORTH_A_GRAPH))
            }
        };
        self.sequences.get_mut(&key?)?.graph.as_mut()
    }
}
