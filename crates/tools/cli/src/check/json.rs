//! The file that `sluice check --json` writes: each mistake with its source locations, and what
//! went unchecked.

use serde_json::{Value, json};

use super::gather::{Finding, Notice, Outcome};
use super::lines::{Line, Location};

pub fn outcome(outcome: &Outcome) -> String {
    let Outcome { findings, notices, .. } = outcome;
    let findings: Vec<_> = findings.iter().map(finding).collect();
    let notice = |Notice { text, location, .. }: &Notice| {
        let locations = location.iter().map(|it| labelled(it, "it first happened here"));
        json!({ "message": text, "locations": Vec::from_iter(locations) })
    };
    let (unchecked, is_complete) =
        (Vec::from_iter(notices.iter().map(notice)), outcome.is_complete());
    let whole = json!({ "findings": findings, "unchecked": unchecked, "complete": is_complete });
    format!("{whole:#}\n")
}

fn finding(Finding { kind, message, locations, help, count }: &Finding) -> Value {
    let locations: Vec<_> =
        locations.iter().map(|(location, label)| labelled(location, label)).collect();
    json!({ "kind": kind.name(), "message": message, "locations": locations, "help": help, "count": count })
}

fn labelled(location: &Location, label: &str) -> Value {
    let mut value = line(&location.line);
    value["label"] = label.into();
    value["callers"] = location.callers.iter().map(line).collect();
    value
}

fn line(Line { file, number, column, address, function, .. }: &Line) -> Value {
    let file = file.to_string_lossy();
    json!({ "file": file, "line": number, "column": column, "address": address, "function": function })
}
