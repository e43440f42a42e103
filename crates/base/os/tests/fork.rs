//! Tests that a forked child finds shared values whole, though the `fork` was called in the middle
//! of another thread's change to them.
//!
//! `defer_forks` makes other threads' forks wait until its guard is dropped. `fill_once` fills a
//! `OnceLock` under such a guard, and `ForkSafe` is a lock whose writers hold one. A `PerProcess`
//! is a lazily made value that each forked child makes again.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Barrier, OnceLock};
use std::thread;
use std::time::Duration;

use sluice_os::{ForkSafe, PerProcess, defer_forks, fill_once};

/// Forks once `change` has reached its pause, and returns whether `is_whole` held in the child.
fn forked_during(change: impl FnOnce(&dyn Fn()) + Send, is_whole: impl Fn() -> bool) -> bool {
    let (meeting, mut status) = (Barrier::new(2), -1);
    let pause = || {
        meeting.wait();
        // A fork that is held up gives no sign of it, so this sleep gives a fork that is wrongly
        // not held up the time to happen.
        thread::sleep(Duration::from_millis(50));
    };
    thread::scope(|threads| {
        threads.spawn(|| change(&pause));
        meeting.wait();
        // SAFETY: the child runs only `is_whole`, and the parent passes room for its status.
        unsafe {
            match libc::fork() {
                0 => libc::_exit((!is_whole()).into()),
                child => libc::waitpid(child, &mut status, 0),
            }
        };
    });
    status == 0
}

#[test]
fn a_child_finds_a_cell_filled() {
    let cell = OnceLock::new();
    let fill = |pause: &dyn Fn()| *fill_once(&cell, pause);
    assert!(forked_during(fill, || cell.get().is_some()));
}

#[test]
fn a_child_finds_a_change_made_even_if_that_defers_again() {
    let pair = ForkSafe::new([0, 0]);
    let change = |pause: &dyn Fn()| {
        let mut pair = pair.write();
        pair[0] = 1;
        pause();
        let _inner = defer_forks();
        pair[1] = 1;
    };
    assert!(forked_during(change, || *pair.read() == [1, 1]));
}

#[test]
fn changes_that_always_overlap_do_not_keep_a_fork_out() {
    let (under_way, is_over) = (AtomicU32::new(0), AtomicBool::new(false));
    let is_whole = thread::scope(|threads| {
        for _ in 0..16 {
            threads.spawn(|| {
                while !is_over.load(SeqCst) {
                    let _guard = defer_forks();
                    under_way.fetch_add(1, SeqCst);
                    // This makes the threads' changes overlap.
                    thread::sleep(Duration::from_millis(5));
                    under_way.fetch_sub(1, SeqCst);
                }
            });
        }
        while under_way.load(SeqCst) < 8 {
            thread::yield_now();
        }
        let is_whole = forked_during(|pause| pause(), || under_way.load(SeqCst) == 0);
        is_over.store(true, SeqCst);
        is_whole
    });
    assert!(is_whole);
}

#[test]
fn a_child_makes_its_own_value_and_may_look_at_its_parents() {
    static VALUES: [PerProcess<u32>; 2] = [PerProcess::empty(), PerProcess::for_preloaded_code()];
    for value in &VALUES {
        let get = || *value.get_or_inherit(|parents| parents.map_or(1, |number| number + 1));
        assert_eq!(get(), 1);
        assert!(forked_during(|pause| pause(), || value.existing().is_none() && get() == 2));
        assert_eq!(value.existing(), Some(&1));
    }
}
