//! Reads a timeline back from Chrome's trace-event JSON. It streams the events, since there may be
//! millions.
//!
//! Complete events (`X`) become *slices*, or spans of time, and pairs of flow events (`s` and `f`)
//! become *arrows* between slices. The *outline* in `otherData` says which *lane* (row) each slice
//! is in. Lanes make up *tracks*, each for a thread or a part of a queue, and the whole timeline is
//! a `Scene`.

use std::collections::HashMap;
use std::fmt;
use std::io::Read;

use indexmap::IndexSet;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Count, SliceArgs};
use crate::Time;
use crate::file::{Contents, LOOSE_ARROW, Outline, ReadError, require};
use crate::kernels::Launch;
use crate::scene::{Arrow, Category, Cause, Scene, Slice, SliceId, UNFINISHED};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with `traceEvents`")]
struct File {
    #[serde(deserialize_with = "gather")]
    trace_events: Events,
    #[serde(default)]
    other_data: serde_json::Value,
}

#[derive(Deserialize)]
#[serde(tag = "ph", expecting = "an event")]
enum Event {
    #[serde(rename = "M")]
    Metadata {},
    #[serde(rename = "X")]
    Slice { name: String, cat: Category, tid: u32, ts: f64, dur: f64, args: SliceArgs<'static> },
    #[serde(rename = "C")]
    Count { ts: f64, args: Count },
    #[serde(rename = "s")]
    Tail(End),
    #[serde(rename = "f")]
    Head(End),
}

/// One end of an arrow, which belongs to the innermost slice of its thread at that time.
#[derive(Deserialize)]
struct End {
    cat: Cause,
    id: u64,
    tid: u32,
    ts: f64,
}

#[derive(Default)]
struct Events {
    contents: Contents,
    name_ids: HashMap<String, u32>,
    launches: IndexSet<Launch>,
    /// The thread of each slice. No two processes have a thread's id in common.
    threads: Vec<u32>,
    tails: Vec<End>,
    heads: Vec<End>,
}

pub fn read(input: impl Read) -> Result<Scene, ReadError> {
    let File { trace_events, mut other_data } = serde_json::from_reader(input)?;
    let outline = other_data.get_mut("sluice").ok_or(ReadError::Foreign(String::new()))?;
    let Events { mut contents, launches, threads, tails, heads, .. } = trace_events;
    contents.launches.extend(launches);
    let mut scene = Outline::parse(outline.take())?.fill(contents)?;

    let mut lanes: HashMap<u32, Vec<&[SliceId]>> = HashMap::new();
    for lane in scene.tracks().flat_map(|track| &track.lanes) {
        let thread = threads[lane[0] as usize];
        require(lane.iter().all(|&id| threads[id as usize] == thread), "slices are out of order")?;
        lanes.entry(thread).or_default().push(lane);
    }
    // A thread's later lanes hold the slices that are nested in those of its earlier ones.
    let slice_at = |end: &End| {
        let (time, slice) = (nanoseconds(end.ts), |id: SliceId| &scene.slices[id as usize]);
        lanes.get(&end.tid)?.iter().rev().find_map(|lane| {
            let unended = lane.get(lane.partition_point(|&id| slice(id).end <= time));
            unended.copied().filter(|&id| slice(id).start <= time)
        })
    };
    require(tails.iter().map(|it| it.id).eq(heads.iter().map(|it| it.id)), LOOSE_ARROW)?;
    let arrows = tails.iter().zip(&heads).map(|(tail, head)| {
        Some(Arrow { from: slice_at(tail)?, to: slice_at(head)?, cause: head.cat })
    });
    scene.arrows = arrows.collect::<Option<_>>().ok_or(ReadError::Changed(LOOSE_ARROW))?;
    Ok(scene)
}

impl Events {
    fn add(&mut self, event: Event) {
        let Contents { names, slices, samples, .. } = &mut self.contents;
        match event {
            Event::Metadata {} => {}
            Event::Slice { name, cat, tid, ts, dur, args } => {
                let name = *self.name_ids.entry(name).or_insert_with_key(|name| {
                    names.push(name.clone());
                    names.len() as u32 - 1
                });
                let start = nanoseconds(ts);
                slices.push(Slice {
                    start,
                    end: start.saturating_add(nanoseconds(dur)),
                    queued: args.queued.map_or(start, nanoseconds),
                    command: args.command.unwrap_or(0),
                    size: args.work_items.or(args.bytes).unwrap_or(0),
                    name,
                    launch: args
                        .launch
                        .map(|it| self.launches.insert_full(it.into_owned()).0 as u32),
                    status: if args.unfinished { UNFINISHED } else { args.error.unwrap_or(0) },
                    category: cat,
                });
                self.threads.push(tid);
            }
            Event::Count { ts, args } => samples.push((nanoseconds(ts), args.count)),
            Event::Tail(end) => self.tails.push(end),
            Event::Head(end) => self.heads.push(end),
        }
    }
}

fn gather<'de, D: Deserializer<'de>>(list: D) -> Result<Events, D::Error> {
    list.deserialize_seq(Events::default())
}

impl<'de> Visitor<'de> for Events {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list of events")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(event) = list.next_element()? {
            self.add(event);
        }
        Ok(self)
    }
}

/// A negative time wraps round to a huge one, which `Outline::fill` refuses as out of range.
fn nanoseconds(microseconds: f64) -> Time {
    ((microseconds * 1e3).round() as i64).cast_unsigned()
}
