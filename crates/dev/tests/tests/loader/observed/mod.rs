//! Tests of what the driver tells an *observer*, a table of callbacks that a tool installs: the
//! *findings*, or problems, that the tool `sluice check` reports in kernels, and the intervals in
//! which child kernels ran.
//!
//! A kernel states its own findings. `// found: MESSAGE` ends the line of each one's main place,
//! and `// note: LABEL` may end that of any other. In both, `*` stands for any text. A launch must
//! succeed unless its source says `// fails`.

mod bounds;
mod builds;
mod events;
mod queues;
mod races;
mod random_races;
mod ranges;
mod slices;

use std::collections::BTreeMap;
use std::sync::Mutex;

use sluice_abi::observe::{Finding, Message, OBSERVE_NAME, Observe, Observer, VERSION};
use sluice_tests::sys::*;
use sluice_tests::{Argument, Cl, Range, call};

/// Short names, for every kernel in these tests.
const PRELUDE: &str = "
    #define Q get_default_queue()
    #define NOW CLK_ENQUEUE_FLAGS_NO_WAIT
    #define LATER CLK_ENQUEUE_FLAGS_WAIT_KERNEL
    #define GROUP CLK_ENQUEUE_FLAGS_WAIT_WORK_GROUP
    #define ONE ndrange_1D(1)
    #define ID get_global_id(0)
    #line 1
";

static FINDINGS: Mutex<BTreeMap<u64, Finding>> = Mutex::new(BTreeMap::new());
/// The driver's messages that are not findings, such as that something went unchecked.
static NOTICES: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// An observer with none of the optional callbacks. It gives every command the id 7.
fn observer() -> Observer {
    extern "C" fn command() -> u64 {
        7
    }
    extern "C" fn now() -> u64 {
        std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64
    }
    Observer {
        version: VERSION,
        command,
        now,
        tell: None,
        slice: None,
        pending: None,
        ended: None,
        counts: None,
        loaded: None,
        dispatched: None,
    }
}

fn install(cl: &Cl, observer: Observer) -> cl_int {
    let address =
        call!(clGetExtensionFunctionAddressForPlatform(cl.platform, OBSERVE_NAME.as_ptr()));
    assert!(!address.is_null());
    // SAFETY: the function with that name has this type.
    unsafe { std::mem::transmute::<*mut std::ffi::c_void, Observe>(address)(&observer) }
}

/// Checks the programs that are built from now on.
pub fn start_checking(cl: &Cl) {
    unsafe extern "C" fn tell(message: *const u8, length: usize) {
        // SAFETY: the driver passes a message's bytes.
        match postcard::from_bytes(unsafe { std::slice::from_raw_parts(message, length) }).unwrap()
        {
            Message::Notice(notice) | Message::Remark(notice) => {
                NOTICES.lock().unwrap().push(notice)
            }
            Message::Withdrawal(key) => drop(FINDINGS.lock().unwrap().remove(&key)),
            Message::Finding(mut finding) => {
                let mut findings = FINDINGS.lock().unwrap();
                finding.count += findings.get(&finding.key).map_or(0, |known| known.count);
                findings.insert(finding.key, finding);
            }
        }
    }
    install(cl, Observer { tell: Some(tell), ..observer() });
}

/// The findings since the last call, in order of line.
pub fn take_findings() -> Vec<Finding> {
    let mut all: Vec<_> = std::mem::take(&mut *FINDINGS.lock().unwrap()).into_values().collect();
    all.sort_by_key(|finding| finding.places[0].0.line);
    all
}

/// Launches `run`, and returns its findings.
#[track_caller]
fn launch(cl: &Cl, source: &str, range: impl Into<Range>, with: &[&dyn Argument]) -> Vec<Finding> {
    start_checking(cl);
    std::mem::forget(cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT));
    cl.queue.launch(cl.kernel(&[PRELUDE, source].concat()).args(with), range, &[]);
    let is_complete = call!(clFinish(cl.queue.0)) == CL_SUCCESS;
    assert_eq!(is_complete, !source.contains("// fails"));
    take_findings()
}

/// The same, where the findings must be exactly those that `source` states.
#[track_caller]
fn check_with(
    cl: &Cl,
    source: &str,
    range: impl Into<Range>,
    with: &[&dyn Argument],
) -> Vec<Finding> {
    let findings = launch(cl, source, range, with);
    let stated = |mark| {
        (1..).zip(source.lines()).filter_map(move |(n, it)| Some((n, it.split_once(mark)?.1)))
    };
    let found = findings.iter().map(|finding| (finding.places[0].0.line, &*finding.message));
    let is_as_stated = findings.len() == stated("// found: ").count()
        && found
            .zip(stated("// found: "))
            .all(|(it, stated)| it.0 == stated.0 && fits(it.1, stated.1));
    assert!(is_as_stated, "in {source}\nfound {findings:#?}");
    for (line, note) in stated("// note: ") {
        let mut places = findings.iter().flat_map(|finding| &finding.places);
        let is_there = places.any(|(place, label)| place.line == line && fits(label, note));
        assert!(is_there, "no note on line {line} of {source}\nfound {findings:#?}");
    }
    findings
}

/// The same for `run(global int *out)`, given 64 zeros.
#[track_caller]
fn check(cl: &Cl, source: &str, range: impl Into<Range>) -> Vec<Finding> {
    check_with(cl, source, range, &[&cl.zeroed::<i32>(64)])
}

/// Whether `text` matches `pattern`, in which `*` stands for any text.
fn fits(text: &str, pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return text == pattern };
    text.strip_prefix(start).is_some_and(|text| (0..=text.len()).any(|at| fits(&text[at..], rest)))
}
