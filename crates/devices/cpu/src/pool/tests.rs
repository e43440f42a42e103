//! Tests that a panic in Sluice's own code fails the job (the command) that it was part of, and
//! costs the thread pool no thread. A *team* is the threads that share one job.
//!
//! `Pool::lead` forms a team around some `SharedWork`, and a `Reporter` takes the message of a
//! failure. A job fails with -5, `CL_OUT_OF_RESOURCES`, or as `Abandoned` if it is dropped without
//! being ended.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use sluice_device::{Command, Error, Job, Memory, Region, Reporter, Transfer};
use sluice_sched::{Completion, Event, Failure, Stage, Status};

use super::{GuidedSchedule, Length, Outcome, Pool, Role, SharedWork, ThreadContext};
use crate::workspace::Workspace;

const PANICS_ALONE: u64 = 1;
const PANICS_IN_A_TEAM: u64 = 2;
const PANICS_AS_IT_ENDS: u64 = 3;
const SUCCEEDS: u64 = 4;

#[derive(Default)]
struct Messages(Mutex<Vec<String>>);

impl Reporter for Messages {
    fn report(&self, message: &str) {
        assert!(message != "the end", "on purpose");
        self.0.lock().unwrap().push(message.into());
    }
}

struct Panics(GuidedSchedule);

impl SharedWork for Panics {
    fn helpers_wanted(&self) -> u64 {
        self.0.remaining()
    }

    fn participate(&self, _: Role, _: &mut Workspace) {
        assert!(self.0.next().is_none(), "on purpose");
    }

    fn conclude(&self, _: &Completion) -> Result<(), Error> {
        Ok(())
    }
}

/// Runs a job for the pool. The width of the job's transfer is one of the constants above, and says
/// where to panic.
fn start(pool: &'static Pool, context: &mut ThreadContext) -> Option<Outcome> {
    let Command::Transfer(transfer) = &context.job.as_ref()?.command else { return None };
    match transfer.extent[0] {
        PANICS_ALONE => panic!("on purpose"),
        PANICS_IN_A_TEAM => pool.lead(context, Panics(GuidedSchedule::new(4, 2)), Length::Long),
        PANICS_AS_IT_ENDS => Some(Err(Error::OutOfResources("the end".into()))),
        _ => Some(Ok(())),
    }
}

#[test]
fn a_panic_fails_its_job_and_costs_no_thread() {
    for cores in [1, 2] {
        let pool: &Pool = Box::leak(Box::new(Pool::new(Some(cores), None, |it| it.serve(start))));
        let messages = Arc::new(Messages::default());
        let run = |width| {
            let ((event, completion), (sender, ended)) = (Event::manual(), mpsc::channel());
            event.on(Stage::Ended, move |status| sender.send(status).unwrap());
            let (source, extent) = (Region::linear(Memory::Host, 0), [width, 1, 1]);
            let command = Command::Transfer(Transfer { source, target: source, extent });
            let (uses, reporter) = (Default::default(), messages.clone());
            pool.submit(Job { command, uses, reporter, completion });
            ended.recv_timeout(Duration::from_secs(60)).unwrap()
        };
        for _ in 0..3 {
            assert_eq!(run(PANICS_ALONE), Status::Failed(Failure::Code(-5)));
            assert_eq!(run(PANICS_IN_A_TEAM), Status::Failed(Failure::Code(-5)));
            assert_eq!(run(PANICS_AS_IT_ENDS), Status::Failed(Failure::Abandoned));
            assert_eq!(run(SUCCEEDS), Status::Reached(Stage::Ended));
        }
        assert_eq!(*messages.0.lock().unwrap(), ["internal error in Sluice: on purpose"; 6]);
    }
}
