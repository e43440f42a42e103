//! A chain of kernels as a CUDA graph, which is given new parameters and launched again.
//!
//! That costs the host a third of an ordinary launch for one kernel, and a fifth for many. No call
//! here waits for a running kernel, and new parameters leave earlier launches as they were. A
//! program that repeats a sequence of launches mostly needs none, so its graph is only replayed.
//!
//! A `Grid` is one CUDA launch: a function, its sizes and its parameters. Its `described` lends
//! those to a closure as a `CUDA_KERNEL_NODE_PARAMS`. A `CurrentContext` is proof that the CUDA
//! context is current on this thread.

use std::ptr::{null, null_mut};

use cudarc::driver::sys;
use sluice_abi::gpu::GpuLaunch;
use sluice_device::Error;

use crate::context::{CurrentContext, Handle, StreamHandle};
use crate::driver::{cuda, cuda_get};
use crate::launch::{Grid, Shape};
use crate::library::{Feature, library};

/// A `CUgraphEdgeData` that leaves by a kernel's programmatic port, and has the programmatic type.
const PROGRAMMATIC_EDGE: [u8; 8] = [1, 0, 1, 0, 0, 0, 0, 0];

/// Launches of one graph never overlap, so each belongs to one stream.
pub(crate) struct Graph {
    /// The executable form names its nodes by their handles in this original graph, so that is
    /// kept.
    template: Handle<sys::CUgraph_st>,
    nodes: Vec<Node>,
    executable: Handle<sys::CUgraphExec_st>,
}

struct Node {
    handle: Handle<sys::CUgraphNode_st>,
    /// What it launches, once it has been given parameters.
    launched: Option<(Shape, GpuLaunch)>,
    arguments: Vec<u64>,
}

impl Graph {
    /// A graph that runs `grids` one after another. If the GPU `can_overlap`, each is a programmatic
    /// dependent launch. Making one of 16 takes about 200 µs.
    pub fn new(current: &CurrentContext, grids: &[Grid], can_overlap: bool) -> Result<Self, Error> {
        // SAFETY: a context is current.
        let template = Handle(unsafe { cuda_get!(cuGraphCreate(0))? });
        let mut graph = Self { template, nodes: Vec::new(), executable: Handle(null_mut()) };
        match graph.build(grids, can_overlap && library().lacks(Feature::EdgeData).is_none()) {
            Ok(()) => Ok(graph),
            Err(error) => {
                graph.destroy(current);
                Err(error)
            }
        }
    }

    fn build(&mut self, grids: &[Grid], overlaps: bool) -> Result<(), Error> {
        let template = self.template.0;
        for grid in grids {
            let last = self.nodes.last().map(|last| &raw const last.handle.0);
            // The driver refuses an empty list unless it is null.
            let (after, count) = last.filter(|_| !overlaps).map_or((null(), 0), |last| (last, 1));
            // SAFETY: the graph and its last node are live, and the driver copies the description.
            let node = grid.described(|it| unsafe {
                cuda_get!(cuGraphAddKernelNode_v2(template, after, count, it))
            })?;
            if let Some(last) = last.filter(|_| overlaps) {
                let edge = &PROGRAMMATIC_EDGE;
                // SAFETY: both nodes are kernels of this graph.
                unsafe {
                    cuda!(cuGraphAddDependencies_v2(template, last, &raw const node, edge, 1))?
                };
            }
            self.nodes.push(Node { handle: Handle(node), launched: None, arguments: Vec::new() });
        }
        // SAFETY: the graph is live.
        self.executable =
            Handle(unsafe { cuda_get!(cuGraphInstantiateWithFlags(self.template.0, 0))? });
        Ok(())
    }

    /// Puts as many grids as the graph was made from on its stream.
    ///
    /// # Safety
    /// As for [`Grid::on_stream`].
    pub unsafe fn launch(
        &mut self,
        _: &CurrentContext,
        stream: StreamHandle,
        grids: &[Grid],
    ) -> Result<(), Error> {
        // SAFETY: the graph is live, and the driver copies each description.
        unsafe {
            for (node, grid) in self.nodes.iter_mut().zip(grids) {
                let wanted = Some((grid.shape, grid.header));
                if node.launched == wanted && node.arguments == grid.arguments {
                    continue;
                }
                node.launched = None;
                grid.described(|it| {
                    cuda!(cuGraphExecKernelNodeSetParams_v2(self.executable.0, node.handle.0, it))
                })?;
                node.launched = wanted;
                grid.arguments.clone_into(&mut node.arguments);
            }
            cuda!(cuGraphLaunch(self.executable.0, stream.0))
        }
    }

    /// Frees it, once its launches have ended.
    pub fn destroy(self, _: &CurrentContext) {
        // SAFETY: both handles are this graph's, and the driver refuses a null one.
        unsafe {
            let _ = cuda!(cuGraphExecDestroy(self.executable.0));
            let _ = cuda!(cuGraphDestroy(self.template.0));
        }
    }
}
