//! The kinds of command in a random graph. Each is enqueued on the device, and also applied to the
//! *model*, a copy of the buffers on the host that says what the result must be.
//!
//! A *doomed* command is one that depends on a user event that will fail, so it must change
//! nothing. A *hidden* failure is one that only callbacks have been told of. `salt` is a random
//! number that makes each command's data differ.
//!
//! A `Graph` is one random set of OpenCL commands and their dependencies, and `shared` is what the
//! graphs of all threads have in common. A `Span` is a range of a buffer's equal *parts*.
//! `expected` records what host memory and callbacks must find, to be checked at the end. A *gate*
//! is a user event, which `open` completes.

use std::ops::Range;
use std::ptr::{null, null_mut};
use std::slice;

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::{Graph, Span, end_status};
use crate::sys::*;
use crate::{Buffer, Cl, Event, Kernel, Queue, with_wait_list};

/// The kernel of every launch. `FACTOR` is a build option, with the value of `shared.factor`.
pub const MIX: &str = "kernel void run(global const uint *from, global uint *to, uint salt) {
    size_t i = get_global_id(0);
    to[i] = to[i] * FACTOR + (from[get_global_size(0) - 1 - i] ^ salt);
}";

/// What the kernel [`MIX`] does.
fn mix(from: &[u32], to: &mut [u32], factor: u32, salt: u32) {
    for (value, other) in to.iter_mut().zip(from.iter().rev()) {
        *value = value.wrapping_mul(factor).wrapping_add(other ^ salt);
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Write,
    Read,
    Fill,
    Copy,
    Launch,
    Map,
    MixIntoCommon,
    Marker,
    Barrier,
}

impl Action {
    /// What to draw from. An action that is repeated is drawn more often.
    pub const CHOICES: &[Self] = {
        use Action::*;
        &[
            Write,
            Read,
            Read,
            Fill,
            Copy,
            Launch,
            Launch,
            Launch,
            Map,
            MixIntoCommon,
            Marker,
            Barrier,
        ]
    };

    pub fn reads(self) -> bool {
        matches!(self, Self::Read | Self::Copy | Self::Launch | Self::MixIntoCommon)
    }

    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Fill | Self::Copy | Self::Launch | Self::Map)
    }
}

/// A buffer that the graphs of all threads change in turn, each after the last one's event.
pub struct CommonBuffer {
    buffer: Buffer<u32>,
    model: Vec<u32>,
    last: Event,
}

impl CommonBuffer {
    pub fn new(cl: &Cl) -> Self {
        let model = vec![0; cl.sub_buffer_step()];
        Self { buffer: cl.buffer(&model), model, last: cl.queue.marker(&[]) }
    }
}

impl Graph<'_> {
    /// Enqueues the command, and unless it is doomed applies it to the model.
    pub(super) fn perform(
        &mut self,
        action: Action,
        queue_index: usize,
        [from, to]: [&Span; 2],
        after: &[&Event],
        is_doomed: bool,
    ) -> Event {
        let (read, written) = (self.elements(from), self.elements(to));
        let (source, target) = (self.buffers[from.buffer].clone(), self.buffers[to.buffer].clone());
        let input = self.model[from.buffer][read.clone()].to_vec();
        let mut output = self.model[to.buffer][written.clone()].to_vec();
        let (queue, salt) = (self.queues[queue_index].queue.clone(), self.random.random::<u32>());
        let event = match action {
            Action::Write => {
                output.iter_mut().zip(0..).for_each(|(value, index)| *value = salt ^ index);
                let host = self.expected.memory(output.clone(), output.clone());
                queue.write(&target, written.start, host, after)
            }
            Action::Read => {
                let blank = vec![salt; input.len()];
                let host =
                    self.expected.memory(blank.clone(), if is_doomed { blank } else { input });
                queue.read(&source, read.start, host, after)
            }
            Action::Fill => {
                output.fill(salt);
                queue.fill(&target, written.clone(), &[salt], after)
            }
            Action::Copy => {
                output = input;
                queue.copy((&source, read.start), (&target, written.start), read.len(), after)
            }
            Action::Launch => {
                // A small launch is sometimes repeated. Only the last repeat has an event, so the
                // queue must keep them in order.
                let may_repeat = self.queues[queue_index].is_in_order && input.len() < 10_000;
                let choices: &[_] = if may_repeat { &[1, 1, 1, 1, 2, 3, 40] } else { &[1] };
                let times = *choices.choose(&mut self.random).unwrap();
                (0..times).for_each(|_| mix(&input, &mut output, self.shared.factor, salt));
                let (source, target) = (source.part(read), target.part(written.clone()));
                let kernel = self.kernel.args(&[&source, &target, &salt]);
                (1..times).for_each(|_| launch_with_no_event(&queue, kernel, input.len(), after));
                queue.launch(kernel, input.len(), after)
            }
            Action::Map => {
                let before = (!is_doomed).then(|| output.clone());
                output.reverse();
                self.reverse_through_a_map(&queue, (&target, written.clone()), before, after)
            }
            // The common buffer would pass a hidden failure on to another graph, whose call might
            // return it.
            Action::MixIntoCommon if !is_doomed && !self.is_failure_hidden => {
                self.mix_into_common(&queue, (&source.part(read), &input), salt, after)
            }
            Action::Marker | Action::MixIntoCommon => queue.marker(after),
            Action::Barrier => queue.barrier(after),
        };
        if !is_doomed {
            self.model[to.buffer][written].copy_from_slice(&output);
        }
        event
    }

    fn elements(&self, span: &Span) -> Range<usize> {
        span.parts.start * self.part_size..span.parts.end * self.part_size
    }

    /// Maps the elements, has a callback check that they equal `before` and reverse them, and
    /// unmaps them. `before` is `None` if the map is doomed.
    fn reverse_through_a_map(
        &mut self,
        queue: &Queue,
        (buffer, elements): (&Buffer<u32>, Range<usize>),
        before: Option<Vec<u32>>,
        after: &[&Event],
    ) -> Event {
        let (view, mapped) = queue.map(buffer, elements, CL_MAP_READ | CL_MAP_WRITE, after);
        let (address, changed) = (view.cast::<u32>() as usize, self.shared.cl.gate());
        let unmapped = enqueue!(
            clEnqueueUnmapMemObject(queue.0, buffer.raw(), view.cast()),
            &[&mapped, &changed]
        );
        self.expected.callback(&mapped, move |status| {
            let is_right = status == end_status(before.is_none())
                && before.is_none_or(|before| {
                    let start = address as *mut u32;
                    // SAFETY: the map is complete, and the unmap waits for `changed`.
                    let view = unsafe { slice::from_raw_parts_mut(start, before.len()) };
                    view.reverse();
                    view.iter().rev().eq(&before)
                });
            changed.open();
            is_right
        });
        unmapped
    }

    /// Mixes the start of `source` into the common buffer, and reads that back.
    fn mix_into_common(
        &mut self,
        queue: &Queue,
        (source, values): (&Buffer<u32>, &[u32]),
        salt: u32,
        after: &[&Event],
    ) -> Event {
        let CommonBuffer { buffer, model, last } = &mut *self.shared.common.lock().unwrap();
        mix(&values[..model.len()], model, self.shared.factor, salt);
        let kernel = self.kernel.args(&[source, &*buffer, &salt]);
        let mixed = queue.launch(kernel, model.len(), &[after, &[&*last]].concat());
        let host = self.expected.memory(vec![salt; model.len()], model.clone());
        *last = queue.read(buffer, 0, host, &[&mixed]);
        last.clone()
    }
}

/// A device may treat a command differently when it has no event through which to query it.
fn launch_with_no_event(queue: &Queue, kernel: &Kernel, items: usize, after: &[&Event]) {
    with_wait_list(after, |count, list| {
        let (queue, kernel, any) = (queue.0, kernel.0, null());
        check!(clEnqueueNDRangeKernel(queue, kernel, 1, any, &items, any, count, list, null_mut()));
    });
}
