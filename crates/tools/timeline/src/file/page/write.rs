//! Writes a timeline (a [`Scene`]) as one HTML page, from the markup, style and scripts under the
//! crate's `page/`.
//!
//! The *slices* (spans of time), the *arrows* between them and the samples of counters go in JSON
//! elements, by column and with delta encoding.
//!
//! A *run* is one use of `sluice trace`, and has a *panel* for each process. A panel's *tracks*
//! each show a thread or a part of a queue, in *lanes* (rows) of slices. The `Outline` has the
//! titles and the sizes of the lanes, with which the page can be read back.

use std::io::{self, Write};

use html_escape::encode_text;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{LABELS, OUTLINE, column, opening};
use crate::file::Outline;
use crate::scene::{Arrow, Category, Cause, Part, Place, Scene, Slice, Track};

const MARKUP: &str = include_str!("../../../page/page.html");
const STYLE: &str = include_str!("../../../page/page.css");
/// Each imports only from those before it.
const MODULES: [&str; 6] = [
    include_str!("../../../page/data.js"),
    include_str!("../../../page/text.js"),
    include_str!("../../../page/view.js"),
    include_str!("../../../page/draw.js"),
    include_str!("../../../page/tooltip.js"),
    include_str!("../../../page/main.js"),
];

/// Writes a page that needs no other file and no network.
pub fn write_page(scene: &Scene, mut output: impl Write) -> io::Result<()> {
    let mut commands = Vec::from_iter(scene.runs.iter().map(|run| run.command.as_str()));
    commands.dedup();
    // The markup's odd pieces are the names between `{{` and `}}`.
    for (index, piece) in MARKUP.split("{{").flat_map(|part| part.split("}}")).enumerate() {
        match (index % 2, piece) {
            (1, "title") => write!(output, "{}", encode_text(&commands.join(" : "))),
            (1, "summary") => write!(output, "{}", encode_text(&scene.summary())),
            (1, "kernels") => write!(output, "{}", encode_text(&scene.kernels_text())),
            (1, "style") => write!(output, "{STYLE}"),
            (1, "data") => write_data(scene, &mut output),
            (1, "script") => write_script(&mut output),
            _ => write!(output, "{piece}"),
        }?;
    }
    output.flush()
}

/// Joins the modules into one, in which they need no imports.
fn write_script(output: &mut impl Write) -> io::Result<()> {
    let lines = MODULES.iter().flat_map(|module| module.lines());
    lines
        .filter(|line| !line.starts_with("import "))
        .try_for_each(|line| writeln!(output, "{line}"))
}

fn write_data(scene: &Scene, output: &mut impl Write) -> io::Result<()> {
    let panels = scene.panels().map(|(run, panel)| {
        let tracks: Vec<_> = panel.tracks.iter().map(row).collect();
        let title = format!("{}, process {}", run.title_of(panel), panel.process);
        json!({"title": title, "tracks": tracks})
    });
    let labels = json!({
        "names": scene.names,
        "launches": scene.launches,
        "categories": Category::ALL,
        "causes": Cause::ALL,
        "panels": panels.collect::<Vec<_>>(),
    });
    write_element(output, LABELS, &labels)?;
    write_element(output, OUTLINE, &Outline::of(scene))?;

    let since_origin = |time: u64| time.saturating_sub(scene.origin);
    let in_order =
        || scene.tracks().flat_map(|track| &track.lanes).flatten().map(|&id| id as usize);
    let mut slices = |name, field: &dyn Fn(&Slice) -> u64| {
        write_column(output, name, in_order().map(|id| field(&scene.slices[id])))
    };
    slices("start", &|slice| since_origin(slice.start))?;
    slices("length", &|slice| slice.end - slice.start)?;
    slices("delay", &|slice| slice.start - slice.queued)?;
    slices("command", &|slice| slice.command)?;
    slices("size", &|slice| slice.size)?;
    slices("name", &|slice| slice.name.into())?;
    slices("launch", &|slice| slice.launch.map_or(0, |index| u64::from(index) + 1))?;
    slices("status", &|slice| i64::from(slice.status).cast_unsigned())?;
    slices("category", &|slice| slice.category as u64)?;

    let mut positions = vec![0_u32; scene.slices.len()];
    (0..).zip(in_order()).for_each(|(position, id)| positions[id] = position);
    let mut arrows = |name, field: &dyn Fn(&Arrow) -> u32| {
        write_column(output, name, scene.arrows.iter().map(|arrow| field(arrow).into()))
    };
    arrows("from", &|arrow| positions[arrow.from as usize])?;
    arrows("to", &|arrow| positions[arrow.to as usize])?;
    arrows("cause", &|arrow| arrow.cause as u32)?;

    let samples = || scene.tracks().flat_map(|track| &track.samples);
    write_column(output, "time", samples().map(|&(time, _)| since_origin(time)))?;
    write_column(output, "count", samples().map(|&(_, count)| count))
}

fn row(track: &Track) -> serde_json::Value {
    json!({
        "title": track.title,
        "detail": track.detail,
        "isPart": matches!(track.place, Place::Queue(_, part) if part != Part::Running),
        "isWaiting": matches!(track.place, Place::Queue(_, Part::Waiting)),
        "lanes": track.lanes.iter().map(Vec::len).collect::<Vec<_>>(),
        "samples": track.samples.len(),
    })
}

fn write_element(output: &mut impl Write, id: &str, value: &impl Serialize) -> io::Result<()> {
    // With no `<`, no name can end the element or open a comment in it.
    let json = serde_json::to_string(value)?.replace('<', "\\u003c");
    writeln!(output, "{}{json}</script>", opening(id))
}

fn write_column(
    output: &mut impl Write,
    name: &str,
    values: impl Iterator<Item = u64>,
) -> io::Result<()> {
    let steps =
        values.scan(0, |last, value| Some(value.wrapping_sub(std::mem::replace(last, value))));
    write!(output, "{}", opening(&column(name)))?;
    serde_json::Serializer::new(&mut *output).collect_seq(steps.map(u64::cast_signed))?;
    writeln!(output, "</script>")
}
