//! Tests of how build options are split into words and parsed.
//!
//! `-s FILE` sets `debug_source`, the file in which debuggers find the program's source.

use sluice_abi::compile::Options;
use sluice_abi::language::AssemblerOptions;
use sluice_program_cache::{Stage, join_words, parse_options, split_words};

fn compile(text: impl AsRef<[u8]>) -> Options {
    parse_options(text.as_ref(), Stage::Compile).unwrap().options
}

#[test]
fn values_may_be_joined_apart_or_quoted() {
    let options = compile(r#"-DA -D B=2 -I inc -I"a b" -I 'c d' "-Ie f" -Ig\ h -D -g"#);
    assert_eq!(options.defines, ["A", "B=2", "-g"]);
    assert_eq!(options.include_dirs, ["inc", "a b", "c d", "e f", "g h"]);
}

#[test]
fn quotes_group_and_backslashes_escape() {
    let options = compile(r##"-DA=\"x\" -DB='"y\n"' -DC="\"z\n\\" -D"F(x)=#x $y" -DE="" -DG=\"##);
    let expected = [r#"A="x""#, r#"B="y\n""#, r#"C="z\n\"#, "F(x)=#x $y", "E=", r"G=\"];
    assert_eq!(options.defines, expected);
}

#[test]
fn a_character_constant_reaches_the_macro_as_it_is_written() {
    let values = r#"'a' '"' '\n' '\'' '\\' '\"' '\x41' '\0' 'RGBA' f('a','b') ('z'-'a') '=' '-'"#;
    for value in values.split(' ').chain(["' '", "{' ','b'}"]) {
        let options = compile(format!("-DA={value} -D B={value} -I last"));
        assert_eq!(options.defines, [&*format!("A={value}"), &*format!("B={value}")]);
        assert_eq!(options.include_dirs, ["last"]);
    }
    let options = compile(r#"-D "A='a'" -DB=\'b\' -DC=\"c\n\" -DD='1 + 2' -D 'E=5' -D F="text""#);
    assert_eq!(options.defines, ["A='a'", "B='b'", r#"C="c\n""#, "D=1 + 2", "E=5", "F=text"]);
}

#[test]
fn an_apostrophe_in_a_path_is_part_of_it() {
    let options = compile(r#"-I /o'brien -I/it's/a/'b' -I "o'b c" -I 'tis -D AT=/o'b -s l'eau -g"#);
    assert_eq!(options.include_dirs, ["/o'brien", "/it's/a/'b'", "o'b c", "'tis"]);
    assert_eq!(options.defines, ["AT=/o'b"]);
    assert_eq!(options.debug_source.unwrap(), "l'eau");
}

#[test]
fn options_from_a_windows_text_file_are_like_any() {
    assert_eq!(compile("\u{feff}-DA\r\n\t-g \r\n"), compile("-DA -g"));
    assert_eq!(compile("  "), Options::default());
}

#[test]
fn words_that_are_joined_split_as_they_were() {
    let words = ["-DA='a'", "-D", r#"B="x\n" \"#, "", "'a b'", "-Ia\nb", "$(plain)"];
    let words = words.map(|word| word.as_bytes().to_vec());
    assert_eq!(split_words(&join_words(&words)).unwrap(), words);
}

#[test]
fn latin_1_survives() {
    assert_eq!(compile(b"-I caf\xe9").include_dirs[0].as_encoded_bytes(), b"caf\xe9");
}

#[test]
fn the_last_language_wins() {
    assert_eq!(compile("-cl-std=CL1.2 -cl-std=cl3.0").language, Some((3, 0)));
}

#[test]
fn switches_are_a_set_and_other_vendors_options_are_dropped() {
    let options = compile(
        "-w -cl-nv-verbose -cl-nv-maxrregcount=32 -cl-nv-arch sm_90 -O3 -Wno-unused -Werror -w \
         -cl-intel-no-prera-scheduling -fno-bin-llvmir -cl-fast-relaxed-math",
    );
    assert_eq!(options.switches, ["-Werror", "-cl-fast-relaxed-math", "-w"]);
}

#[test]
fn nvidias_options_take_a_value_in_either_way_and_within_the_assemblers_range() {
    let assembler = |text| compile(text).assembler;
    let expected =
        AssemblerOptions { max_registers: Some(64), optimisation_level: Some(0), is_verbose: true };
    assert_eq!(assembler("-cl-nv-maxrregcount=64 -cl-nv-opt-level 0 -cl-nv-verbose"), expected);
    assert_eq!(assembler("-cl-nv-verbose -cl-nv-maxrregcount 64 -cl-nv-opt-level=0"), expected);
    assert_eq!(assembler("-cl-nv-maxrregcount=8").max_registers, Some(24));
    assert_eq!(assembler("-cl-nv-maxrregcount=256").max_registers, Some(255));
    let defaults = "-cl-nv-maxrregcount=0 -cl-nv-opt-level=3 -cl-nv-arch=sm_90a -cl-nv-cstd=CL1.1";
    assert_eq!(compile(defaults), Options::default());
}

#[test]
fn the_linker_has_its_own_options() {
    let text = b"-create-library -enable-link-options -cl-no-signed-zeroes";
    let parsed = parse_options(text, Stage::Link).unwrap();
    assert!(parsed.create_library);
    assert_eq!(parsed.options.switches, ["-cl-no-signed-zeros"]);
}

#[test]
fn a_bad_option_is_named() {
    for (stage, text, message) in [
        (Stage::Compile, "-g -cl-fast", "unknown option `-cl-fast`"),
        (Stage::Compile, "-I my dir", "unknown option `dir`"),
        (Stage::Compile, "-g -D", "option `-D` needs a value"),
        (Stage::Compile, "-I \"a", "the options lack a closing `\"`"),
        (Stage::Compile, "-cl-std=CL2.2", "`-cl-std` is `CL2.2`, but must be"),
        (Stage::Compile, "-create-library", "option `-create-library` is only for linking"),
        (Stage::Compile, "-cl-nv-opt-level", "option `-cl-nv-opt-level` needs a value"),
        (Stage::Compile, "-cl-nv-maxrregcount -g", "`-cl-nv-maxrregcount` is `-g`, but must be a"),
        (Stage::Compile, "-cl-nv-opt-level=-1", "`-cl-nv-opt-level` is `-1`, but must be a whole"),
        (Stage::Compile, "-cl-nv-arch=90", "`-cl-nv-arch` is `90`, but must be an architecture"),
        (Stage::Link, "-DA", "option `-DA` is only for compiling"),
        (Stage::Link, "-enable-link-options", "option `-enable-link-options` needs `-create"),
    ] {
        let error = parse_options(text.as_bytes(), stage).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}
