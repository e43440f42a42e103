//! Tests the parsing and the defaults of the `SLUICE_*` environment variables, and that
//! `docs/settings.md` matches their table.

use sluice_abi::compile::Simd;
use sluice_settings::{Bytes, DeviceKind, RankGpus, Seconds, Settings, Threads, Width, manual};

fn read(variables: &[(&str, &str)]) -> (Settings, Vec<String>) {
    let (settings, bad) = Settings::read(|name| {
        variables.iter().find(|(given, _)| *given == name).map(|(_, value)| value.into())
    });
    (settings, bad.iter().map(ToString::to_string).collect())
}

#[test]
fn every_setting_is_read_under_its_promised_name() {
    let variables = [
        ("SLUICE_DEVICE", "GPU"),
        ("SLUICE_PLATFORM_NAME", "NVIDIA CUDA"),
        ("SLUICE_CACHE_DIR", "/a b"),
        ("SLUICE_CACHE_SIZE", "5M"),
        ("SLUICE_BUILD_SECONDS", "30"),
        ("SLUICE_BUILD_MEMORY", "2G"),
        ("SLUICE_MEMORY", "1G"),
        ("SLUICE_CHILD_MEMORY", "3M"),
        ("SLUICE_THREADS", "3\r"),
        ("SLUICE_RANK_GPUS", "all"),
        ("SLUICE_VECTOR_WIDTH", "1"),
        ("SLUICE_SIMD", "avx2"),
        ("SLUICE_LOG", "Debug"),
    ];
    let expected = Settings {
        device: Some(DeviceKind::Gpu),
        platform_name: Some("NVIDIA CUDA".into()),
        cache_dir: Some("/a b".into()),
        cache_size: Some(Bytes(5 << 20)),
        build_seconds: Some(Seconds(30)),
        build_memory: Some(Bytes(2 << 30)),
        memory: Some(Bytes(1 << 30)),
        child_memory: Some(Bytes(3 << 20)),
        threads: Some(Threads(3)),
        rank_gpus: Some(RankGpus::All),
        vector_width: Some(Width(1)),
        simd: Some(Simd::Avx2),
        log: Some(log::LevelFilter::Debug),
    };
    assert_eq!(read(&variables), (expected, vec![]));
}

#[test]
fn an_empty_setting_is_unset() {
    assert_eq!(read(&[("SLUICE_DEVICE", "")]), (Settings::default(), vec![]));
}

#[test]
fn a_bad_value_is_named_and_left_unset() {
    assert_eq!(
        read(&[("SLUICE_DEVICE", "tpu")]).1,
        ["`SLUICE_DEVICE` is `tpu`, but must be `cpu` or `gpu`"]
    );
    let cases: [(&str, &[&str]); 4] = [
        ("SLUICE_CHILD_MEMORY", &["0", "-1", "1.5G", "G", "1X", "99999999999999G"]),
        ("SLUICE_THREADS", &["0", "1025", "two"]),
        ("SLUICE_VECTOR_WIDTH", &["0", "3", "128"]),
        ("SLUICE_SIMD", &["neon"]),
    ];
    for (name, values) in cases {
        for value in values {
            let (settings, bad) = read(&[(name, value)]);
            assert_eq!(settings, Settings::default());
            assert!(bad[0].starts_with(&format!("`{name}` is `{value}`")), "{bad:?}");
        }
    }
}

#[test]
fn the_child_cap_is_the_setting_or_a_bounded_quarter() {
    assert_eq!(Settings::default().child_memory_cap(8 << 30), 2 << 30);
    assert_eq!(Settings::default().child_memory_cap(80 << 30), 4 << 30);
    for (text, bytes) in [("4096", 4096), ("2k", 2048), ("64 MiB", 64 << 20), ("9GB", 9 << 30)] {
        assert_eq!(read(&[("SLUICE_CHILD_MEMORY", text)]).0.child_memory_cap(1 << 30), bytes);
    }
}

#[test]
fn simd_is_only_an_upper_limit() {
    let settings = read(&[("SLUICE_SIMD", "avx2")]).0;
    assert_eq!(settings.simd_within(Simd::Avx512), Simd::Avx2);
    assert_eq!(settings.simd_within(Simd::Sse), Simd::Sse);
    assert_eq!(Settings::default().simd_within(Simd::Avx512), Simd::Avx512);
}

#[test]
fn the_manual_matches_the_table() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../docs/settings.md");
    if std::env::var_os("BLESS").is_some() {
        std::fs::write(path, manual()).unwrap();
    }
    let hint = "run `BLESS=1 cargo test -p sluice-settings`";
    assert_eq!(std::fs::read_to_string(path).unwrap(), manual(), "{hint}");
}
