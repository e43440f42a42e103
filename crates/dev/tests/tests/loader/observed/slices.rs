//! Tests of what the driver tells a tracer of child kernels: a *slice*, or interval on the
//! timeline, for each child, and the number that are pending.
//!
//! In kernels, `Q` is the default queue and `ONE` a range of one work-item. `NOW` and `LATER` are
//! the enqueue flags not to wait and to wait for the parent kernel.

use std::collections::BTreeMap;
use std::sync::Mutex;

use sluice_abi::observe::{MAX_SLICES, Observer, Slice};
use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, test};

use super::{PRELUDE, install, observer};

#[derive(Debug)]
struct Child {
    parent: u64,
    name: String,
    items: u64,
    times: [u64; 3],
}

static CHILDREN: Mutex<BTreeMap<u64, Child>> = Mutex::new(BTreeMap::new());
static PENDING: Mutex<Vec<u64>> = Mutex::new(Vec::new());

fn trace(cl: &Cl, source: &str, items: usize) -> Vec<i32> {
    unsafe extern "C" fn slice(slice: *const Slice) {
        // SAFETY: the driver passes a slice, and a name of this length.
        let (slice, name) =
            unsafe { (*slice, std::slice::from_raw_parts((*slice).name, (*slice).name_length)) };
        let Slice { command, id, parent, items, enqueued, started, ended, .. } = slice;
        let name = String::from_utf8_lossy(name).into();
        let child = Child { parent, name, items, times: [enqueued, started, ended] };
        assert!(command == 7 && CHILDREN.lock().unwrap().insert(id, child).is_none());
    }
    extern "C" fn pending(_: u64, _: u64, count: u64) {
        PENDING.lock().unwrap().push(count);
    }
    let observer = Observer { slice: Some(slice), pending: Some(pending), ..observer() };
    assert_eq!(install(cl, observer), CL_SUCCESS);
    let (_queue, out) = (cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT), cl.zeroed::<i32>(1));
    cl.run(cl.kernel(&[PRELUDE, source].concat()).args(&[&out]), items);
    cl.read(&out)
}

test!(each_child_has_one_slice_under_its_parent.only(Devices::Cpu));
fn each_child_has_one_slice_under_its_parent(cl: &Cl) {
    let source = "void leaves(global int *out) {
        enqueue_kernel(Q, NOW, ndrange_1D(0), ^{ atomic_dec(out); });
        enqueue_kernel(Q, NOW, ndrange_1D(50000, 10), ^{ atomic_inc(out); });
    }
    kernel void run(global int *out) { enqueue_kernel(Q, LATER, ONE, ^{ leaves(out); }); }";
    assert_eq!(trace(cl, source, 10), [500_000]);
    let children = CHILDREN.lock().unwrap();
    let mut counts = BTreeMap::new();
    for child in children.values() {
        let parent = children.get(&child.parent);
        assert!(child.times.is_sorted() && parent.is_none_or(|it| it.times[1] <= child.times[0]));
        *counts.entry((parent.map(|it| &*it.name), &*child.name, child.items)).or_insert(0) += 1;
    }
    let parent = "run's block 1";
    let expected = [
        ((None, parent, 1), 10),
        ((Some(parent), "leaves's block 1", 0), 10),
        ((Some(parent), "leaves's block 2", 50_000), 10),
    ];
    assert_eq!(counts, expected.into());
    let pending = PENDING.lock().unwrap();
    assert_eq!((&pending[..3], pending.len(), pending.last()), (&[1, 2, 3][..], 60, Some(&0)));
}

test!(beyond_the_limit_children_are_only_counted.only(Devices::Cpu));
fn beyond_the_limit_children_are_only_counted(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        enqueue_kernel(Q, LATER, ONE, ^{ atomic_inc(out); });
    }";
    assert_eq!(trace(cl, source, 300_000), [300_000]);
    assert_eq!(CHILDREN.lock().unwrap().len() as u64, MAX_SLICES);
    let pending = PENDING.lock().unwrap();
    assert_eq!((pending.iter().max(), pending.last()), (Some(&300_000), Some(&0)));
    assert!(pending.len() < 100_000);
}

test!(there_is_one_observer_of_one_version.only(Devices::Cpu));
fn there_is_one_observer_of_one_version(cl: &Cl) {
    assert_eq!(install(cl, Observer { version: 0, ..observer() }), CL_INVALID_VALUE);
    assert_eq!(install(cl, observer()), CL_SUCCESS);
    assert_eq!(install(cl, observer()), CL_INVALID_OPERATION);
}
