//! Reads the *journal* in which one traced process recorded its OpenCL calls, and joins the records
//! that concern each command: its enqueueing, its status and its profiling times.

mod align;
mod code;

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::ops::Range;

use sluice_abi::observe::LoadedCode;
use sluice_record::journal::Journal;
use sluice_record::trace::{
    self as record, Call, Child, ChildCounts, CommandId, CommandKind, NameId, Record, ThreadId,
};
use sluice_text::printable;

use self::code::{Code, Dispatch, Request};
use crate::program::Program;
use crate::{Time, clock};

/// What one process did.
#[derive(Default)]
pub struct Process {
    pub(crate) id: u32,
    pub(crate) program: String,
    /// By [`NameId`].
    pub(crate) names: Vec<String>,
    pub(crate) queues: BTreeMap<u32, Queue>,
    pub(crate) calls: Vec<Call>,
    /// The calls from this index on never returned.
    pub(crate) returned_calls: usize,
    /// In the order of their ids.
    pub(crate) commands: Vec<Command>,
    /// All the commands' wait lists, end to end.
    wait_lists: Vec<CommandId>,
    pub(crate) user_events: BTreeMap<CommandId, UserEvent>,
    pub(crate) callbacks: Vec<Callback>,
    /// The kernels that were enqueued on the device, in the order of their launches and ids.
    pub(crate) children: Vec<Child>,
    pub(crate) pending: Vec<Pending>,
    /// For each launch that had children.
    pub(crate) child_counts: BTreeMap<CommandId, ChildCounts>,
    pub(crate) code: Code,
    /// When the program ended. Whatever was unfinished lasts until then.
    pub(crate) program_end: Time,
}

pub(crate) struct Queue {
    pub device: String,
    pub in_order: bool,
}

pub(crate) struct Command {
    pub id: CommandId,
    pub queue: u32,
    pub kind: CommandKind,
    pub name: NameId,
    pub size: u64,
    wait_list: Range<u32>,
    /// The index of the call that enqueued it, if that returned.
    pub call: Option<u32>,
    /// `None` if it was not seen to end.
    pub status: Option<i32>,
    /// `None` if it did not end, or the driver gave no times.
    pub times: Option<CommandTimes>,
    /// For a kernel, an index into [`Code::requests`].
    pub request: Option<u32>,
    /// For a kernel that got its code from Sluice's driver.
    pub dispatch: Option<Dispatch>,
}

/// When a command was enqueued, started and ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CommandTimes {
    pub queued: Time,
    pub started: Time,
    pub ended: Time,
}

pub(crate) struct UserEvent {
    pub made: Time,
    /// When it was set, and to what.
    pub set: Option<(Time, i32)>,
}

pub(crate) struct Callback {
    pub command: CommandId,
    pub thread: ThreadId,
    pub start: Time,
    pub end: Time,
}

/// A sample of how many of a launch's child kernels were pending.
pub(crate) struct Pending {
    pub command: CommandId,
    pub time: Time,
    pub count: u64,
}

impl Process {
    /// Reads the journals of a program that has just ended.
    pub fn read_all(journals: &[Journal]) -> io::Result<Vec<Self>> {
        let program_end = clock::now();
        let read = |journal| {
            let inherited = code::inherited(journal, journals)?.into_iter().map(Ok);
            Self::read(journal.process, inherited.chain(journal.records()), program_end)
        };
        journals.iter().map(read).collect()
    }

    /// Each program that it built, whether or not that succeeded.
    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        self.code.programs.iter().map(|program| &**program)
    }

    pub(crate) fn read<'a>(
        id: u32,
        records: impl Iterator<Item = io::Result<Record<'a>>>,
        program_end: Time,
    ) -> io::Result<Self> {
        let mut process = Self { id, program_end, names: vec![String::new()], ..Self::default() };
        let (mut waiting, mut all_times, mut dispatches) = (HashMap::new(), Vec::new(), Vec::new());
        for record in records {
            match record? {
                Record::Process { program, .. } => process.program = printable(program),
                // `read_all` has put those definitions first.
                Record::Inherited { .. } => {}
                Record::Defined { definition, .. } => process.code.define(definition),
                Record::Dispatched { command, module, local_size } => {
                    dispatches.push((command, process.code.dispatch(module, local_size)));
                }
                Record::Name { text, .. } => process.names.push(printable(text)),
                Record::Queue { id, device, in_order } => {
                    process.queues.insert(id, Queue { device: printable(device), in_order });
                }
                Record::Waiting { thread, function, start } => {
                    waiting.insert((thread, start), function);
                }
                Record::Call(call) => {
                    if call.waits {
                        waiting.remove(&(call.thread, call.start));
                    }
                    process.calls.push(call);
                }
                Record::Command(command) => process.add_command(&command),
                Record::Times(times) => all_times.push(times),
                Record::ChildCounts(counts) => _ = process.child_counts.insert(counts.id, counts),
                Record::UserEvent { id, time, .. } => {
                    process.user_events.insert(id, UserEvent { made: time, set: None });
                }
                Record::UserEventSet { id, time, status, .. } => {
                    // A second attempt to set it is refused.
                    if let Some(event) = process.user_events.get_mut(&id) {
                        event.set.get_or_insert((time, status));
                    }
                }
                Record::Callback { command, thread, start, end, .. } => {
                    process.callbacks.push(Callback { command, thread, start, end });
                }
                Record::Child(child) => process.children.push(child),
                Record::Pending { command, time, count } => {
                    process.pending.push(Pending { command, time, count });
                }
            }
        }

        process.commands.sort_unstable_by_key(|command| command.id);
        process.children.sort_unstable_by_key(|child| (child.command, child.id));
        process.link_calls();
        process.add_times(all_times);
        for (command, dispatch) in dispatches {
            let Some(index) = process.index_of(command) else { continue };
            process.commands[index].dispatch = dispatch;
        }
        process.returned_calls = process.calls.len();
        process.calls.extend(waiting.into_iter().map(|((thread, start), function)| {
            let duration = program_end.saturating_sub(start);
            Call {
                thread,
                function,
                start,
                duration,
                waits: true,
                was_preempted: false,
                command: None,
            }
        }));
        // This moves the commands' times from their devices' clocks to the host's.
        align::align(&mut process);
        Ok(process)
    }

    fn add_command(&mut self, command: &record::Command<'_>) {
        let &record::Command { id, queue, kind, name, size, .. } = command;
        let start = self.wait_lists.len() as u32;
        self.wait_lists.extend_from_slice(&command.wait_list);
        let wait_list = start..self.wait_lists.len() as u32;
        let request = command.launch.map(|launch| self.code.request(launch));
        let (call, status, times, dispatch) = Default::default();
        self.commands.push(Command {
            id,
            queue,
            kind,
            name,
            size,
            wait_list,
            call,
            status,
            times,
            request,
            dispatch,
        });
    }

    /// A command's own call is the first to begin of those that name it. Any other waits for it.
    fn link_calls(&mut self) {
        for (index, call) in self.calls.iter().enumerate() {
            let Some(command) = call.command.and_then(|id| self.index_of(id)) else { continue };
            let own = &mut self.commands[command].call;
            if own.is_none_or(|own| call.start < self.calls[own as usize].start) {
                *own = Some(index as u32);
            }
        }
    }

    fn add_times(&mut self, all_times: Vec<record::Times>) {
        for times in all_times {
            let Some(index) = self.index_of(times.id) else { continue };
            self.commands[index].status = Some(times.status);
            self.commands[index].times = times
                .stamps
                .map(|[queued, started, ended]| CommandTimes { queued, started, ended });
        }
    }

    pub(crate) fn index_of(&self, id: CommandId) -> Option<usize> {
        // Only user events and refused commands leave gaps, so this is usually it.
        let guess = id.wrapping_sub(1) as usize;
        match self.commands.get(guess) {
            Some(command) if command.id == id => Some(guess),
            _ => self.commands.binary_search_by_key(&id, |command| command.id).ok(),
        }
    }

    pub(crate) fn command(&self, id: CommandId) -> Option<&Command> {
        self.index_of(id).map(|index| &self.commands[index])
    }

    pub(crate) fn wait_list(&self, command: &Command) -> &[CommandId] {
        &self.wait_lists[command.wait_list.start as usize..command.wait_list.end as usize]
    }

    pub(crate) fn name(&self, id: NameId) -> &str {
        &self.names[id as usize]
    }

    /// The commands that have times.
    pub(crate) fn timed_commands(&self) -> impl Iterator<Item = (&Command, CommandTimes)> {
        self.commands.iter().filter_map(|command| Some((command, command.times?)))
    }
}

impl Command {
    /// What to call it: its kernel's name, or its function's without `clEnqueue`.
    pub fn label<'a>(&self, process: &'a Process) -> &'a str {
        let name = process.name(self.name);
        match self.kind {
            CommandKind::Kernel => name,
            _ => name.strip_prefix("clEnqueue").unwrap_or(name),
        }
    }

    /// What is equal for launches that differ only in their times.
    pub fn likeness(&self) -> (NameId, Option<u32>, Option<Dispatch>) {
        (self.name, self.request, self.dispatch)
    }

    /// Its program and its sizes, if it launches a kernel.
    pub fn request(&self, process: &Process) -> Option<Request> {
        Some(process.code.requests[self.request? as usize])
    }

    /// The code that it ran, if the driver has said.
    pub fn code<'a>(&self, process: &'a Process) -> Option<&'a LoadedCode> {
        Some(&process.code.modules[self.dispatch?.module as usize])
    }

    pub fn is_transfer(&self) -> bool {
        use CommandKind::*;
        matches!(self.kind, Read | Write | Copy | Fill | Map | Unmap)
    }
}
