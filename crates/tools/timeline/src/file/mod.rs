//! The two file formats of a timeline (a [`Scene`]): Chrome's trace-event JSON, and an HTML page.
//!
//! Each holds the same [`Outline`], which names the processes and their *tracks*, each of which
//! shows a thread or a part of a queue. Each then lists, in its own way, the *slices* (spans of
//! time) of each *lane* (row) of each track, and the samples of each counter, and the *arrows* that
//! join slices. A *run* is what one `sluice trace` saw. Later releases must go on reading what this
//! one writes.

mod chrome;
mod page;

use std::borrow::Cow;
use std::io::{self, BufRead};

use serde::{Deserialize, Serialize};

pub use self::chrome::write_json;
pub use self::page::write_page;
use crate::Time;
use crate::kernels::Launch;
use crate::scene::{Arrow, Run, Scene, Slice, SliceId};

/// It changes only if an earlier release could not read the file. Those skip what they do not know.
const FORMAT: u32 = 1;
const SECOND: u64 = 1_000_000_000;
/// Times are less than this, so that a few can be added.
const END_OF_TIME: Time = 1 << 62;

/// Why a file cannot be read as a timeline.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The system would not read it.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is something else.
    #[error("it is not a timeline from `sluice trace`{0}")]
    Foreign(String),
    /// It ends too soon.
    #[error("it is empty or cut short")]
    CutShort,
    /// Its parts do not agree.
    #[error("it has been changed since `sluice trace` wrote it: {0}")]
    Changed(&'static str),
    /// This release does not know its format.
    #[error("it has format {0}, which needs a newer release of Sluice")]
    Newer(u32),
}

impl From<serde_json::Error> for ReadError {
    fn from(error: serde_json::Error) -> Self {
        match error.classify() {
            serde_json::error::Category::Io => Self::Io(error.into()),
            serde_json::error::Category::Eof => Self::CutShort,
            _ => Self::Foreign(format!(": {error}")),
        }
    }
}

/// Reads what [`write_json`] or [`write_page`] wrote.
pub fn read(mut input: impl BufRead) -> Result<Scene, ReadError> {
    let byte_order_mark = "\u{feff}".as_bytes();
    if input.fill_buf()?.starts_with(byte_order_mark) {
        input.consume(byte_order_mark.len());
    }
    match input.fill_buf()?.trim_ascii_start().first() {
        Some(b'<') => page::read(&io::read_to_string(input)?),
        _ => chrome::read(input),
    }
}

/// All of a scene that does not grow with the length of its runs.
#[derive(Serialize, Deserialize)]
struct Outline<'a> {
    format: u32,
    /// Seconds and nanoseconds since 1970. Tools that rewrite JSON would round their sum.
    start: (u32, u32),
    runs: Cow<'a, [Run]>,
    /// For each track, how many slices each of its lanes has, and how many samples it has.
    sizes: Vec<(Vec<u32>, usize)>,
}

/// What an [`Outline`] leaves out.
#[derive(Default)]
struct Contents {
    names: Vec<String>,
    launches: Vec<Launch>,
    slices: Vec<Slice>,
    arrows: Vec<Arrow>,
    samples: Vec<(Time, u64)>,
}

impl<'a> Outline<'a> {
    fn of(scene: &'a Scene) -> Self {
        let sizes = scene.tracks().map(|track| {
            (track.lanes.iter().map(|lane| lane.len() as u32).collect(), track.samples.len())
        });
        Self {
            format: FORMAT,
            start: ((scene.start / SECOND) as u32, (scene.start % SECOND) as u32),
            runs: Cow::Borrowed(&scene.runs),
            sizes: sizes.collect(),
        }
    }

    /// Looks at the format first, since a later one may have other fields.
    fn parse(json: serde_json::Value) -> Result<Self, ReadError> {
        match u32::deserialize(&json["format"])? {
            ..=FORMAT => Ok(Self::deserialize(json)?),
            newer => Err(ReadError::Newer(newer)),
        }
    }

    /// Makes a scene of the outline and the `contents`. It checks every invariant of [`Scene`],
    /// since the file may have been edited.
    fn fill(self, contents: Contents) -> Result<Scene, ReadError> {
        let Contents { names, launches, slices, arrows, samples } = contents;
        let start = u64::from(self.start.0) * SECOND + u64::from(self.start.1);
        let mut runs = self.runs.into_owned();
        let (mut ids, mut samples) = (0..slices.len() as SliceId, samples.into_iter());

        let tracks = Vec::from_iter(runs.iter_mut().flat_map(Run::tracks_mut));
        require(tracks.len() == self.sizes.len(), "tracks are missing")?;
        for (track, (lanes, sample_count)) in tracks.into_iter().zip(self.sizes) {
            for count in lanes {
                let lane = Vec::from_iter(ids.by_ref().take(count as usize));
                require(count > 0 && lane.len() == count as usize, "slices are missing")?;
                let is_before = |&one: &SliceId, &next: &SliceId| {
                    slices[one as usize].end <= slices[next as usize].start
                };
                require(lane.is_sorted_by(is_before), "slices are out of order")?;
                track.lanes.push(lane);
            }
            track.samples.extend(samples.by_ref().take(sample_count));
            require(track.samples.len() == sample_count, "counts are missing")?;
            let times = track.samples.iter().map(|&(time, _)| time);
            require(times.chain([END_OF_TIME]).is_sorted(), "counts are out of order")?;
        }
        require(ids.is_empty() && samples.next().is_none(), "events have been added")?;

        for slice in &slices {
            let is_timed = slice.queued <= slice.start && slice.start < slice.end;
            require(is_timed && slice.end < END_OF_TIME, "a slice has impossible times")?;
            require((slice.name as usize) < names.len(), "a slice has no name")?;
            let is_listed = |launch: u32| (launch as usize) < launches.len();
            require(slice.launch.is_none_or(is_listed), "a launch has no sizes")?;
        }
        let is_joined = |arrow: &Arrow| (arrow.from.max(arrow.to) as usize) < slices.len();
        require(arrows.iter().all(is_joined), LOOSE_ARROW)?;
        Ok(Scene { origin: 0, start, names, launches, slices, arrows, runs })
    }
}

const LOOSE_ARROW: &str = "an arrow joins no slices";

fn require(holds: bool, otherwise: &'static str) -> Result<(), ReadError> {
    if holds { Ok(()) } else { Err(ReadError::Changed(otherwise)) }
}
