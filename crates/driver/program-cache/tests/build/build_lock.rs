//! Tests of the lock by which threads and processes that want the same program compile it only
//! once. `StandIn` is a builder whose compiler is a script that counts its runs, and can be made to
//! wait.
//!
//! If the script finds a file `hold`, it renames that to `held`, and waits until it is removed.
//! `hits` builds a program, and returns whether that started no compiler. `in_own_process` runs a
//! test again alone in a new process, where it may fork.

use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, getpid, kill_process};
use sluice_settings::{Seconds, Settings};

use crate::stand_in::{StandIn, fork, in_own_process, succeeds};

const PATIENCE: Duration = Duration::from_secs(60);

/// A stand-in whose builds may take as long as `patience`. Its first run of the compiler lasts
/// until [`let_go`], or until the stand-in is dropped.
fn holding(patience: Duration) -> StandIn {
    let build_seconds = Some(Seconds(patience.as_secs()));
    let stand_in = StandIn::with(Settings { build_seconds, ..Settings::default() });
    fs::write(stand_in.path("hold"), "").unwrap();
    stand_in
}

/// Polls, since the compiler is another process.
fn until(is_done: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < 2 * PATIENCE);
        thread::sleep(Duration::from_millis(5));
    }
}

fn until_held(stand_in: &StandIn) {
    until(|| stand_in.path("held").exists());
}

/// Lets the first run of the compiler end.
fn let_go(stand_in: &StandIn) {
    until_held(stand_in);
    fs::remove_file(stand_in.path("held")).unwrap();
}

/// The same, after time for others to start a compiler, which they should not. A thread that waits
/// for the lock leaves no sign of that, and a child forked during a build has the lock file open
/// from the start, so there is nothing to wait for instead.
fn let_go_after_a_pause(stand_in: &StandIn) {
    until_held(stand_in);
    thread::sleep(Duration::from_millis(300));
    let_go(stand_in);
}

/// Whether a process has a lock file open, as it does while it holds that lock or waits for it.
fn has_reached_the_lock(process: Pid) -> bool {
    let files = fs::read_dir(format!("/proc/{}/fd", process.as_raw_nonzero())).unwrap();
    let mut paths = files.flatten().flat_map(|file| fs::read_link(file.path()));
    paths.any(|path| path.extension().is_some_and(|extension| extension == "lock"))
}

fn build(stand_in: &StandIn) {
    assert!(stand_in.build().product.is_some());
}

#[test]
fn eight_processes_compile_a_program_once() {
    in_own_process(&[], || {
        let stand_in = holding(PATIENCE);
        let children = [(); 8].map(|()| fork(|| build(&stand_in)));
        until(|| children.into_iter().all(has_reached_the_lock));
        let_go(&stand_in);
        assert_eq!(children.map(succeeds), [true; 8]);
        assert_eq!((stand_in.runs(), stand_in.entries().len()), (1, 1));
        assert!(stand_in.files().iter().all(|file| file.extension().unwrap() != "lock"));
    });
}

#[test]
fn eight_threads_compile_a_program_once() {
    let stand_in = holding(PATIENCE);
    thread::scope(|scope| {
        (0..8).for_each(|_| drop(scope.spawn(|| build(&stand_in))));
        let_go_after_a_pause(&stand_in);
    });
    assert_eq!(stand_in.runs(), 1);
}

#[test]
fn a_child_forked_during_a_build_gets_its_result() {
    in_own_process(&[], || {
        let (stand_in, start) = (holding(PATIENCE), Instant::now());
        thread::scope(|scope| {
            scope.spawn(|| build(&stand_in));
            until_held(&stand_in);
            let child = fork(|| build(&stand_in));
            let_go_after_a_pause(&stand_in);
            assert!(succeeds(child));
        });
        assert!(stand_in.runs() == 1 && start.elapsed() < PATIENCE);
    });
}

#[test]
fn a_lock_dies_with_its_holder_though_a_forked_child_lives_on() {
    in_own_process(&[], || {
        let (stand_in, start) = (holding(PATIENCE), Instant::now());
        let holder = fork(|| {
            thread::scope(|scope| {
                scope.spawn(|| build(&stand_in));
                until_held(&stand_in);
                fork(|| until(|| !stand_in.path("held").exists()));
                kill_process(getpid(), Signal::KILL).unwrap();
            });
        });
        assert!(!succeeds(holder));
        assert!(!stand_in.hits() && stand_in.hits() && start.elapsed() < PATIENCE);
    });
}

#[test]
fn nobody_waits_for_a_stopped_holder() {
    in_own_process(&[], || {
        let (stand_in, start) = (holding(PATIENCE), Instant::now());
        let holder = fork(|| build(&stand_in));
        until_held(&stand_in);
        kill_process(holder, Signal::STOP).unwrap();
        let (hit, waited) = (stand_in.hits(), start.elapsed());
        kill_process(holder, Signal::CONT).unwrap();
        let_go(&stand_in);
        assert!(succeeds(holder) && !hit && waited < PATIENCE);
    });
}

#[test]
fn nobody_waits_longer_than_a_build_may_take() {
    in_own_process(&[], || {
        let stand_in = holding(Duration::from_secs(1));
        let holder = fork(|| build(&stand_in));
        until_held(&stand_in);
        assert!(!stand_in.hits());
        let_go(&stand_in);
        assert!(succeeds(holder));
    });
}
