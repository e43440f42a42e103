//! Sets a thread up for the signals by which its memory accesses are trapped, and undoes that.
//!
//! To *attach* is to put the layer's signal handler in front of the program's, to switch syscall
//! user dispatch on, and to give the thread the layer's signal mask and alternate stack. Every
//! signal is blocked meanwhile, so no handler sees it half done. The thread is then `Paused`: ready
//! for traps, but with none turned on. A *watch* is the host memory of an unfinished transfer.
//!
//! The *layer* is the library that `sluice check` preloads, to catch uses of a watch. A watch is
//! *armed* if accesses to it are to trap. A `Detached` thread has the program's own mask and stack,
//! an `Unwatched` one is detached while it runs the program's code, and an *active* one is attached
//! while it does. `VirtualSignals` swaps the mask and stack, and keeps the program's.

use std::cell::RefCell;

use super::virtual_signals::VirtualSignals;
use super::{AccessTrap, Attachment};
use crate::linux::dispatch;
use crate::linux::signals::{self, actions};
use crate::thread::registry;
use crate::thread::status::State;
use crate::watch;

impl AccessTrap {
    /// Whether a thread that runs the program's code has reason to be attached: there is a watch,
    /// or another thread could add one at any time.
    pub fn is_needed() -> bool {
        watch::is_any_armed() || registry::is_concurrent() && dispatch::is_available()
    }

    /// Goes from `Detached` to `Paused`, with signals going to `handler`. `id` is the thread's id,
    /// as it was recorded. Returns whether it could.
    pub fn attach(&self, id: u32, handler: u64) -> bool {
        // SAFETY: it has no arguments.
        let is_child_of_vfork = unsafe { libc::gettid() } as u32 != id;
        if is_child_of_vfork {
            return false;
        }
        let make_attachment = || {
            Some(Attachment {
                virtual_signals: VirtualSignals::new()?,
                decoder: RefCell::default(),
            })
        };
        let Some(Attachment { virtual_signals, .. }) = self.attachment.get_or_init(make_attachment)
        else {
            return false;
        };
        // The kernel writes to the thread control block, so its pages must get no protection key.
        watch::exempt_control_block(id);
        signals::with_all_blocked(|mask| {
            actions::take_over(handler);
            // SAFETY: the selector is in the layer's own memory, and `thread_ending` switches this
            // off.
            let is_ready = (!dispatch::is_available()
                || unsafe { dispatch::switch_on(self.status.selector()) })
                && virtual_signals.install(mask);
            if is_ready {
                // This counts the system calls in a row that trapped with no memory to watch.
                self.idle_calls.set(0);
                self.status.set_state(State::Paused);
            }
            is_ready
        })
    }

    /// Goes from `Paused` to `Detached`, and gives the program its own mask and alternate stack
    /// back.
    pub fn detach(&self) {
        let Some(Attachment { virtual_signals, .. }) = self.attachment() else {
            return self.status.set_state(State::Detached);
        };
        signals::with_all_blocked(|mask| {
            self.breakpoints.take();
            if self.status.state().is_attached() {
                virtual_signals.uninstall(mask);
            }
            self.status.set_state(State::Detached);
        });
    }

    /// Goes from `Detached` to `Unwatched`, for a thread that is about to run the program's code.
    pub fn mark_unwatched(&self) {
        self.status.change_state(State::Detached, State::Unwatched);
    }

    /// The thread, which is not active, is about to end.
    pub fn thread_ending(&self, id: u32) {
        if self.attachment().is_some() {
            self.detach();
            dispatch::switch_off();
            watch::forget_control_block(id);
        }
    }
}
