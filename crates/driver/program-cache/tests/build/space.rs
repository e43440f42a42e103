//! Tests of the disk cache's size limit, its eviction of the least recently used files, and
//! clearing it. `StandIn` is a builder whose compiler is a script that counts its runs. Its `hits`
//! builds a program, and returns whether that started no compiler.
//!
//! An *entry* is the stored result of a build. The cache also keeps native code, and the source of
//! a build with `-g`, as plain files. The length of `sluice-cache.size`, the *size counter*,
//! estimates how many blocks the cache takes.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::time::Duration;

use sluice_program_cache::Usage;
use sluice_settings::{Bytes, Settings};

use crate::stand_in::{CPU, StandIn, assert_is_native};

const LIMIT: u64 = 128 << 10;

fn limited(bytes: u64) -> StandIn {
    StandIn::with(Settings { cache_size: Some(Bytes(bytes)), ..Settings::default() })
}

/// Adds an entry and a source.
fn build_another(stand_in: &StandIn, number: u8) {
    let built = stand_in.builder.build(&[number; 5000], b"-g", &CPU).unwrap();
    assert_is_native(built.product.unwrap().executable);
}

fn let_an_hour_pass(stand_in: &StandIn) {
    let files = stand_in.files();
    let folders = files.iter().filter(|file| file.ends_with("source.cl"));
    for path in files.iter().map(PathBuf::as_path).chain(folders.filter_map(|file| file.parent())) {
        let file = File::open(path).unwrap();
        let before = file.metadata().unwrap().modified().unwrap();
        file.set_modified(before - Duration::from_secs(3600)).unwrap();
    }
}

fn bytes_in_blocks(stand_in: &StandIn) -> u64 {
    let files = stand_in.files().into_iter().filter(|file| !file.ends_with("sluice-cache.size"));
    files.map(|file| fs::metadata(file).unwrap().len().next_multiple_of(4096)).sum()
}

#[test]
fn it_stays_within_its_limit_and_keeps_what_is_in_use() {
    let stand_in = limited(LIMIT);
    stand_in.build();
    let mut fullest = 0;
    for number in 0..24 {
        build_another(&stand_in, number);
        let_an_hour_pass(&stand_in);
        assert!(stand_in.hits());
        fullest = fullest.max(bytes_in_blocks(&stand_in));
    }
    assert!((LIMIT / 2..=LIMIT).contains(&fullest), "{fullest}");

    let runs = stand_in.runs();
    build_another(&stand_in, 23);
    assert_eq!(stand_in.runs(), runs);
    build_another(&stand_in, 0);
    assert_eq!(stand_in.runs(), runs + 1);
}

#[test]
fn what_a_killed_writer_left_is_counted_and_goes_even_if_the_size_counter_is_lost() {
    let stand_in = limited(LIMIT);
    stand_in.build();
    let left = stand_in.path("cache/code/sluice-cache-a1B2c3.part");
    fs::write(&left, [0; LIMIT as usize]).unwrap();
    assert!(stand_in.cache.usage().unwrap().bytes > LIMIT);
    fs::remove_file(stand_in.path("cache/sluice-cache.size")).unwrap();
    build_another(&stand_in, 0);
    assert!(!left.exists());
}

#[test]
fn what_can_never_fit_is_not_kept() {
    let stand_in = limited(1);
    assert!(!stand_in.hits() && !stand_in.hits());
    assert_eq!(stand_in.files(), Vec::<PathBuf>::new());
}

#[test]
fn builds_go_on_while_others_evict_and_clear() {
    let stand_in = &limited(LIMIT / 4);
    std::thread::scope(|scope| {
        for first in 0..4 {
            scope.spawn(move || (first..first + 10).for_each(|n| build_another(stand_in, n)));
        }
        for _ in 0..20 {
            stand_in.cache.clear().unwrap();
            // This spreads the clearing over the time that the builds take.
            std::thread::sleep(Duration::from_millis(10));
        }
    });
}

#[test]
fn clearing_and_eviction_delete_only_what_is_sluices() {
    let stand_in = limited(LIMIT / 4);
    stand_in.build();
    let hex = "0123456789abcdef".repeat(2);
    let others = [
        hex.repeat(2),
        "code/main.so".into(),
        "code/sluice-notes.so".into(),
        "download.part".into(),
        format!("sluice-{hex}.txt"),
        format!("source/{hex}/source.cl"),
        format!("source/sluice-{hex}/notes"),
        "source/source.cl".into(),
    ];
    let mut others = others.map(|name| stand_in.path("cache").join(name)).to_vec();
    for file in &others {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "mine").unwrap();
    }
    let link = stand_in.path("cache/source").join(format!("sluice-{}", "f".repeat(32)));
    symlink(&hex, &link).unwrap();
    others.push(link.join("source.cl"));
    others.sort();

    (0..4).for_each(|number| build_another(&stand_in, number));
    let before = stand_in.cache.usage().unwrap();
    assert_eq!(before.entries, stand_in.entries().len());
    assert_eq!(stand_in.cache.clear().unwrap(), before);
    assert_eq!(stand_in.files(), others);
}

#[test]
fn clearing_leaves_an_empty_directory_that_works() {
    let stand_in = StandIn::new();
    assert_eq!(stand_in.cache.clear().unwrap(), Usage { entries: 0, bytes: 0 });
    stand_in.build();
    // The entry, the code, the source and its folder.
    assert_eq!(stand_in.cache.clear().unwrap(), Usage { entries: 1, bytes: 4 * 4096 });
    assert_eq!(fs::read_dir(stand_in.path("cache")).unwrap().count(), 0);
    assert!(!stand_in.hits() && stand_in.hits());
}
