//! What a watched thread does in the signal handler.

use libc::{REG_EFL, REG_R11, REG_RAX, REG_RCX, REG_RDI, REG_RIP, REG_RSI, REG_RSP};

use super::access::{self, Access, may_read_past_data};
use super::{AccessTrap, Attachment, MOST_TRAPS, breakpoints};
use crate::host::dispatch::{self, PR_SET_SYSCALL_USER_DISPATCH};
use crate::host::modules::Module;
use crate::host::signals::frame::Context;
use crate::host::site::CallSite;
use crate::thread::status::State;
use crate::thread::{registry, stacks};
use crate::watch::report::{self, Use};
use crate::watch::{self, Keys, Role, TOO_SLOW, Watch, table};

/// How many more traps there may be after a loop that made too many.
const FURTHER_TRAPS: u32 = 4_000;
/// A thread is detached after so many system calls in a row with no memory to watch. One that may
/// have to watch another thread's transfers holds out for longer.
const MOST_IDLE_CALLS: u32 = 64;
const MOST_IDLE_CALLS_IF_CONCURRENT: u32 = 50_000;
const SYSCALL_INSTRUCTION_BYTES: u64 = 2;

/// Why the layer's handler was run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trap {
    ClosedPage,
    SystemCall,
    Step,
    Breakpoint {
        address: u64,
    },
    /// Another thread has begun a watch.
    Request,
}

/// Has the code that goes on from `context` trap as `state` needs.
pub fn set_traps(context: &mut Context, state: State) {
    let is_watching = state == State::Watching;
    context.set_stepping(state == State::Stepping || is_watching && Keys::get().is_none());
    if let Some(keys) = Keys::get() {
        keys.set_on_return(context, is_watching);
    }
}

impl AccessTrap {
    pub fn handle(&self, trap: Trap, context: &mut Context) {
        let before = self.interrupt();
        if trap == Trap::SystemCall {
            context.set(REG_RIP, context.get(REG_RIP) - SYSCALL_INSTRUCTION_BYTES);
        }
        let Some(attachment) = self.attachment().filter(|_| before.is_active()) else {
            return set_traps(context, before);
        };
        let next = match trap {
            Trap::Step | Trap::ClosedPage | Trap::Request if before == State::InLibrary => before,
            Trap::SystemCall => self.system_call(attachment, context),
            Trap::Breakpoint { address } if self.loop_exit.get() == Some(address) => {
                self.at_loop_exit()
            }
            Trap::Breakpoint { address } => {
                self.at_breakpoint(address, context.get(REG_RIP));
                before
            }
            Trap::Request => self.choose_state(),
            Trap::Step if before == State::Stepping => {
                if watch::is_any_armed() {
                    self.budget.get().pay_for_trap();
                }
                self.choose_state()
            }
            Trap::Step | Trap::ClosedPage => {
                let next = self.inspect(attachment, context);
                return self.continue_in(context, next);
            }
        };
        // Where every instruction is stepped, the next one runs before the next trap.
        let is_unseen = next == State::Watching && Keys::get().is_none();
        let next = if is_unseen { self.inspect(attachment, context) } else { next };
        self.continue_in(context, next);
    }

    /// Makes `context` what the program would have been given.
    pub fn restore_programs_signals(&self, context: &mut Context) {
        if let Some(Attachment { virtual_signals, .. }) = self.attachment() {
            virtual_signals.uninstall_in(context);
        }
    }

    /// Goes on from a context that [`restore_programs_signals`](Self::restore_programs_signals) has
    /// changed. An instruction that was about to be stepped traps anew.
    pub fn continue_after_signal(&self, context: &mut Context, state: State) {
        if let Some(Attachment { virtual_signals, .. }) = self.attachment() {
            virtual_signals.install_in(context);
        }
        self.continue_in(context, if state.is_active() { self.choose_state() } else { state });
    }

    /// Leaves a paused thread in `state` when the handler returns to `context`.
    fn continue_in(&self, context: &mut Context, mut state: State) {
        while state == State::SystemCallsOnly
            && dispatch::is_available()
            && !self.listen_for_watches()
        {
            self.status.refuse_requests();
            state = self.choose_state();
        }
        if state == State::SystemCallsOnly && !dispatch::is_available() {
            state = State::Unwatched;
        }
        if !state.is_attached() {
            self.restore_programs_signals(context);
        }
        set_traps(context, state);
        self.status.set_state(state);
        if state == State::Unwatched {
            self.breakpoints.take();
            watch::report_gap(watch::THREAD_UNWATCHED);
        }
    }

    /// Counts a trap, and with keys the step that follows it. Returns whether there may be more.
    fn pay_for_trap(&self) -> bool {
        self.traps.set(self.traps.get().saturating_add(1 + u32::from(Keys::get().is_some())));
        self.budget.get().pay_for_trap() && self.traps.get() < MOST_TRAPS
    }

    /// Reports what the next instruction does wrong. Returns the state to run it in.
    fn inspect(&self, attachment: &Attachment, context: &mut Context) -> State {
        let is_system_call = self.budget.get().timed(|| {
            let accesses = attachment.decoder.borrow_mut().accesses(&context.registers);
            accesses.inspect(|accesses| self.report(accesses, context)).is_none()
        });
        if is_system_call {
            return self.system_call(attachment, context);
        }
        self.loops.note(&context.registers, self.traps.get());
        if !self.pay_for_trap() {
            self.fall_back_on_breakpoints(self.loops.next_exit())
        } else if Keys::get().is_some() {
            State::Stepping
        } else {
            self.choose_state()
        }
    }

    fn report(&self, accesses: &[Access], context: &Context) {
        let (at, top) = (context.get(REG_RIP), context.get(REG_RSP));
        let is_own_code = || Module::own().is_some_and(|own| own.addresses.contains(&at));
        // Within a switch of coroutines, the unwinder would follow wrong pointers.
        let can_unwind = !stacks::has_coroutines();
        let misuse = |watch: &Watch| {
            let hits = |access: &&Access| {
                (access.writes || watch.role == Role::Target && !access.may_be_overread)
                    && watch.region.first_within(&access.bytes).is_some()
            };
            match accesses.iter().find(hits) {
                _ if can_unwind && self.stacks.is_out_of_scope(watch.region.start, top) => {
                    Some(Use::Return)
                }
                // The layer's own frames can only lie on bytes that are dead.
                Some(_) if is_own_code() && self.stacks.own().contains(&watch.region.start) => {
                    Some(Use::Return)
                }
                access => access.map(|it| if it.writes { Use::Change } else { Use::Read }),
            }
        };
        report_each(misuse, false);
    }

    /// The next instruction is a system call. Returns the state to go on in.
    fn system_call(
        &self,
        Attachment { virtual_signals, .. }: &Attachment,
        context: &mut Context,
    ) -> State {
        let number = context.get(REG_RAX) as i64;
        if self.should_watch() {
            self.report(&access::of_system_call(&context.registers), context);
            if !self.pay_for_trap() {
                self.fall_back_on_breakpoints(None);
            }
        } else if self.has_idled_too_long(number) {
            return State::Unwatched;
        }

        if let Some(outcome) = virtual_signals.emulate(number, context) {
            let next = context.get(REG_RIP) + SYSCALL_INSTRUCTION_BYTES;
            context.set(REG_RAX, outcome.err().unwrap_or(0) as u64);
            context.set(REG_RIP, next);
            // The instruction leaves these behind.
            context.set(REG_RCX, next);
            context.set(REG_R11, context.get(REG_EFL));
            return self.choose_state();
        }
        let [first, second] = [REG_RDI, REG_RSI].map(|register| context.get(register));
        match number {
            libc::SYS_rt_sigreturn => {
                // SAFETY: the program's call would have had the kernel take the same context.
                *context = unsafe { (context.get(REG_RSP) as *const Context).read_unaligned() };
                virtual_signals.install_in(context);
                if context.is_in_call == 0 {
                    return self.choose_state();
                }
                State::Paused
            }
            // A new thread, process or program must inherit the program's own signals.
            libc::SYS_clone
            | libc::SYS_clone3
            | libc::SYS_fork
            | libc::SYS_vfork
            | libc::SYS_execve
            | libc::SYS_execveat => State::Unwatched,
            libc::SYS_prctl if first as i32 == PR_SET_SYSCALL_USER_DISPATCH => State::Unwatched,
            libc::SYS_mprotect | libc::SYS_pkey_mprotect | libc::SYS_mremap => {
                watch::disarm(&(first..first.saturating_add(second)));
                State::Stepping
            }
            _ => State::Stepping,
        }
    }

    fn has_idled_too_long(&self, call: i64) -> bool {
        let is_concurrent = registry::is_concurrent();
        // A pool's thread waits by this call alone, and so would never be attached again.
        if is_concurrent && call == libc::SYS_futex {
            return false;
        }
        self.idle_calls.set(self.idle_calls.get() + 1);
        self.idle_calls.get()
            > if is_concurrent { MOST_IDLE_CALLS_IF_CONCURRENT } else { MOST_IDLE_CALLS }
    }

    fn fall_back_on_breakpoints(&self, loop_exit: Option<u64>) -> State {
        self.traps.set(MOST_TRAPS);
        self.loop_exit.set(loop_exit);
        self.breakpoints.take();
        if dispatch::is_available() {
            let uncovered = |watch: &Watch| watch.report_gap(TOO_SLOW);
            let set = || breakpoints::set(loop_exit, &table().watches, uncovered);
            self.breakpoints.replace(self.budget.get().timed(set));
        } else {
            watch::report_gap(TOO_SLOW);
        }
        State::SystemCallsOnly
    }

    /// Watches again, if there is time for that.
    fn at_loop_exit(&self) -> State {
        if !watch::is_any_armed() || !self.budget.get().has_time() {
            return self.fall_back_on_breakpoints(None);
        }
        self.breakpoints.take();
        self.traps.set(MOST_TRAPS - FURTHER_TRAPS);
        State::Watching
    }

    /// The instruction that ends at `after` has touched the word at `address`.
    fn at_breakpoint(&self, address: u64, after: u64) {
        let may_be_overread = may_read_past_data(after - 1);
        let misuse = |watch: &Watch| {
            let is_hit = watch.region.first_within(&(address..address + 1)).is_some();
            // The breakpoint may be another watch's, on the same bytes, and so have seen a read.
            (is_hit && !(may_be_overread && watch.role == Role::Target)).then_some(Use::Touch)
        };
        let is_filled =
            table().watches.iter().any(|it| it.role == Role::Target && misuse(it).is_some());
        report_each(
            |watch| misuse(watch).filter(|_| is_filled == (watch.role == Role::Target)),
            true,
        );
        // Left in place, it would trap on every later use.
        self.breakpoints.take();
        if self.budget.get().pay_for_trap() {
            self.breakpoints.replace(breakpoints::set(
                self.loop_exit.get(),
                &table().watches,
                |_| {},
            ));
        } else {
            watch::report_gap(TOO_SLOW);
        }
    }
}

/// Ends and reports each watch for which `misuse` gives something.
fn report_each(misuse: impl Fn(&Watch) -> Option<Use>, is_after: bool) {
    let misused = table().take_misused(|watch| misuse(watch).is_some());
    for (watch, how) in misused.iter().filter_map(|watch| Some((watch, misuse(watch)?))) {
        report::misuse(watch, how, Some(&CallSite::of_signal(is_after)));
    }
}
