//! Renders the mistakes that `sluice check` found for the terminal, as a compiler's diagnostics
//! with excerpts of the source.
//!
//! A *finding* is one mistake. A *notice* is a line of the closing summary, such as one that says
//! what went unchecked.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};

use super::gather::{Finding, Notice, Outcome};
use super::lines::{Line, Location};

/// Each finding, and then the summary.
pub fn outcome(outcome: &Outcome, has_colour: bool) -> String {
    let Outcome { findings, notices, .. } = outcome;
    let renderer = if has_colour { Renderer::styled() } else { Renderer::plain() };
    let mut text = String::new();
    for finding in findings {
        text += &format!("\n{}\n", renderer.render(&groups(finding)));
    }
    if !findings.is_empty() {
        text.push('\n');
    }
    let lacks_line = |(location, _): &(Location, _)| location.line.address.is_some();
    if findings.iter().flat_map(|finding| &finding.locations).any(lacks_line) {
        text += "sluice: compile the program with `-g` to see its lines\n";
    }
    for Notice { text: notice, location, .. } in notices {
        let place = location.as_ref().map(|it| format!(" (first at {})", it.line));
        text += &format!("sluice: {notice}{}\n", place.unwrap_or_default());
    }
    text + &match findings.len() {
        0 if outcome.is_complete() => "sluice: no mistakes found\n".into(),
        0 => "sluice: the check is not complete, so a mistake may have been missed\n".into(),
        1 => "sluice: 1 mistake found\n".into(),
        count => format!("sluice: {count} mistakes found\n"),
    }
}

fn groups(Finding { kind, message, locations, help, count }: &Finding) -> Vec<Group<'_>> {
    let mut groups = vec![Group::with_title(Level::ERROR.primary_title(message).id(kind.name()))];
    for (index, (location, label)) in locations.iter().enumerate() {
        if index == 0 {
            groups[0] = groups[0].clone().elements(elements(location, Some(label)));
        } else {
            groups.push(Level::NOTE.primary_title(label).elements(elements(location, None)));
        }
    }
    if *count > 1 {
        groups.push(Group::with_title(
            Level::NOTE.primary_title(format!("this happened {count} times")),
        ));
    }
    groups.push(Group::with_title(Level::HELP.primary_title(help)));
    groups
}

fn elements<'a>(
    Location { line, callers }: &'a Location,
    label: Option<&'a str>,
) -> Vec<Element<'a>> {
    let mut elements: Vec<Element<'_>> = Vec::new();
    match line.text().zip(line.number).filter(|(text, _)| !text.trim().is_empty()) {
        Some((text, number)) => {
            let annotation = AnnotationKind::Primary.span(span(&text, line.column)).label(label);
            let snippet = Snippet::source(text).line_start(number as usize).annotation(annotation);
            elements.push(snippet.path(line.short_file().to_string_lossy()).into());
        }
        None => {
            elements.push(Origin::path(with_function(line)).into());
            elements.extend(label.map(|label| Level::NOTE.message(label).into()));
        }
    }
    let called_from =
        |caller| Level::NOTE.message(format!("called from {}", with_function(caller))).into();
    elements.extend(callers.iter().map(called_from));
    elements
}

fn with_function(line: &Line) -> String {
    line.function
        .as_ref()
        .map_or_else(|| line.to_string(), |function| format!("{line}, in `{function}`"))
}

/// The bytes of a source line to underline: the word at `column`, or else the whole line.
fn span(text: &str, column: Option<u32>) -> Range<usize> {
    let rest = column.and_then(|column| text.get(column as usize - 1..));
    let Some((rest, first)) = rest.and_then(|rest| Some((rest, rest.chars().next()?))) else {
        return text.len() - text.trim_start().len()..text.trim_end().len();
    };
    let word = rest.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(rest.len());
    let start = text.len() - rest.len();
    start..start + word.max(first.len_utf8())
}
