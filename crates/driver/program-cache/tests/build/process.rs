//! Tests of running the compiler as a child process: what it is sent, how its failures are
//! reported, and that the application's signals and environment do not disturb it. `StandIn` is a
//! builder whose compiler is a script.
//!
//! The script records its id, its environment and each request, and answers with the file
//! `response`. If that is missing, it kills itself. If there is a file `last-words`, it prints that
//! and kills itself as soon as it starts. `hits` builds a program, and returns whether that took no
//! request. `in_own_process` runs a test again alone in a new process, with the given environment
//! variables.

use std::fs;
use std::os::fd::AsRawFd;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rustix::io::Errno;
use rustix::process::{Pid, Resource, Rlimit, Signal, WaitOptions, kill_process, setrlimit, wait};
use sluice_abi::compile::{Input, MAX_SOURCE_BYTES, RELEASE, RELEASE_VARIABLE, Request};
use sluice_program_cache::{Builder, Kind};

use crate::stand_in::{
    CPU, LOG, StandIn, assert_is_native, fork, in_own_process, succeeds, success,
};

#[test]
fn the_request_and_the_response_pass_whole() {
    let stand_in = StandIn::new();
    let source = b"// caf\xe9\r\n".repeat(200_000);
    let built = stand_in.builder.build(&source, b"-DA", &CPU).unwrap();

    let Request { input, options, target } = stand_in.last_request();
    assert!(input == Input::Source { text: source.into(), headers: vec![] });
    assert_eq!((options.defines, target), (vec!["A".into()], Some(CPU)));
    assert_eq!(built.log, LOG);
    assert_is_native(built.product.unwrap().executable);
}

#[test]
fn objects_and_libraries_have_no_target() {
    let stand_in = StandIn::new();
    let builder = &stand_in.builder;
    let object =
        builder.compile(b"a", &[("h".into(), b"b")], b"", None).unwrap().product.unwrap().binary;
    let Request { input, target, .. } = stand_in.last_request();
    let headers = vec![("h".into(), b"b".to_vec().into())];
    assert_eq!(input, Input::Source { text: b"a".to_vec().into(), headers });
    assert_eq!((object.kind(), target), (Kind::Object, None));

    for (options, kind, target) in
        [("-create-library", Kind::Library, None), ("", Kind::Executable, Some(CPU))]
    {
        let linked = builder.link(&[&object, &object], options.as_bytes(), &CPU).unwrap();
        assert_eq!(linked.product.unwrap().binary.kind(), kind);
        let request = stand_in.last_request();
        assert_eq!(request.input, Input::Bitcode(vec![b"bitcode".to_vec().into(); 2]));
        assert_eq!(request.target, target);
    }
}

#[test]
fn a_missing_compiler_is_a_build_error() {
    let builder = Builder::new("/no/compiler".into(), &Default::default());
    let built = builder.build(b"", b"", &CPU).unwrap();
    assert_eq!(built.product, None);
    assert!(built.log.contains("cannot start the compiler `/no/compiler`"), "{}", built.log);
}

#[test]
fn a_kill_is_a_build_error() {
    let stand_in = StandIn::new();
    fs::remove_file(stand_in.path("response")).unwrap();
    let built = stand_in.build();
    assert_eq!(built.product, None);
    let cause = "the compiler was killed, perhaps by a system that is out of memory";
    assert_eq!(built.log, format!("error: {cause}\n"));
}

#[test]
fn a_killed_compiler_leaves_nothing_in_the_way() {
    let stand_in = StandIn::new();
    fs::remove_file(stand_in.path("response")).unwrap();
    assert_eq!(stand_in.build().product, None);
    stand_in.answer(&success(&[]));
    assert!(!stand_in.hits() && stand_in.hits());
}

#[test]
fn too_much_source_starts_no_compiler() {
    let (stand_in, half) = (StandIn::new(), vec![0; MAX_SOURCE_BYTES / 2 + 1]);
    let built = stand_in.builder.compile(&half, &[("h".into(), &half)], b"-g", None).unwrap();
    assert_eq!(built.log, "error: the source is over the limit of 64 MiB\n");
    assert_eq!((built.product, stand_in.runs(), stand_in.files()), (None, 0, vec![]));
}

#[test]
fn a_limit_on_file_size_does_not_end_the_application() {
    in_own_process(&[], || {
        let stand_in = StandIn::new();
        // The script, which records the request, starts before there is a limit.
        stand_in.build();
        setrlimit(Resource::Fsize, Rlimit { current: Some(4096), maximum: Some(4096) }).unwrap();
        let built = stand_in.builder.build(&[b' '; 5000], b"-g", &CPU).unwrap();
        assert_is_native(built.product.unwrap().executable);
    });
}

#[test]
fn half_a_response_is_a_crash() {
    let stand_in = StandIn::new();
    let response = fs::read(stand_in.path("response")).unwrap();
    fs::write(stand_in.path("response"), &response[..response.len() / 2]).unwrap();
    assert_eq!(stand_in.build().log, "error: the compiler crashed\nits response is incomplete\n");
}

#[test]
fn the_application_may_ignore_sigchld_and_die_on_sigpipe() {
    in_own_process(&[], || {
        let (sound, stand_in) = (StandIn::new(), StandIn::new());
        // SAFETY: neither disposition runs any code of ours.
        unsafe {
            libc::signal(libc::SIGCHLD, libc::SIG_IGN);
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        }
        assert!(!sound.hits());

        // This compiler ends without reading its large request.
        fs::write(stand_in.path("last-words"), "out of ideas\n").unwrap();
        let built = stand_in.builder.build(&[b' '; 1 << 20], b"", &CPU).unwrap();
        assert_eq!(built.log, "error: the compiler crashed\nout of ideas\n");
    });
}

#[test]
fn the_application_has_no_child_and_gets_no_signal() {
    static SIGNALS: AtomicU32 = AtomicU32::new(0);
    extern "C" fn count(_signal: i32) {
        SIGNALS.fetch_add(1, Relaxed);
    }
    in_own_process(&[], || {
        let stand_in = StandIn::new();
        // SAFETY: the handler only changes an atomic.
        unsafe { libc::signal(libc::SIGCHLD, count as *const () as libc::sighandler_t) };
        assert!(!stand_in.hits());
        assert_eq!(wait(WaitOptions::NOHANG).unwrap_err(), Errno::CHILD);
        fs::remove_file(stand_in.path("response")).unwrap();
        assert_eq!(stand_in.builder.build(b"fatal", b"", &CPU).unwrap().product, None);
        assert_eq!(SIGNALS.load(Relaxed), 0);
    });
}

fn build_new(stand_in: &StandIn) {
    let source = stand_in.runs().to_string();
    assert!(stand_in.builder.build(source.as_bytes(), b"", &CPU).unwrap().product.is_some());
}

/// The ids of the compiler's processes so far.
fn starts(stand_in: &StandIn) -> Vec<Pid> {
    let ids = fs::read_to_string(stand_in.path("starts")).unwrap();
    ids.lines().map(|id| Pid::from_raw(id.parse().unwrap()).unwrap()).collect()
}

#[test]
fn one_process_answers_many_requests_and_is_replaced_if_it_dies_idle() {
    let stand_in = StandIn::new();
    (0..5).for_each(|_| build_new(&stand_in));
    let [server] = starts(&stand_in).try_into().unwrap();
    kill_process(server, Signal::KILL).unwrap();
    (0..5).for_each(|_| build_new(&stand_in));
    assert_eq!((starts(&stand_in).len(), stand_in.runs()), (2, 10));
}

#[test]
fn a_new_working_directory_gets_a_new_process() {
    in_own_process(&[], || {
        let stand_in = StandIn::new();
        build_new(&stand_in);
        std::env::set_current_dir(stand_in.path("")).unwrap();
        (0..2).for_each(|_| build_new(&stand_in));
        assert_eq!(starts(&stand_in).len(), 2);
    });
}

#[test]
fn a_forked_child_starts_its_own_process_and_leaves_its_parents() {
    in_own_process(&[], || {
        let stand_in = StandIn::new();
        build_new(&stand_in);
        assert!(succeeds(fork(|| build_new(&stand_in))));
        build_new(&stand_in);
        assert_eq!((starts(&stand_in).len(), stand_in.runs()), (2, 3));
    });
}

#[test]
fn the_application_may_close_the_socket_and_reuse_its_number() {
    in_own_process(&[], || {
        let stand_in = StandIn::new();
        build_new(&stand_in);
        let file = fs::File::create(stand_in.path("the application's")).unwrap();
        let numbers = (3..20).filter(|&number| number != file.as_raw_fd());
        // SAFETY: nothing in this process has a descriptor but the builder, which must cope.
        numbers.clone().for_each(|number| _ = unsafe { libc::dup2(file.as_raw_fd(), number) });
        build_new(&stand_in);
        assert_eq!(file.metadata().unwrap().len(), 0);
        for number in numbers {
            let open = fs::read_link(format!("/proc/self/fd/{number}")).unwrap();
            assert!(open.ends_with("the application's"), "{open:?}");
        }
    });
}

#[test]
fn the_applications_libraries_stay_out_of_the_compiler() {
    in_own_process(&[("LD_PRELOAD", "libm.so.6"), ("LD_LIBRARY_PATH", "/conda/lib")], || {
        let stand_in = StandIn::new();
        stand_in.build();
        let environment = fs::read_to_string(stand_in.path("environment")).unwrap();
        assert!(environment.contains("PATH=") && !environment.contains("LD_"), "{environment}");
        assert!(environment.contains(&format!("{RELEASE_VARIABLE}={RELEASE}\n")), "{environment}");
    });
}
