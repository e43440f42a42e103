//! For the tests of `sluice trace`: reads Chrome's trace-event JSON, and asserts the rules that
//! Perfetto's importer has.
//!
//! An event's `ph` field is its *phase*, or type. `X` is a *slice*, a span of time on one thread.
//! `s` and `f` are the tail and the head of an *arrow* (a flow event), each of which binds to the
//! slice that encloses it. `C` is a counter's value, and `M` is metadata such as a thread's name.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

pub struct Trace {
    pub events: Vec<Value>,
    /// Each arrow's category, and the slices that its ends bind to.
    pub arrows: Vec<(String, Value, Value)>,
}

impl Trace {
    pub fn check(json: &[u8]) -> Self {
        let mut file: Value = serde_json::from_slice(json).unwrap();
        let Value::Array(events) = file["traceEvents"].take() else { panic!("no events") };
        for event in &events {
            assert!(event["name"].is_string() && event["pid"].is_u64(), "{event}");
            match event["ph"].as_str().unwrap() {
                "M" => assert!(event["args"].is_object(), "{event}"),
                "C" => {
                    assert!(event["ts"].is_number() && event["args"]["count"].is_u64(), "{event}")
                }
                "X" => assert!(event["cat"].is_string() && start(event) < end(event), "{event}"),
                "s" => {}
                "f" => assert_eq!(event["bp"], "e"),
                _ => panic!("{event}"),
            }
        }
        let threads = nested_slices(&events);
        let named = events.iter().filter(|event| event["name"] == "thread_name");
        assert_eq!(named.map(thread).collect::<HashSet<_>>(), threads.keys().copied().collect());

        let enclosing = |end_point: &Value| {
            let slices = &threads[&thread(end_point)];
            let begun = &slices[..slices.partition_point(|it| start(it) <= start(end_point))];
            let slice = begun.iter().rfind(|it| end(it) > start(end_point));
            (*slice.unwrap_or_else(|| panic!("no slice encloses {end_point}"))).clone()
        };
        let mut tails: HashMap<_, _> = phase(&events, "s").map(|it| (&it["id"], it)).collect();
        let arrows = Vec::from_iter(phase(&events, "f").map(|head| {
            let tail = tails.remove(&head["id"]).unwrap();
            assert!(start(tail) <= start(head) && tail["cat"] == head["cat"], "{tail} {head}");
            (head["cat"].as_str().unwrap().to_owned(), enclosing(tail), enclosing(head))
        }));
        assert!(tails.is_empty(), "{tails:?}");
        Self { events, arrows }
    }

    pub fn slices(&self, category: &str) -> Vec<&Value> {
        phase(&self.events, "X").filter(|slice| slice["cat"] == category).collect()
    }

    /// The names at the two ends of each arrow of that category.
    pub fn joined(&self, category: &str) -> Vec<String> {
        let arrows = self.arrows.iter().filter(|arrow| arrow.0 == category);
        arrows.map(|(_, from, to)| format!("{} > {}", name(from), name(to))).collect()
    }
}

/// Each thread's slices by start, of which any two must be apart or one within the other.
fn nested_slices(events: &[Value]) -> HashMap<(u64, u64), Vec<&Value>> {
    let mut threads: HashMap<_, Vec<_>> = HashMap::new();
    phase(events, "X").for_each(|slice| threads.entry(thread(slice)).or_default().push(slice));
    for slices in threads.values_mut() {
        slices.sort_by_cached_key(|slice| (start(slice), -end(slice)));
        let mut open = Vec::new();
        for slice in slices {
            open.retain(|&outer_end| outer_end > start(slice));
            assert!(open.iter().all(|&outer_end| end(slice) <= outer_end), "{slice}");
            open.push(end(slice));
        }
    }
    threads
}

pub fn phase<'a>(events: &'a [Value], phase: &'a str) -> impl Iterator<Item = &'a Value> {
    events.iter().filter(move |event| event["ph"] == phase)
}

pub fn name(event: &Value) -> &str {
    event["name"].as_str().unwrap()
}

fn thread(event: &Value) -> (u64, u64) {
    (event["pid"].as_u64().unwrap(), event["tid"].as_u64().unwrap())
}

fn nanoseconds(microseconds: &Value) -> i64 {
    (microseconds.as_f64().filter(|&time| time >= 0.0).unwrap() * 1e3).round() as i64
}

pub fn start(event: &Value) -> i64 {
    nanoseconds(&event["ts"])
}

pub fn end(slice: &Value) -> i64 {
    start(slice) + nanoseconds(&slice["dur"])
}
