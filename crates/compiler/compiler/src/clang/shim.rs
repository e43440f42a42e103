//! The foreign-function interface to `shim.cpp`, the C++ that drives Clang's front end. The shim
//! calls back into Rust to read each file, to hand over the log, and when a limit is passed.
//!
//! Invariant: the shim calls back only during [`run`], one call at a time, with the pointer that
//! it was given. [`Files`] never moves or frees the bytes that it has handed out.

use std::ffi::{CString, c_char};
use std::{ptr, slice};

use llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef};
use sluice_os::file::os_string;

use super::files::Files;
use crate::ir::Module;
use crate::limits::{self, MAX_SCOPES, MAX_TOKENS};

/// What one run of Clang gave.
pub struct Run {
    /// `None` if there were errors.
    pub module: Option<Module>,
    pub log: String,
    /// Whether `__DATE__` or `__TIME__` was expanded.
    pub used_time: bool,
}

/// What the callbacks work on.
struct State<'a> {
    files: &'a mut Files,
    log: String,
}

/// The callbacks and limits for one run. It must match `Host` in `shim.cpp`.
#[repr(C)]
struct Host<'a, 'b> {
    state: &'a mut State<'b>,
    read: unsafe extern "C" fn(&mut State, *const u8, usize, &mut usize, &mut u64) -> *const u8,
    log: unsafe extern "C" fn(&mut State, *const u8, usize),
    give_up: unsafe extern "C" fn(*const u8, usize) -> !,
    most_tokens: u64,
    most_scopes: u64,
    older_keywords: bool,
}

#[expect(improper_ctypes, reason = "`State` is opaque to the shim")]
unsafe extern "C" {
    fn sluice_run_clang(
        arguments: *const *const c_char,
        count: usize,
        host: Host,
        context: LLVMContextRef,
        used_time: &mut bool,
    ) -> LLVMModuleRef;
}

/// Runs Clang with the arguments of `clang -cc1`. With `older_keywords`, for which Clang has no
/// argument, `generic` and `pipe` are ordinary names.
pub fn run(arguments: &[CString], older_keywords: bool, files: &mut Files) -> Run {
    let pointers: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).collect();
    let mut state = State { files, log: String::new() };
    let mut used_time = false;
    let host = Host {
        state: &mut state,
        read,
        log,
        give_up,
        most_tokens: MAX_TOKENS,
        most_scopes: MAX_SCOPES,
        older_keywords,
    };
    // SAFETY: the arguments are C strings that outlive the call. The shim gives up the module,
    // which it made in the given context.
    let module = unsafe {
        Module::adopt(|context| {
            sluice_run_clang(pointers.as_ptr(), pointers.len(), host, context, &mut used_time)
        })
    };
    Run { module, log: state.log, used_time }
}

/// Returns the text of the file at `path`, or null if there is none, and fills in `size` and `id`.
unsafe extern "C" fn read(
    state: &mut State,
    path: *const u8,
    path_size: usize,
    size: &mut usize,
    id: &mut u64,
) -> *const u8 {
    // SAFETY: the shim passes the start and size of a live string.
    let path = unsafe { slice::from_raw_parts(path, path_size) };
    let file = state.files.open(&os_string(path.to_vec()));
    *id = file.id;
    let Some(text) = &file.text_with_nul else { return ptr::null() };
    *size = text.len() - 1;
    text.as_ptr()
}

unsafe extern "C" fn log(state: &mut State, text: *const u8, size: usize) {
    // SAFETY: the shim passes the start and size of a live string.
    state.log += &String::from_utf8_lossy(unsafe { slice::from_raw_parts(text, size) });
}

unsafe extern "C" fn give_up(why: *const u8, size: usize) -> ! {
    // SAFETY: the shim passes the start and size of a live string.
    let why = String::from_utf8_lossy(unsafe { slice::from_raw_parts(why, size) });
    limits::give_up(format_args!("{why}"))
}
