//! Tests that a timeline (a `Scene`) is written and read back in both formats, Chrome's JSON and
//! the HTML page, that damaged files are refused, and that the timelines of MPI ranks merge.

use std::collections::HashSet;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;
use sluice_record::trace::{Record, Times};

use super::{FINISH, LAUNCH, MS, READ, Recording};
use crate::scene::{Category, Run, Slice};
use crate::{Merger, Rank, Scene, Time, read, write_json, write_page};

const MIDNIGHT: u64 = 1_800_057_600 * 1000 * MS;

/// A rank that begins `delay` after midnight, and has every sort of event that a file can hold.
fn rank(index: usize, count: usize, delay: Time) -> Scene {
    // A `Recording` is a made-up trace of one process. `enqueue` takes the function, the queue, the
    // call's start and end, and when the command was queued, started and ended.
    let mut recording = Recording::new();
    let command = recording.enqueue(LAUNCH, 1, [0, 10], [5, 21, 503]);
    recording.enqueue(READ, 2, [600, 610], [605, 620, 630]);
    recording.records.extend([
        Record::Process { program: "</script>\"é", parent: 1 },
        super::kernels::loaded(1, 64, Some(5)),
        Record::Dispatched { command, module: 1, local_size: [64, 1, 1] },
        Record::Callback { command, status: 0, thread: 7, start: 590, end: 700 },
        Record::Times(Times { id: 2, status: -5, stamps: Some([605, 620, 630]) }),
        Record::Pending { command, time: 30, count: 5 },
        Record::UserEvent { id: 3, thread: 8, time: 40 },
        Record::Waiting { thread: 8, function: FINISH, start: 50 },
    ]);
    Scene { start: MIDNIGHT + delay, ..recording.scene(Some(Rank::here(index, count))) }
}

fn json(scene: &Scene) -> String {
    let mut bytes = Vec::new();
    write_json(scene, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn page(scene: &Scene) -> String {
    let mut bytes = Vec::new();
    write_page(scene, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn merger(scenes: impl IntoIterator<Item = Scene>) -> Merger {
    let mut merger = Merger::default();
    scenes.into_iter().for_each(|scene| assert!(merger.add(scene).is_ok()));
    merger
}

#[test]
fn either_format_is_read_back_whole_even_from_another_system() {
    let scene = merger([rank(0, 2, 0), rank(1, 2, 123)]).finish();
    assert!(json(&scene).contains(r#""local_size":[64,1,1],"local_size_chosen":true,"variant":"#));
    for text in [json(&scene), page(&scene)] {
        for text in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text] {
            assert_eq!(json(&read(text.as_bytes()).unwrap()), json(&scene));
        }
    }
}

#[test]
fn ranks_are_put_in_order_on_one_clock_with_ids_of_their_own() {
    // Their machines' steady clocks began at different times, and gave the same ids.
    let mut late = rank(0, 2, 5 * MS);
    late.origin += 777;
    late.slices.iter_mut().for_each(|it| {
        [it.queued, it.start, it.end] = [it.queued, it.start, it.end].map(|t| t + 777)
    });
    let scene = merger([rank(1, 2, 2 * MS), late]).finish();
    assert_eq!(scene.start, MIDNIGHT + 2 * MS);
    assert!(
        scene.summary().starts_with("rank 0: 3 calls") && scene.summary().contains("\nrank 1: ")
    );

    let file: Value = serde_json::from_str(&json(&scene)).unwrap();
    let events = file["traceEvents"].as_array().unwrap();
    let named = |name| events.iter().filter(move |event| event["name"] == name);
    let processes = Vec::from_iter(named("process_name"));
    for (index, (process, start)) in processes.iter().zip([3000.021, 0.021]).enumerate() {
        assert!(
            process["args"]["name"].as_str().unwrap().starts_with(&format!("rank {index} on "))
        );
        let own = named("blur").filter(|it| it["pid"] == process["pid"] && it["cat"] == "kernel");
        assert_eq!(Vec::from_iter(own.map(|it| &it["ts"])), [start]);
    }
    assert_eq!(processes.len(), 2);
    let threads = Vec::from_iter(named("thread_name").map(|event| &event["tid"]));
    assert_eq!(HashSet::<&&Value>::from_iter(&threads).len(), threads.len());
}

#[test]
fn ranks_that_are_not_one_whole_job_are_remarked_on() {
    let warnings = |ranks: [(usize, usize, Time); 2]| {
        merger(ranks.map(|(index, count, delay)| rank(index, count, delay))).warnings().concat()
    };
    assert_eq!(warnings([(0, 2, 0), (1, 2, 5000 * MS)]), "");
    assert_eq!(warnings([(0, 4, 0), (2, 4, 1)]), "this has 2 of 4 ranks; rank 1 is missing");
    assert_eq!(warnings([(0, 2, 0), (1, 3, 1)]), "these ranks are from more than one job");
    assert_eq!(warnings([(0, 2, 0), (0, 2, 1)]), "these ranks are from more than one job");
    let stale = warnings([(0, 2, 61_000 * MS), (1, 2, 0)]);
    assert!(stale.starts_with("rank 1 ended 60.0 s before rank 0 began"), "{stale}");
}

#[test]
fn a_file_that_is_not_as_it_was_written_is_explained() {
    let (json, page) = (json(&rank(0, 2, 0)), page(&rank(0, 2, 0)));
    let without =
        |word: &str| Vec::from_iter(json.lines().filter(|it| !it.contains(word))).concat();
    for (text, message) in [
        (String::new(), "it is empty or cut short"),
        (json[..json.len() - 9].into(), "it is empty or cut short"),
        (page[..page.find("column-to").unwrap()].into(), "it is empty or cut short"),
        ("<html></html>".into(), "it is not a timeline from `sluice trace`"),
        ("hello".into(), "it is not a timeline from `sluice trace`: expected value at line 1"),
        (r#"{"findings": []}"#.into(), "missing field `traceEvents`"),
        (r#"{"traceEvents": []}"#.into(), "it is not a timeline from `sluice trace`"),
        (r#"{"traceEvents": [{"ph": "B"}]}"#.into(), "unknown variant `B`"),
        (json.replace(r#""format":1"#, r#""format":2"#), "it has format 2, which needs a newer"),
        (without(r#""cat":"user_event""#), "it has been changed since"),
        (without(r#""ph":"s""#), "an arrow joins no slices"),
        (without(r#""ph":"C""#), "counts are missing"),
        (json.replace(r#""ts":0.021"#, r#""ts":-1"#), "it has been changed since"),
    ] {
        let error = read(text.as_bytes()).err().expect(message).to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn no_change_to_a_number_makes_a_merge_panic() {
    let (mut random, scene) = (StdRng::seed_from_u64(2), rank(0, 2, 0));
    let whole_page = page(&scene);
    let data = whole_page.lines().filter(|line| line.contains("application/json"));
    let mut accepted = 0;
    for text in [json(&scene), data.collect()] {
        let digits = Vec::from_iter(text.match_indices(|it: char| it.is_ascii_digit()));
        for _ in 0..500 {
            let (mut text, place) = (text.clone(), digits[random.random_range(..digits.len())].0);
            let numbers = ["0", "9", "-1", "4294967295", "4611686018427387", "9223372036854775807"];
            text.replace_range(place..=place, numbers[random.random_range(..numbers.len())]);
            if let Ok(changed) = read(text.as_bytes()) {
                let merger = merger([changed, rank(1, 2, MS)]);
                merger.warnings();
                let merged = merger.finish();
                let _ = (json(&merged), page(&merged));
                accepted += 1;
            }
        }
    }
    assert!((100..900).contains(&accepted), "{accepted}");
}

/// These were written by the first release, and must never be made again.
#[test]
fn files_of_format_1_are_still_read() {
    for text in [include_str!("format-1.json"), include_str!("format-1.html")] {
        let scene = read(text.as_bytes()).unwrap();
        assert_eq!(Vec::from_iter(scene.runs.iter().map(Run::name)), ["rank 0", "rank 1"]);
        let is_kernel = |slice: &&Slice| slice.category == Category::Kernel;
        let kernels =
            scene.slices.iter().filter(is_kernel).map(|it| &scene.names[it.name as usize]);
        assert!(kernels.eq(["inside", "edges", "inside", "edges"]));
        assert!(scene.kernels_text().is_empty() && page(&scene).contains("\n  edges "));
        // Nothing is lost or added, through either format.
        for scene in [read(page(&scene).as_bytes()).unwrap(), scene] {
            assert!(json(&scene).lines().eq(include_str!("format-1.json").lines()));
        }
    }
}

#[test]
fn an_old_timeline_merges_with_a_new_one_whose_launches_stay_its_own() {
    let old = || read(include_bytes!("format-1.html").as_slice()).unwrap();
    let merged = json(&merger([rank(2, 4, 0), old(), rank(3, 4, 1)]).finish());
    let with_sizes =
        merged.lines().filter(|it| it.contains("global_size") && it.contains(r#""ph":"X""#));
    assert_eq!(Vec::from_iter(with_sizes.map(|line| line.contains(r#""name":"blur""#))), [true; 2]);
    assert_eq!(
        read(merged.as_bytes()).unwrap().slices.len(),
        old().slices.len() + 2 * rank(2, 4, 0).slices.len()
    );
}
