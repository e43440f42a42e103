//! Tests of the compiler's inputs: source encodings, headers, and the list of files on which a
//! cached result depends.

use std::fs;
use std::path::Path;

use sluice_abi::compile::{Dependency, Input, Request};
use sluice_compiler::compile;

use crate::request;

/// Asserts that the build succeeds with an empty log. Returns the files that the compiler looked
/// for, each with the hash of its contents, or with none if it was missing.
fn builds_cleanly(request: &Request) -> Vec<Dependency> {
    let response = compile(request);
    assert!(response.output.is_some() && response.log.is_empty(), "{}", response.log);
    response.dependencies.unwrap()
}

#[test]
fn any_common_encoding_builds() {
    let source = b"\xef\xbb\xbf#define ONE \\\r\n 1\r\n// caf\xe9\r\n\
        \xef\xbb\xbfconstant char word[] = \"caf\xe9\";\r\n\
        _Static_assert(sizeof(word) == 4 + ONE, \"\");\r\n\0";
    builds_cleanly(&request(source, "-Werror"));
}

#[test]
fn files_read_and_missed_are_dependencies() {
    let root = tempfile::tempdir().unwrap();
    let (absent, present) = (root.path().join("not yet"), root.path().join("my headers"));
    fs::create_dir(&present).unwrap();
    let text = "#pragma once\nconstant int once = 1;\n";
    fs::write(present.join("a.h"), text).unwrap();
    let source = "#include <a.h>\n#include \"../my headers/a.h\"\n#if __has_include(<b.h>)\n#endif";
    let options = format!("-I '{}' -I '{}'", absent.display(), present.display());

    let dependencies = builds_cleanly(&request(source, &options));
    let hash = |path: &Path| dependencies.iter().find(|file| file.path == path).unwrap().hash;
    assert_eq!(hash(&present.join("a.h")), Some(blake3::hash(text.as_bytes()).into()));
    assert_eq!(hash(&absent.join("a.h")), None);
    assert_eq!(hash(&present.join("b.h")), None);
}

#[test]
fn embedded_headers_come_before_directories() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("a.h"), "#error from the disk").unwrap();
    let source = "#include <a.h>\n#include \"sub/b.h\"\n_Static_assert(A + C == 3, \"\");";
    let mut request = request(source, &format!("-I '{}'", directory.path().display()));
    let Input::Source { headers, .. } = &mut request.input else { unreachable!() };
    for (name, text) in [
        ("a.h", "#pragma once\nenum { A = 1 };"),
        ("a.h", "#error the second of that name"),
        ("sub/b.h", "#include \"../a.h\"\n#include \"c.h\""),
        ("sub/c.h", "#define C 2"),
    ] {
        headers.push((name.into(), text.as_bytes().to_vec().into()));
    }
    assert!(builds_cleanly(&request).iter().all(|file| file.hash.is_none()));
}

#[test]
fn an_error_in_a_header_names_its_place() {
    let directory = tempfile::tempdir().unwrap();
    let header = directory.path().join("a.h");
    fs::write(&header, "\nconstant int a = b;").unwrap();
    let response = compile(&request(format!("#include \"{}\"", header.display()), ""));
    assert!(response.log.contains(&format!("{}:2:18: error:", header.display())));
    assert!(response.output.is_none());
}

#[test]
fn a_result_that_holds_the_time_is_not_reusable() {
    let is_reusable = |source| compile(&request(source, "")).dependencies.is_some();
    assert!(!is_reusable("constant char built[] = __TIME__;"));
    assert!(is_reusable("// __TIME__"));
}
