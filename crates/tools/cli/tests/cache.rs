//! Tests `sluice cache`, which shows or clears the disk cache of compiled programs. The tests of
//! `sluice-program-cache` cover which files it counts and deletes.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

/// What it prints, and what it warns of.
fn sluice_cache(directory: &Path, arguments: &[&str]) -> [String; 2] {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sluice"));
    command.env_clear().env("SLUICE_CACHE_DIR", directory).env("SLUICE_CACHE_SIZE", "2M");
    let output = command.arg("cache").args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap())
}

#[test]
fn it_shows_and_clears_the_cache() {
    let home = tempfile::tempdir().unwrap();
    let directory = home.path().join("my cache");
    let place = directory.display();
    let shown = |entries, size| {
        format!("place    {place}\nentries  {entries}\nsize     {size}\nlimit    2.00 MiB\n")
    };
    assert_eq!(sluice_cache(&directory, &[]), [shown(0, "0 B").as_str(), ""]);
    assert!(!directory.exists());

    fs::create_dir(&directory).unwrap();
    fs::write(directory.join(format!("sluice-{}.build", "a".repeat(32))), [0; 5000]).unwrap();
    fs::write(directory.join("thesis.tex"), "mine").unwrap();
    fs::set_permissions(&directory, Permissions::from_mode(0o777)).unwrap();
    let [listing, warning] = sluice_cache(&directory, &[]);
    assert_eq!(listing, shown(1, "8.00 KiB"));
    assert!(warning.starts_with("warning: the cache is not used"), "{warning}");

    let [deleted, _] = sluice_cache(&directory, &["clear"]);
    assert_eq!(deleted, format!("deleted 8.00 KiB from `{place}`\n"));
    assert_eq!(sluice_cache(&directory, &[])[0], shown(0, "0 B"));
    assert!(directory.join("thesis.tex").exists());
}
