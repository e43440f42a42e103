//! The text that `sluice trace` prints on where a program's time went: totals for its kernels,
//! transfers and waits, and how much they overlapped.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use sluice_abi::observe::MAX_SLICES;
use sluice_record::trace::{Call, CommandKind};
use sluice_text::{align, bytes, counted};

use crate::Time;
use crate::kernels::{self, Detail, Kernel};
use crate::process::Process;

/// A table lists this many rows, and sums the rest in one more.
const MOST_ROWS: usize = 10;

/// A call that should return at once has blocked if it takes this many nanoseconds.
const BLOCKED_AFTER: u64 = 1_000_000;

/// Besides non-blocking commands, these should return at once.
const PROMPT_CALLS: [&str; 6] = [
    "clFlush",
    "clReleaseEvent",
    "clReleaseMemObject",
    "clSVMFree",
    "clSetEventCallback",
    "clSetUserEventStatus",
];

const BUILD_CALLS: [&str; 3] = ["clBuildProgram", "clCompileProgram", "clLinkProgram"];

/// Paragraphs on kernels, transfers, overlap, waits, calls that blocked, what is missing, and the
/// code of the slowest kernels in `launched`.
pub fn summary(processes: &[Process], launched: &[Kernel]) -> String {
    let [mut kernels, mut transfers, mut waits, mut blocked] = Default::default();
    for process in processes {
        add_commands(process, &mut kernels, &mut transfers);
        add_waits(process, &mut waits);
        add_blocked(process, &mut blocked);
    }
    let paragraphs = [
        vec![headline(processes)],
        table("Kernels", kernels),
        table("Transfers", transfers),
        overlap(processes),
        table("The host waited in", waits),
        table("Non-blocking calls that blocked", blocked),
        remarks(processes),
        slowest(launched),
    ];
    let paragraphs = paragraphs.iter().filter(|lines| !lines.is_empty());
    paragraphs.map(|lines| lines.join("\n") + "\n").collect::<Vec<_>>().join("\n")
}

/// What a row is about: a name, and perhaps some words and a second name.
type Subject<'a> = [&'a str; 3];
type TotalsBySubject<'a> = BTreeMap<Subject<'a>, Totals>;

#[derive(Clone, Copy, Default)]
struct Totals {
    count: u64,
    total: u64,
    longest: u64,
    bytes: u64,
}

impl Totals {
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.total = self.total.saturating_add(other.total);
        self.longest = self.longest.max(other.longest);
        self.bytes += other.bytes;
    }
}

fn count<'a>(
    all_totals: &mut TotalsBySubject<'a>,
    subject: Subject<'a>,
    duration: u64,
    bytes: u64,
) {
    let one = Totals { count: 1, total: duration, longest: duration, bytes };
    all_totals.entry(subject).or_default().add(one);
}

fn add_commands<'a>(
    process: &'a Process,
    kernels: &mut TotalsBySubject<'a>,
    transfers: &mut TotalsBySubject<'a>,
) {
    for (command, times) in process.timed_commands() {
        let (subject, duration) = ([command.label(process), "", ""], times.ended - times.started);
        if command.kind == CommandKind::Kernel {
            count(kernels, subject, duration, 0);
        } else if command.is_transfer() {
            count(transfers, subject, duration, command.size);
        }
    }
}

/// Each wait is attributed to the longest of the commands that ended during it.
fn add_waits<'a>(process: &'a Process, waits: &mut TotalsBySubject<'a>) {
    let mut by_end: Vec<_> = process.timed_commands().collect();
    by_end.sort_by_key(|(_, times)| times.ended);
    for (index, call) in process.calls.iter().enumerate() {
        let function = process.name(call.function);
        if !call.waits && !BUILD_CALLS.contains(&function) {
            continue;
        }
        let position = |time| by_end.partition_point(|(_, times)| times.ended < time);
        let ended = &by_end[position(call.start)..position(end_of(call) + 1)];
        let longest = ended.iter().max_by_key(|(_, it)| it.ended - it.started.max(call.start));
        let subject = match longest {
            _ if index >= process.returned_calls => [function, ", and never returned", ""],
            Some((command, _)) if call.waits && command.name != call.function => {
                [function, ", for ", command.label(process)]
            }
            _ => [function, "", ""],
        };
        count(waits, subject, call.duration, 0);
    }
}

fn add_blocked<'a>(process: &'a Process, blocked: &mut TotalsBySubject<'a>) {
    let is_slow =
        |call: &&Call| !call.waits && !call.was_preempted && call.duration >= BLOCKED_AFTER;
    for call in process.calls.iter().filter(is_slow) {
        let function = process.name(call.function);
        let command = call.command.and_then(|id| process.command(id));
        if command.is_some() || PROMPT_CALLS.contains(&function) {
            let times = command.and_then(|command| command.times);
            let has_ended = times.is_some_and(|times| times.ended <= end_of(call));
            let subject = [function, if has_ended { ", to its end" } else { "" }, ""];
            let transfer = command.filter(|command| command.is_transfer());
            count(blocked, subject, call.duration, transfer.map_or(0, |command| command.size));
        }
    }
}

fn table(title: &str, all_totals: TotalsBySubject<'_>) -> Vec<String> {
    let mut rows: Vec<_> =
        all_totals.into_iter().map(|(subject, it)| (subject.concat(), it)).collect();
    rows.sort_by_key(|(_, totals)| Reverse(totals.total));
    if rows.len() > MOST_ROWS + 1 {
        let (name, mut rest) = (format!("{} others", rows.len() - MOST_ROWS), Totals::default());
        rows.drain(MOST_ROWS..).for_each(|(_, totals)| rest.add(totals));
        rows.push((name, rest));
    }
    if rows.is_empty() {
        return Vec::new();
    }

    let mut header = Vec::from([title, "count", "total", "mean", "longest"].map(String::from));
    header.extend(rows.iter().any(|(_, totals)| totals.bytes > 0).then(|| "moved".into()));
    let cells = |(name, totals): (String, Totals)| {
        let mut cells = vec![format!("  {name}"), totals.count.to_string()];
        cells.extend([totals.total, totals.total / totals.count, totals.longest].map(time));
        cells.extend((totals.bytes > 0).then(|| bytes(totals.bytes as f64)));
        cells
    };
    align(&std::iter::once(header).chain(rows.into_iter().map(cells)).collect::<Vec<_>>())
}

fn headline(processes: &[Process]) -> String {
    let calls = || processes.iter().flat_map(|process| &process.calls);
    let first = calls().map(|call| call.start).min().unwrap_or(0);
    let commands = processes.iter().map(|process| process.commands.len() as u64).sum();
    format!(
        "{} and {} in {}, by {}",
        counted(calls().count() as u64, "call", "calls"),
        counted(commands, "command", "commands"),
        time(calls().map(end_of).max().unwrap_or(0) - first),
        counted(processes.len() as u64, "process", "processes"),
    )
}

/// How the time from the first kernel or transfer to the last divides by what was running. It is a
/// sweep line over their starts and ends.
fn overlap(processes: &[Process]) -> Vec<String> {
    let mut changes = Vec::new();
    for (command, times) in processes.iter().flat_map(Process::timed_commands) {
        if command.kind == CommandKind::Kernel || command.is_transfer() {
            let sort = u8::from(command.is_transfer());
            changes.extend([(times.started, sort, 1_i8), (times.ended, sort, -1)]);
        }
    }
    changes.sort_unstable();

    let (mut running, mut spent) = ([0_i64; 2], [0; 5]);
    for pair in changes.windows(2) {
        let (now, sort, step) = pair[0];
        running[usize::from(sort)] += i64::from(step);
        // The index into `names` below, by how many kernels and how many transfers are running.
        let row = match <(_, _)>::from(running) {
            (1.., 1..) => 0,
            (2.., _) | (_, 2..) => 1,
            (1, _) => 2,
            (_, 1) => 3,
            _ => 4,
        };
        spent[row] += pair[1].0 - now;
    }
    let whole: u64 = spent.iter().sum();
    if whole == 0 {
        return Vec::new();
    }
    let names = [
        "kernels and transfers at once",
        "several of one sort",
        "one kernel",
        "one transfer",
        "nothing",
    ];
    let mut rows = vec![Vec::from(["Overlap", "share", "total"].map(String::from))];
    rows.extend(names.iter().zip(spent).map(|(name, spent)| {
        vec![
            format!("  {name}"),
            format!("{:.0}%", 100.0 * spent as f64 / whole as f64),
            time(spent),
        ]
    }));
    align(&rows)
}

/// Lines on *children*, the kernels that kernels enqueued, and on commands that failed or have no
/// times. Only the first `MAX_SLICES` children of a process are recorded one by one.
fn remarks(processes: &[Process]) -> Vec<String> {
    let mut lines = Vec::new();
    let counts = || processes.iter().flat_map(|process| process.child_counts.values());
    // The driver gives each launch's peak of pending children, and also samples their number over
    // time. A sample may be higher than that peak.
    let samples = processes.iter().flat_map(|process| &process.pending).map(|it| it.count);
    if let Some(peak) = counts().map(|counts| counts.peak).max() {
        let peak = samples.fold(peak, u64::max);
        let total = counts().map(|counts| counts.total).sum();
        let children = counted(total, "child", "children");
        lines.push(format!(
            "Kernels enqueued {children}, with at most {peak} of one launch pending."
        ));
        let shown: u64 = processes.iter().map(|process| process.children.len() as u64).sum();
        if shown < total {
            lines.push(format!(
                "The timeline has {shown} of them: it gets the first {MAX_SLICES} of each process on \
                 the CPU, and none on a GPU."
            ));
        }
    }

    let mut problems: BTreeMap<String, u64> = BTreeMap::new();
    let commands =
        processes.iter().flat_map(|it| it.commands.iter().map(move |command| (it, command)));
    for (process, command) in commands {
        let problem = match (command.status, command.times) {
            (Some(0), Some(_)) => continue,
            (Some(0), None) => "got no times from the driver".into(),
            (Some(error), _) => format!("failed with error {error}: `{}`", command.label(process)),
            (None, _) => "had not been seen to end when the program did".into(),
        };
        *problems.entry(problem).or_default() += 1;
    }
    for (problem, count) in problems {
        lines.push(format!("{} {problem}.", counted(count, "command", "commands")));
    }
    lines
}

fn slowest(launched: &[Kernel]) -> Vec<String> {
    let mut lines = kernels::text(launched, Detail::BRIEF);
    if !lines.is_empty() {
        lines.insert(0, "Each kernel, from the slowest".into());
    }
    lines
}

fn end_of(call: &Call) -> Time {
    call.start + call.duration
}

fn time(nanoseconds: u64) -> String {
    sluice_text::time(nanoseconds as f64)
}
