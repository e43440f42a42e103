//! Writes a timeline (a [`Scene`]) as Chrome's trace-event JSON.
//!
//! Each *panel*, which shows one process, becomes one of the format's processes, and each *lane*, a
//! row of spans that do not overlap, one of its threads. The spans, or *slices*, become complete
//! events (`X`), and the *arrows* between them become flow events (`s` and `f`).
//!
//! A *track* is the lanes of one host thread or one part of a queue, as its `Place` says, or else
//! the samples of a counter. A *run* is one use of `sluice trace`. The `Outline` has the titles and
//! the sizes of the lanes, with which the file can be read back.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::{self, Write};

use serde::Serialize;

use super::{Count, SliceArgs};
use crate::Time;
use crate::file::Outline;
use crate::scene::{Category, Cause, Panel, Part, Place, Scene, Slice, Track, UNFINISHED};

/// Above any id that Linux gives a thread.
const FIRST_SPARE_ID: u32 = 10_000_000;

#[derive(Serialize)]
#[serde(tag = "ph")]
enum Event<'a> {
    #[serde(rename = "M")]
    Metadata { name: &'a str, pid: u32, tid: u32, args: Metadata<'a> },
    #[serde(rename = "X")]
    Slice {
        name: &'a str,
        cat: Category,
        pid: u32,
        tid: u32,
        ts: f64,
        dur: f64,
        args: SliceArgs<'a>,
    },
    #[serde(rename = "C")]
    Count { name: &'a str, pid: u32, ts: f64, args: Count },
    #[serde(rename = "s")]
    Tail { name: Cause, cat: Cause, id: usize, pid: u32, tid: u32, ts: f64 },
    /// `bp` is `e`, which binds it to the slice that encloses it.
    #[serde(rename = "f")]
    Head { name: Cause, cat: Cause, id: usize, pid: u32, tid: u32, ts: f64, bp: char },
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Metadata<'a> {
    Name(&'a str),
    SortIndex(u32),
}

/// Writes the file that Perfetto and `chrome://tracing` open.
pub fn write_json(scene: &Scene, output: impl Write) -> io::Result<()> {
    let slice_threads = vec![(0, 0); scene.slices.len()];
    let (ids, lanes) = (Ids { taken: HashSet::new(), spare: FIRST_SPARE_ID }, 0);
    let mut writer = Writer { scene, output, separator: "", slice_threads, ids, lanes };
    writer.output.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
    for (position, (run, panel)) in (0..).zip(scene.panels()) {
        writer.panel(position, &run.title_of(panel), panel)?;
    }
    writer.arrows()?;
    writer.output.write_all(b"\n],\"otherData\":{\"sluice\":")?;
    serde_json::to_writer(&mut writer.output, &Outline::of(scene))?;
    writer.output.write_all(b"}}\n")?;
    writer.output.flush()
}

/// Gives each process and thread an id of its own, though two machines may use the same.
struct Ids {
    taken: HashSet<u32>,
    spare: u32,
}

impl Ids {
    /// The system's id if that is free, or else a made-up one.
    fn take(&mut self, mut id: u32) -> u32 {
        while !self.taken.insert(id) {
            self.spare += 1;
            id = self.spare;
        }
        id
    }
}

struct Writer<'a, W> {
    scene: &'a Scene,
    output: W,
    separator: &'static str,
    /// The process and thread of each slice.
    slice_threads: Vec<(u32, u32)>,
    ids: Ids,
    /// How many lanes have been written.
    lanes: u32,
}

impl<W: Write> Writer<'_, W> {
    fn emit(&mut self, event: &Event<'_>) -> io::Result<()> {
        writeln!(self.output, "{}", std::mem::replace(&mut self.separator, ","))?;
        Ok(serde_json::to_writer(&mut self.output, event)?)
    }

    fn microseconds(&self, time: Time) -> f64 {
        time.saturating_sub(self.scene.origin) as f64 / 1e3
    }

    fn panel(&mut self, position: u32, title: &str, panel: &Panel) -> io::Result<()> {
        let pid = self.ids.take(panel.process);
        let metadata = |name, args| Event::Metadata { name, pid, tid: pid, args };
        self.emit(&metadata("process_name", Metadata::Name(title)))?;
        self.emit(&metadata("process_sort_index", Metadata::SortIndex(position)))?;
        for track in &panel.tracks {
            let thread = match track.place {
                Place::Thread(thread) if thread == panel.process => Some(pid),
                Place::Thread(thread) => Some(self.ids.take(thread)),
                _ => None,
            };
            self.track(pid, thread, track)?;
        }
        Ok(())
    }

    fn track(&mut self, pid: u32, thread: Option<u32>, track: &Track) -> io::Result<()> {
        let name = &match track.place {
            Place::Queue(_, Part::Running) => format!("{} ({})", track.title, track.detail),
            Place::Queue(id, _) => format!("queue {id}: {}", track.title),
            _ => track.title.clone(),
        };
        for &(time, count) in &track.samples {
            self.emit(&Event::Count {
                name,
                pid,
                ts: self.microseconds(time),
                args: Count { count },
            })?;
        }
        for (index, lane) in track.lanes.iter().enumerate() {
            self.lanes += 1;
            let tid = thread.unwrap_or_else(|| self.ids.take(self.ids.spare));
            if thread.is_none() || index == 0 {
                let metadata = |name, args| Event::Metadata { name, pid, tid, args };
                self.emit(&metadata("thread_name", Metadata::Name(name)))?;
                self.emit(&metadata("thread_sort_index", Metadata::SortIndex(self.lanes)))?;
            }
            for &id in lane {
                self.slice_threads[id as usize] = (pid, tid);
                self.slice(pid, tid, &self.scene.slices[id as usize])?;
            }
        }
        Ok(())
    }

    fn slice(&mut self, pid: u32, tid: u32, slice: &Slice) -> io::Result<()> {
        let cat = slice.category;
        let args = SliceArgs {
            command: Some(slice.command).filter(|&id| id != 0),
            queued: (slice.queued != slice.start).then(|| self.microseconds(slice.queued)),
            work_items: matches!(cat, Category::Kernel | Category::Child).then_some(slice.size),
            bytes: Some(slice.size).filter(|&size| cat == Category::Transfer && size != 0),
            error: Some(slice.status).filter(|&status| status < 0),
            unfinished: slice.status == UNFINISHED,
            launch: slice.launch.map(|index| Cow::Borrowed(&self.scene.launches[index as usize])),
        };
        let (ts, dur) = (self.microseconds(slice.start), (slice.end - slice.start) as f64 / 1e3);
        let name = &self.scene.names[slice.name as usize];
        self.emit(&Event::Slice { name, cat, pid, tid, ts, dur, args })
    }

    /// The format needs each end within its slice, and the tail no later than the head.
    fn arrows(&mut self) -> io::Result<()> {
        for (id, arrow) in self.scene.arrows.iter().enumerate() {
            let [from, to] = [arrow.from, arrow.to].map(|id| &self.scene.slices[id as usize]);
            let head = to.start.max(from.start);
            if head >= to.end {
                continue;
            }
            let tail = match arrow.cause {
                Cause::Enqueue | Cause::Child => to.queued,
                Cause::Dependency | Cause::Callback => head,
            };
            let (name, cat) = (arrow.cause, arrow.cause);
            let (pid, tid) = self.slice_threads[arrow.from as usize];
            let ts = self.microseconds(tail.clamp(from.start, from.end - 1));
            self.emit(&Event::Tail { name, cat, id, pid, tid, ts })?;
            let ((pid, tid), ts) = (self.slice_threads[arrow.to as usize], self.microseconds(head));
            self.emit(&Event::Head { name, cat, id, pid, tid, ts, bp: 'e' })?;
        }
        Ok(())
    }
}
