//! Large transfers to and from pageable host memory, pipelined through pinned staging buffers.
//!
//! The GPU reaches only pinned memory, and one core copies far more slowly than the bus. So a
//! transfer is cut into pieces, and each thread of a small pool takes the next piece through a
//! staging buffer of its own. While some copy on the host, the bus is busy with the others' pieces. A
//! thread that waits for an event takes pieces too, since it is awake and the pool may not be.
//!
//! A job (a submitted command) comes here only when all its predecessors have finished.
//!
//! The `Engine` is the state of one GPU. `IDLE_LIFE` is how long an idle thread lasts.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};

use sluice_device::{Command, Error, Job, Memory, Transfer, catch_panic};
use sluice_os::{IDLE_LIFE, lock};

use super::{Engine, finish};
use crate::context::StreamHandle;
use crate::driver::cuda;
use crate::{copy, pinned};

/// The size of a staging buffer.
const CHUNK: u64 = 2 << 20;
/// A transfer of a few chunks is cut finer, down to this, to give every thread a piece.
const SMALLEST_PIECE: u64 = 256 << 10;
const MAX_THREADS: usize = 12;

/// How many cores the process may use. It is cached, since finding out reads several files.
static CORES: LazyLock<usize> = LazyLock::new(sluice_mpi::threads);

#[derive(Default)]
pub(super) struct StagingThreads {
    state: Mutex<State>,
    has_work: Condvar,
    /// Whether any transfer is pending. It can be read with no lock.
    has_pieces: AtomicBool,
}

#[derive(Default)]
struct State {
    /// Transfers with the index of their next piece. They take turns, so that an upload and a
    /// download use both directions of the bus.
    pending: VecDeque<(Arc<SharedTransfer>, u64)>,
    threads: usize,
    /// How many of them wait for work.
    idle: usize,
    /// The staging buffers that no thread is using.
    buffers: Vec<StagingBuffer>,
}

/// A transfer under way. Whoever lets go of it last ends the job.
struct SharedTransfer {
    pieces: Pieces,
    job: Mutex<Job>,
    result: Mutex<Result<(), Error>>,
}

impl StagingThreads {
    pub fn accept(&'static self, engine: &'static Engine, job: Job) {
        let Command::Transfer(transfer) = job.command else { return };
        let pieces = Pieces::new(transfer);
        job.completion.running();
        let mut state = lock(&self.state);
        if let Err(cause) = self.ensure_thread(engine, &mut state)
            && state.threads == 0
        {
            drop(state);
            return finish(job, Err(Error::no_thread(&cause)));
        }
        let shared = SharedTransfer { pieces, job: Mutex::new(job), result: Mutex::new(Ok(())) };
        state.pending.push_back((Arc::new(shared), 0));
        self.has_pieces.store(true, Relaxed);
        drop(state);
        self.has_work.notify_one();
    }

    /// Starts a thread, unless one is there to be woken or there are enough.
    fn ensure_thread(&'static self, engine: &'static Engine, state: &mut State) -> io::Result<()> {
        if state.idle == 0 && state.threads < (*CORES).clamp(2, MAX_THREADS) {
            sluice_os::spawn("sluice-stage", move || self.serve(engine))?;
            state.threads += 1;
        }
        Ok(())
    }

    fn serve(&'static self, engine: &'static Engine) {
        loop {
            let mut state = lock(&self.state);
            state.idle += 1;
            let woken =
                self.has_work.wait_timeout_while(state, IDLE_LIFE, |it| it.pending.is_empty());
            let mut state = woken.unwrap_or_else(PoisonError::into_inner).0;
            state.idle -= 1;
            if state.pending.is_empty() {
                state.threads -= 1;
                return;
            }
            self.copy_next(engine, state);
        }
    }

    /// Copies one piece on this thread. Returns whether there was any.
    #[inline]
    pub fn help(&'static self, engine: &'static Engine) -> bool {
        let has_pieces = self.has_pieces.load(Relaxed);
        if has_pieces {
            self.copy_next(engine, lock(&self.state));
        }
        has_pieces
    }

    /// Copies the next piece, if there is one, and ends its job if that was the last.
    fn copy_next(&'static self, engine: &'static Engine, mut state: MutexGuard<State>) {
        let Some((shared, piece)) = state.pending.pop_front() else { return };
        if piece + 1 < shared.pieces.count() {
            state.pending.push_back((shared.clone(), piece + 1));
        }
        self.has_pieces.store(!state.pending.is_empty(), Relaxed);
        // Each thread wakes the next, so the submitter pays for one only. This one will do if no
        // other can be had.
        let has_next = !state.pending.is_empty() && self.ensure_thread(engine, &mut state).is_ok();
        let mut buffer = state.buffers.pop().unwrap_or_default();
        drop(state);
        if has_next {
            self.has_work.notify_one();
        }
        let copied =
            catch_panic(|| copy_piece(engine, &mut buffer, shared.pieces.get(piece))).flatten();
        // The buffer goes back first, since the CUDA context that owns it may be destroyed as soon
        // as the job has ended.
        lock(&self.state).buffers.push(buffer);
        if let Err(error) = copied {
            *lock(&shared.result) = Err(error);
        }
        if let Some(SharedTransfer { pieces, job, result }) = Arc::into_inner(shared) {
            if let Ok(current) = engine.enter() {
                engine.host_memory.pin_if_due(&current, &pieces.whole);
            }
            let job = job.into_inner().unwrap_or_else(PoisonError::into_inner);
            engine.give_up_on_panic(|| finish(job, lock(&result).clone()));
        }
    }

    /// Forgets what belongs to the CUDA context. No transfer is under way.
    pub fn forget_buffers(&self) {
        let mut state = lock(&self.state);
        debug_assert!(state.pending.is_empty());
        state.buffers.clear();
    }
}

/// A stream and a pinned chunk, which carry one piece at a time. They are made when first needed.
#[derive(Clone, Copy, Default)]
struct StagingBuffer {
    stream: Option<StreamHandle>,
    chunk: Option<u64>,
}

fn copy_piece(engine: &Engine, buffer: &mut StagingBuffer, piece: Transfer) -> Result<(), Error> {
    let current = engine.enter()?;
    let stream = match buffer.stream {
        Some(stream) => stream,
        None => *buffer.stream.insert(current.new_stream()?),
    };
    let chunk = match buffer.chunk {
        Some(chunk) => chunk,
        None => *buffer.chunk.insert(pinned::allocate(&current, CHUNK)?),
    };
    // `inward` copies from the piece's source to the chunk, and `outward` from there to its target.
    let (inward, outward) = copy::by_way_of(chunk, piece);
    // SAFETY: the job keeps the piece valid, it fits the chunk, and the stream is empty on return.
    unsafe {
        let over_the_bus = |transfer| {
            copy::on_stream(&current, stream, transfer).and(cuda!(cuStreamSynchronize(stream.0)))
        };
        match (piece.source.memory, piece.target.memory) {
            (Memory::Host, Memory::Host) => copy::on_host(piece),
            (Memory::Host, _) => {
                copy::on_host(inward);
                over_the_bus(outward)?;
            }
            _ => {
                over_the_bus(inward)?;
                copy::on_host(outward);
            }
        }
    }
    Ok(())
}

/// A transfer cut into rectangular pieces that fit a chunk.
struct Pieces {
    whole: Transfer,
    extent: [u64; 3],
}

impl Pieces {
    fn new(whole: Transfer) -> Self {
        let bytes: u64 = whole.extent.iter().product();
        let mut room =
            (bytes / MAX_THREADS as u64).next_power_of_two().clamp(SMALLEST_PIECE, CHUNK);
        let extent = whole.extent.map(|size| {
            let taken = size.min(room);
            room /= taken;
            taken
        });
        Self { whole, extent }
    }

    fn along(&self, axis: usize) -> u64 {
        self.whole.extent[axis].div_ceil(self.extent[axis])
    }

    fn count(&self) -> u64 {
        (0..3).map(|axis| self.along(axis)).product()
    }

    fn get(&self, mut index: u64) -> Transfer {
        let origin: [u64; 3] = std::array::from_fn(|axis| {
            let position = index % self.along(axis);
            index /= self.along(axis);
            position * self.extent[axis]
        });
        let size = |axis: usize| self.extent[axis].min(self.whole.extent[axis] - origin[axis]);
        Transfer {
            source: copy::offset(self.whole.source, origin),
            target: copy::offset(self.whole.target, origin),
            extent: std::array::from_fn(size),
        }
    }
}

#[cfg(test)]
mod tests {
    use sluice_device::Region;

    use super::*;

    #[test]
    fn pieces_fit_a_chunk_and_make_up_the_whole() {
        for extent @ [bytes, rows, slices] in [[5_000_001, 1, 1], [1001, 700, 3], [30, 20, 900]] {
            let size = (bytes * rows * slices) as usize;
            let from: Vec<u8> = (0..size).map(|at| (at % 251) as u8).collect();
            let mut to = vec![255u8; size];
            let region = |address| Region {
                memory: Memory::Host,
                address,
                row_pitch: bytes,
                slice_pitch: bytes * rows,
            };
            let (source, target) = (region(from.as_ptr() as u64), region(to.as_mut_ptr() as u64));
            let pieces = Pieces::new(Transfer { source, target, extent });
            let mut copied = 0;
            for piece in (0..pieces.count()).map(|index| pieces.get(index)) {
                let piece_size: u64 = piece.extent.iter().product();
                assert!(piece_size <= CHUNK);
                copied += piece_size as usize;
                // SAFETY: both vectors hold the whole box.
                unsafe { copy::on_host(piece) };
            }
            assert!(pieces.count() > 1 && copied == size && from == to, "{extent:?}");
        }
    }
}
