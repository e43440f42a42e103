//! Models of the thread pool. `cargo xtask models` has the model checker `loom` run each in every
//! interleaving, up to the number of preemptions that is given to `check`. A lost wake-up shows as
//! a deadlock.
//!
//! A *worker* is a thread of the pool, a *waiter* is one of the application's that helps while it
//! waits, and a *team* is the threads that share one job.
//!
//! A *job* is a command that is ready to run. `Event::manual` makes an event and the `Completion`
//! that ends it. `Pool::serve` is the loop of a worker, and `Pool::help` that of a waiter. Each
//! takes a `start` function that runs a job. `Pool::lead` forms a team, whose *leader* is the
//! calling thread. Work of `Length::Short` wakes no helper at first. A `Probe` is a counter that is
//! not atomic, so that `loom` reports any data race on it.

use std::sync::Arc;

use sluice_device::{Command, Error, Job, Memory, Region, Reporter, Transfer};
use sluice_os::PerProcess;
use sluice_os::affinity::Affinity;
use sluice_os::sync::{Mutex, Probe, check, let_time_pass, lock};
use sluice_sched::{Completion, Event, Stage, Work};

use super::{GuidedSchedule, Length, Outcome, Pool, Role, SharedWork, ThreadContext};
use crate::workspace::Workspace;

/// A pool whose idle threads do not poll, since that only puts off what is of interest.
pub fn pool(cores: usize, worker: fn(&'static Pool)) -> &'static Pool {
    Box::leak(Box::new(Pool::with(cores, 0, Affinity::current(), worker)))
}

pub fn job(command: Command, completion: Completion) -> Job {
    struct Unheard;
    impl Reporter for Unheard {
        fn report(&self, _: &str) {}
    }
    Job { command, uses: Default::default(), reporter: Arc::new(Unheard), completion }
}

/// The models' own `start` functions ignore the command.
fn any_job(completion: Completion) -> Job {
    let region = Region::linear(Memory::Host, 0);
    job(Command::Transfer(Transfer { source: region, target: region, extent: [1; 3] }), completion)
}

fn submit(pool: &'static Pool) -> Event {
    let (event, completion) = Event::manual();
    pool.submit(any_job(completion));
    event
}

fn sleep_until(event: &Event) {
    assert_eq!(event.wait(|_| ()), Ok(()));
}

/// A `start` function that ends its job at once, with no team.
fn alone(_: &'static Pool, _: &mut ThreadContext) -> Option<Outcome> {
    Some(Ok(()))
}

#[test]
fn a_job_wakes_a_worker_that_is_falling_asleep() {
    for cores in [1, 2] {
        check(2, move || {
            let pool = pool(cores, |pool| pool.serve(alone));
            sleep_until(&submit(pool));
            sleep_until(&submit(pool));
        });
    }
}

#[test]
fn a_job_wakes_or_replaces_a_worker_that_is_retiring() {
    check(2, || {
        let pool = pool(1, |pool| pool.serve(alone));
        sleep_until(&submit(pool));
        // This ends every long sleep, so the idle worker times out and its thread may end.
        let_time_pass();
        sleep_until(&submit(pool));
    });
}

#[test]
fn a_waiter_leaves_no_job_stranded() {
    check(2, || {
        let pool = pool(1, |pool| pool.serve(alone));
        let (other, own) = (submit(pool), submit(pool));
        assert_eq!(own.wait(|own| pool.help(own, alone)), Ok(()));
        sleep_until(&other);
    });
}

#[test]
fn a_successor_runs_whoever_ends_its_predecessor() {
    struct Submits(&'static Pool);
    impl Work for Submits {
        fn start(self, completion: Completion) {
            self.0.submit(any_job(completion));
        }
    }
    check(2, || {
        let pool = pool(1, |pool| pool.serve(alone));
        let first = submit(pool);
        let second = Event::spawn(Submits(pool), [&first]);
        assert_eq!(first.wait(|first| pool.help(first, alone)), Ok(()));
        sleep_until(&second);
    });
}

#[test]
fn what_a_callback_submits_runs_while_it_blocks() {
    check(2, || {
        let pool = pool(1, |pool| pool.serve(alone));
        let ((first, completion), (done, finisher)) = (Event::manual(), Event::manual());
        first.on(Stage::Ended, move |_| {
            sleep_until(&submit(pool));
            finisher.finish(Ok(()));
        });
        pool.submit(any_job(completion));
        sleep_until(&done);
    });
}

#[test]
fn a_callback_that_blocks_holds_up_no_job() {
    check(2, || {
        let pool = pool(1, |pool| pool.serve(alone));
        let ((first, completion), (done, finisher)) = (Event::manual(), Event::manual());
        let (second, other) = Event::manual();
        first.on(Stage::Ended, move |_| {
            sleep_until(&second);
            finisher.finish(Ok(()));
        });
        pool.submit(any_job(completion));
        pool.submit(any_job(other));
        sleep_until(&done);
    });
}

#[test]
fn two_jobs_get_two_cores() {
    /// The first to start waits for the second.
    fn meet(_: &'static Pool, _: &mut ThreadContext) -> Option<Outcome> {
        static WAITING: PerProcess<Mutex<Option<Completion>>> = PerProcess::empty();
        let (met, completion) = Event::manual();
        let first = lock(WAITING.get(Mutex::default)).replace(completion);
        match first {
            Some(first) => drop(first.finish(Ok(()))),
            None => sleep_until(&met),
        }
        Some(Ok(()))
    }
    check(2, || {
        let pool = pool(2, |pool| pool.serve(meet));
        [submit(pool), submit(pool)].iter().for_each(sleep_until);
    });
}

/// Hands the pool a callback that is due already, which completes the event that is returned.
fn call_back(pool: &Pool, ended: &Event, body: impl FnOnce() + Send + 'static) -> Event {
    let (called, completion) = Event::manual();
    pool.call_back(ended.on(Stage::Ended, |_| {
        body();
        completion.finish(Ok(()));
    }));
    called
}

#[test]
fn a_handed_off_callback_runs_though_its_worker_is_falling_asleep() {
    check(3, || {
        let pool = pool(1, |pool| pool.serve(alone));
        let job = submit(pool);
        sleep_until(&job);
        sleep_until(&call_back(pool, &job, || ()));
    });
}

#[test]
fn a_handed_off_callback_can_wait_for_a_later_one() {
    check(2, || {
        let pool = pool(1, |pool| pool.serve(alone));
        let (job, (later, opener)) = (submit(pool), Event::manual());
        sleep_until(&job);
        let first = call_back(pool, &job, move || sleep_until(&later));
        job.on(Stage::Ended, |_| drop(opener.finish(Ok(()))));
        sleep_until(&first);
    });
}

/// Three work-groups, each of which counts its runs.
struct Groups(GuidedSchedule, [Probe; 3]);

impl SharedWork for Groups {
    fn helpers_wanted(&self) -> u64 {
        self.0.remaining()
    }

    fn participate(&self, _: Role, _: &mut Workspace) {
        while let Some(groups) = self.0.next() {
            groups.for_each(|group| self.1[group as usize].add());
        }
    }

    fn conclude(&self, _: &Completion) -> Result<(), Error> {
        assert!(self.1.iter().all(|group| group.get() == 1));
        Ok(())
    }
}

#[test]
fn a_team_ends_once_after_each_group_has_run_once() {
    fn start(pool: &'static Pool, context: &mut ThreadContext) -> Option<Outcome> {
        pool.lead(context, Groups(GuidedSchedule::new(3, 2), Default::default()), Length::Long)
    }
    check(2, || sleep_until(&submit(pool(2, |pool| pool.serve(start)))));
}

/// Work that its leader cannot finish alone.
struct NeedsHelp(GuidedSchedule, Event, Mutex<Option<Completion>>);

impl NeedsHelp {
    fn new() -> Self {
        let (helped, completion) = Event::manual();
        Self(GuidedSchedule::new(2, 2), helped, Mutex::new(Some(completion)))
    }
}

impl SharedWork for NeedsHelp {
    fn helpers_wanted(&self) -> u64 {
        self.0.remaining()
    }

    fn participate(&self, role: Role, _: &mut Workspace) {
        if role == Role::Leader {
            return sleep_until(&self.1);
        }
        self.0.cancel();
        let completion = lock(&self.2).take();
        drop(completion.map(|completion| completion.finish(Ok(()))));
    }

    fn conclude(&self, _: &Completion) -> Result<(), Error> {
        Ok(())
    }
}

#[test]
fn a_team_gets_the_core_that_a_waiter_gives_up() {
    fn start(pool: &'static Pool, context: &mut ThreadContext) -> Option<Outcome> {
        pool.lead(context, NeedsHelp::new(), Length::Long)
    }
    check(2, || {
        let pool = pool(2, |pool| pool.serve(start));
        let (team, (unrelated, _pending)) = (submit(pool), Event::manual());
        pool.help(&unrelated, start);
        sleep_until(&team);
    });
}

/// The application's thread leads, as one worker of two cores falls asleep.
fn lead_until_helped(length: Length) {
    check(2, move || {
        let pool = pool(2, |pool| pool.serve(alone));
        sleep_until(&submit(pool));
        let (event, completion) = Event::manual();
        let mut context =
            ThreadContext { job: Some(any_job(completion)), ..ThreadContext::default() };
        if let Some(outcome) = pool.lead(&mut context, NeedsHelp::new(), length) {
            context.job.unwrap().finish(outcome);
        }
        sleep_until(&event);
    });
}

#[test]
fn a_long_team_gets_a_free_core() {
    lead_until_helped(Length::Long);
}

#[test]
fn so_does_one_that_was_thought_short() {
    lead_until_helped(Length::Short);
}
