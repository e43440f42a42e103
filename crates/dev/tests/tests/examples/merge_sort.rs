//! Tests the example that sorts by a recursion which waits. It compares its result with `qsort`'s.

use crate::Examples;

#[test]
fn the_keys_are_sorted() {
    let examples = Examples::with("merge_sort");
    let out = examples.run(&["./merge_sort"]);
    assert!(out.starts_with("sorted 100000 keys"), "{out}");
    assert_eq!(examples.check(&["./merge_sort"]), out);
}
