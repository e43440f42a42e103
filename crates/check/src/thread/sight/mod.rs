//! How one thread's instructions are watched.
//!
//! With [`Keys`], the thread runs freely until it touches a page of a watch or makes a system call.
//! That one instruction is inspected, and then run by a single step with the pages open. Without
//! keys, every instruction is stepped. Either way the program's own instructions and calls run as
//! they would have, on the real memory, and a finding needs the very bytes of a watch.
//!
//! A trap takes microseconds. After too many, or before a call that could stop the traps from being
//! handled, the thread falls back on breakpoints until its next OpenCL call, or until the end of
//! the loop that made the traps.
//!
//! Invariant: while the state is `Watching`, the thread has a signal stack that is never tagged,
//! does not block the layer's signals, and holds none of the layer's locks.

mod access;
mod breakpoints;
mod loops;

use std::arch::asm;
use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU8, Ordering};

use libc::{REG_EFL, REG_RIP, REG_RSP, ucontext_t};

use access::{Access, Inspector, Registers, may_read_past_data};
use loops::Loops;

use super::signals::{self, SignalStack, Trap};
use crate::host::modules::Module;
use crate::host::site::Site;
use crate::watch::report::{self, Use};
use crate::watch::{Keys, Role, TOO_SLOW, Watch, budget, is_idle, keys, table};

/// The most traps between one OpenCL call and the next.
const MOST_TRAPS: u32 = 50_000;
/// How many more there may be after a loop that made so many.
const FURTHER_TRAPS: u32 = 4_000;
/// With this flag set, the processor traps after each instruction.
const STEP_FLAG: i64 = 0x100;
const SYSCALL_INSTRUCTION_BYTES: i64 = 2;

/// The system calls that change how signals are handled, or copy or end the thread.
const UNSAFE_TO_STEP: [i64; 12] = {
    use libc::*;
    [
        SYS_rt_sigprocmask,
        SYS_rt_sigaction,
        SYS_rt_sigreturn,
        SYS_sigaltstack,
        SYS_clone,
        SYS_clone3,
        SYS_fork,
        SYS_vfork,
        SYS_execve,
        SYS_execveat,
        SYS_exit,
        SYS_exit_group,
    ]
};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(u8)]
enum State {
    #[default]
    Off,
    Watching,
    /// The pages are open for one instruction.
    Stepping,
}

#[derive(Default)]
pub struct Sight {
    /// The signal handler changes it.
    state: AtomicU8,
    /// While it is 1, the system turns the thread's calls into signals.
    selector: AtomicU8,
    traps: Cell<u32>,
    breakpoints: RefCell<Vec<OwnedFd>>,
    loops: Loops,
    /// The instruction that one of the breakpoints is on.
    loop_end: Cell<Option<u64>>,
    equipment: OnceCell<Option<Equipment>>,
}

/// What only a thread that has been watched needs.
struct Equipment {
    stack: Range<u64>,
    signal_stack: SignalStack,
    inspector: RefCell<Inspector>,
}

impl Sight {
    fn is(&self, state: State) -> bool {
        self.state.load(Ordering::SeqCst) == state as u8
    }

    fn enter(&self, state: State) {
        self.state.store(state as u8, Ordering::SeqCst);
        self.selector.store((state == State::Watching).into(), Ordering::SeqCst);
    }

    /// Gives the thread a new share of traps, as it returns to the program from OpenCL.
    pub fn renew(&self) {
        self.traps.set(0);
    }

    /// Whether it is not watching, though there may be something to watch.
    pub fn should_look(&self) -> bool {
        !is_idle() && self.is(State::Off) && self.traps.get() < MOST_TRAPS
    }

    /// Gets ready to watch. Returns whether to [`resume`](Self::resume).
    pub fn get_ready(&self) -> bool {
        if !table().watches.iter().any(|watch| watch.is_guarded) {
            return false;
        }
        self.breakpoints.take();
        let is_ready = budget::has_time() && self.prepare();
        if !is_ready {
            table().watches.iter().for_each(|watch| watch.say_unwatched(TOO_SLOW));
        }
        is_ready
    }

    /// Watches, once [`get_ready`](Self::get_ready) or [`pause`](Self::pause) has returned true.
    pub fn resume(&self) {
        self.enter(State::Watching);
        match Keys::get() {
            Some(keys) => keys.set(true),
            // SAFETY: the handler for the trap is in place.
            None => unsafe { asm!("pushfq", "or qword ptr [rsp], {}", "popfq", const STEP_FLAG) },
        }
    }

    /// Returns whether it was watching. The handler ends any stepping when it sees the new state.
    pub fn pause(&self) -> bool {
        if self.is(State::Off) {
            return false;
        }
        // The handler may give up at any instruction before this one.
        let was_watching = self.state.swap(State::Off as u8, Ordering::SeqCst) != State::Off as u8;
        self.selector.store(0, Ordering::SeqCst);
        Keys::get().inspect(|keys| keys.set(false));
        was_watching
    }

    pub fn stop(&self) {
        self.pause();
        self.breakpoints.take();
    }

    /// Makes the invariant hold, whatever the program has done since the last time.
    fn prepare(&self) -> bool {
        let equipment = self.equipment.get_or_init(|| {
            let (stack, inspector) = (own_stack(), RefCell::default());
            Some(Equipment { stack, signal_stack: SignalStack::new()?, inspector })
        });
        let exempt = signals::install();
        equipment.as_ref().is_some_and(|it| it.signal_stack.take_signals())
            // SAFETY: the selector is in the layer's own memory, and `drop` ends the diversion.
            && (Keys::get().is_none() || unsafe { keys::divert_system_calls(Some((self.selector.as_ptr(), exempt))) })
    }

    /// Deals with a trap, in the signal handler.
    pub(super) fn handle(&self, trap: Trap, context: &mut ucontext_t) {
        self.selector.store(0, Ordering::SeqCst);
        let registers = &mut context.uc_mcontext.gregs;
        if trap == Trap::SystemCall {
            registers[REG_RIP as usize] -= SYSCALL_INSTRUCTION_BYTES;
        }
        let next = match trap {
            Trap::Breakpoint { address } if self.loop_end.get() == Some(address) => {
                self.after_loop(registers, &context.uc_sigmask)
            }
            Trap::Breakpoint { address } => {
                self.at_breakpoint(address, registers[REG_RIP as usize] as u64);
                return self.selector.store(self.is(State::Watching).into(), Ordering::SeqCst);
            }
            _ if self.is(State::Off) => State::Off,
            Trap::Step if Keys::get().is_some() => self.after_step(),
            // A handler of the program's has interrupted the step. It runs unwatched.
            _ if self.is(State::Stepping) => return go_on(context, State::Off),
            _ => budget::timed(|| self.inspect(registers)),
        };
        self.enter(next);
        go_on(context, next);
    }

    /// Stops, from a signal handler.
    pub(super) fn abandon(&self, context: &mut ucontext_t) {
        self.enter(State::Off);
        go_on(context, State::Off);
    }

    fn after_step(&self) -> State {
        budget::pay_for_trap();
        self.traps.set(self.traps.get() + 1);
        if is_idle() { State::Off } else { State::Watching }
    }

    /// Reports what the next instruction does wrong. Returns the state to run it in.
    fn inspect(&self, registers: &Registers) -> State {
        let Some(Some(Equipment { stack, inspector, .. })) = self.equipment.get() else {
            return State::Off;
        };
        let effects = inspector.borrow_mut().effects(registers);
        let top = registers[REG_RSP as usize] as u64;
        let dead_stack = if stack.contains(&top) { stack.start..top } else { 0..0 };
        let at = registers[REG_RIP as usize] as u64;
        let is_own_code = || Module::own().is_some_and(|own| own.addresses.contains(&at));
        let misuse = |watch: &Watch| {
            let hits = |access: &&Access| {
                (access.writes || watch.role == Role::Target && !access.is_doubtful)
                    && watch.region.first_within(&access.bytes).is_some()
            };
            match effects.accesses.iter().find(hits) {
                _ if dead_stack.contains(&watch.region.start) => Some(Use::Return),
                // The layer's own frames can only lie on bytes that are dead.
                Some(_) if is_own_code() && stack.contains(&watch.region.start) => {
                    Some(Use::Return)
                }
                access => access.map(|it| if it.writes { Use::Change } else { Use::Read }),
            }
        };
        report_each(misuse, false);

        self.loops.note(registers, self.traps.get());
        self.traps.set(self.traps.get() + 1);
        let is_affordable = budget::pay_for_trap() && self.traps.get() < MOST_TRAPS;
        match effects.system_call {
            _ if is_idle() => State::Off,
            Some(libc::SYS_exit | libc::SYS_exit_group | libc::SYS_execve) => State::Off,
            Some(number) if UNSAFE_TO_STEP.contains(&number) => self.fall_back(
                "some host memory could not be watched once the program had changed its signals or \
                 started another",
                None,
            ),
            _ if !is_affordable => self.fall_back(TOO_SLOW, self.loops.next_end()),
            _ if Keys::get().is_some() => State::Stepping,
            _ => State::Watching,
        }
    }

    fn fall_back(&self, why: &str, loop_end: Option<u64>) -> State {
        self.loop_end.set(loop_end);
        self.breakpoints.take();
        let set = breakpoints::set(loop_end, &table().watches, |watch| watch.say_unwatched(why));
        self.breakpoints.replace(set);
        State::Off
    }

    /// Watches again, if the invariant still holds. Returns the state for the next instruction.
    fn after_loop(&self, registers: &Registers, blocked: &libc::sigset_t) -> State {
        if is_idle() || !budget::has_time() || signals::blocks_traps(blocked) {
            return self.fall_back(TOO_SLOW, None);
        }
        self.breakpoints.take();
        self.traps.set(MOST_TRAPS - FURTHER_TRAPS);
        self.inspect(registers)
    }

    /// The instruction that ends at `after` has touched the word at `address`.
    fn at_breakpoint(&self, address: u64, after: u64) {
        let is_doubtful = may_read_past_data(after - 1);
        let misuse = |watch: &Watch| {
            let is_hit = watch.region.first_within(&(address..address + 1)).is_some();
            // The breakpoint may be another watch's, on the same bytes, and so have seen a read.
            (is_hit && !(is_doubtful && watch.role == Role::Target)).then_some(Use::Touch)
        };
        let is_filled =
            table().watches.iter().any(|it| it.role == Role::Target && misuse(it).is_some());
        report_each(
            |watch| misuse(watch).filter(|_| is_filled == (watch.role == Role::Target)),
            true,
        );
        // Left in place, it would trap on every later use.
        if let Ok(mut breakpoints) = self.breakpoints.try_borrow_mut() {
            breakpoints.clear();
            if budget::pay_for_trap() {
                *breakpoints = breakpoints::set(self.loop_end.get(), &table().watches, |_| {});
            }
        }
    }
}

/// Has the interrupted code go on as `state` needs.
fn go_on(context: &mut ucontext_t, state: State) {
    let steps = state == if Keys::get().is_some() { State::Stepping } else { State::Watching };
    let flags = &mut context.uc_mcontext.gregs[REG_EFL as usize];
    *flags = *flags & !STEP_FLAG | if steps { STEP_FLAG } else { 0 };
    Keys::get().inspect(|keys| keys.set_on_return(context, state == State::Watching));
}

/// Ends and reports each watch for which `misuse` gives something.
fn report_each(misuse: impl Fn(&Watch) -> Option<Use>, is_after: bool) {
    let misused = table().take(|watch| misuse(watch).is_some());
    for (watch, how) in misused.iter().filter_map(|watch| Some((watch, misuse(watch)?))) {
        report::misuse(watch, how, Some(&Site::of_signal(is_after)));
    }
}

impl Drop for Sight {
    fn drop(&mut self) {
        if self.equipment.get().is_some() && Keys::get().is_some() {
            // SAFETY: there is no selector.
            unsafe { keys::divert_system_calls(None) };
        }
    }
}

fn own_stack() -> Range<u64> {
    let (mut start, mut bytes) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are used only once they have been filled.
    unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut start, &mut bytes);
            libc::pthread_attr_destroy(&mut attributes);
        }
    }
    start as u64..start as u64 + bytes as u64
}
