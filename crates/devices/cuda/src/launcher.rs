//! Launching kernels on one stream at the least cost to the host, by caching CUDA graphs and by
//! batching.
//!
//! A kernel that keeps coming with the same [`Shape`], or launch configuration, gets a [`Graph`] of
//! its own. Kernels that come faster than the driver can launch them are collected into a *launch
//! batch*, which goes as one graph. A kernel is held for a batch only while launches follow each
//! other at once, or the GPU is far behind, so the GPU is seldom left idle.
//!
//! A `Grid` is one CUDA launch, a *job* is a submitted OpenCL command, and a *burst* is a run of
//! launches in quick succession. A `CurrentContext` is proof that the CUDA context is current on
//! this thread.

use std::time::{Duration, Instant};

use sluice_device::Error;

use crate::context::{CurrentContext, StreamHandle};
use crate::graph::Graph;
use crate::launch::{Grid, Shape};
use crate::library::{Feature, library};

/// How many kernels make a launch batch.
pub(crate) const BATCH_SIZE: usize = 16;
/// If launches follow each other sooner than this, the driver's part of each, with its signal and
/// any timestamp, is a large share of the program's time.
const BURST_INTERVAL: Duration = Duration::from_micros(10);
/// With more jobs than this on a stream, the GPU itself is behind, and not just the host in
/// noticing which have ended.
const BACKLOG: usize = 128;
/// So many launches of one shape repay the making of a graph.
const REPEATS_WORTH_A_GRAPH: u32 = 64;
/// How many kernels are remembered.
const MOST_KNOWN: usize = 32;

pub(crate) struct Launcher {
    known: Vec<KnownKernel>,
    /// The index in `known` of the next to be evicted, first in, first out.
    oldest: usize,
    batch_graph: Option<Graph>,
    last_launch: Instant,
    /// A saturating counter that detects bursts. It rises with each launch that comes within
    /// [`BURST_INTERVAL`] of the last, and falls faster with each other. So a burst outlasts a
    /// pause, such as the one in which its thread ends finished commands.
    burst_score: usize,
}

/// A kernel that has been launched on this stream.
struct KnownKernel {
    shape: Shape,
    repeats: u32,
    graph: Option<Graph>,
}

impl Launcher {
    pub fn new() -> Self {
        let last_launch = Instant::now();
        Self { known: Vec::new(), oldest: 0, batch_graph: None, last_launch, burst_score: 0 }
    }

    /// Whether a kernel that comes now, behind `ahead` jobs, should wait for a launch batch. The
    /// first ones of a burst do not, which gives the GPU something to do. Nor does one that is new
    /// here: the driver may refuse it, and the failure of a batched job also fails those that were
    /// batched after it.
    pub fn should_wait(&mut self, shape: &Shape, ahead: usize) -> bool {
        self.burst_score = if ahead > 0 && self.last_launch.elapsed() < BURST_INTERVAL {
            (self.burst_score + 1).min(2 * BATCH_SIZE)
        } else {
            self.burst_score.saturating_sub(BATCH_SIZE / 4)
        };
        (self.is_in_burst() || ahead > BACKLOG) && self.find(shape).is_some()
    }

    /// Whether launches are coming in quick succession.
    pub fn is_in_burst(&self) -> bool {
        self.burst_score > BATCH_SIZE
    }

    /// Notes that the last kernel has been dealt with.
    pub fn note_launch(&mut self) {
        self.last_launch = Instant::now();
    }

    /// Notes that the host now waits, or does other things.
    pub fn end_burst(&mut self) {
        self.burst_score = 0;
    }

    /// Launches one kernel. It `may_overlap` if the GPU can do that, and the stream's last operation
    /// is a kernel that may still be running.
    ///
    /// # Safety
    /// As for [`Grid::on_stream`].
    pub unsafe fn launch(
        &mut self,
        current: &CurrentContext,
        stream: StreamHandle,
        grid: Grid,
        may_overlap: bool,
    ) -> Result<(), Error> {
        // SAFETY: the caller vouches for the grid, and for the GPU.
        let directly = || unsafe { grid.launch(current, stream, may_overlap) };
        let Some(index) = self.find(&grid.shape) else {
            directly()?;
            self.remember(current, grid.shape);
            return Ok(());
        };
        let known = &mut self.known[index];
        known.repeats = if known.shape == grid.shape { known.repeats.saturating_add(1) } else { 0 };
        known.shape = grid.shape;
        // A graph costs the host less, but leaves a longer gap after a running kernel.
        let is_by_graph = !may_overlap
            && known.repeats >= REPEATS_WORTH_A_GRAPH
            // SAFETY: as above.
            && unsafe { launch_chain(&mut known.graph, current, stream, std::iter::once(grid)) };
        if is_by_graph { Ok(()) } else { directly() }
    }

    /// Launches [`BATCH_SIZE`] kernels, or none of them. Returns whether it did.
    ///
    /// # Safety
    /// As for [`Grid::on_stream`].
    pub unsafe fn launch_batch<'a>(
        &mut self,
        current: &CurrentContext,
        stream: StreamHandle,
        grids: impl Iterator<Item = Grid<'a>> + Clone,
    ) -> bool {
        // SAFETY: the caller vouches for the grids.
        unsafe { launch_chain(&mut self.batch_graph, current, stream, grids) }
    }

    /// Forgets every kernel, as must be done before a module is unloaded.
    pub fn forget(&mut self, current: &CurrentContext) {
        let graphs = self.known.drain(..).filter_map(|known| known.graph);
        graphs.chain(self.batch_graph.take()).for_each(|graph| graph.destroy(current));
    }

    fn find(&self, shape: &Shape) -> Option<usize> {
        self.known.iter().position(|known| known.shape.function == shape.function)
    }

    fn remember(&mut self, current: &CurrentContext, shape: Shape) {
        let known = KnownKernel { shape, repeats: 0, graph: None };
        if self.known.len() < MOST_KNOWN {
            return self.known.push(known);
        }
        let forgotten = std::mem::replace(&mut self.known[self.oldest], known);
        self.oldest = (self.oldest + 1) % MOST_KNOWN;
        forgotten.graph.into_iter().for_each(|graph| graph.destroy(current));
    }
}

/// Launches `grids` through `graph`, which is made from the first that come. Returns whether it
/// did.
///
/// A graph is only a quicker way, so its errors are left for an ordinary launch to meet. Making one
/// and first launching it take device memory, which a program may have used up.
///
/// # Safety
/// As for [`Grid::on_stream`].
unsafe fn launch_chain<'a>(
    graph: &mut Option<Graph>,
    current: &CurrentContext,
    stream: StreamHandle,
    grids: impl Iterator<Item = Grid<'a>> + Clone,
) -> bool {
    if graph.is_none() && library().lacks(Feature::Graphs).is_none() {
        *graph = Graph::new(current, grids.clone()).ok();
    }
    // SAFETY: the caller vouches for the grids.
    graph.as_mut().is_some_and(|graph| unsafe { graph.launch(current, stream, grids) }.is_ok())
}
