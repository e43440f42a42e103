//! Ends the compiler when it is past its time, its memory or its stack, or its application is gone.
//!
//! LLVM cannot be interrupted, so it works on another thread, and the whole process gives up.

use std::ffi::{c_int, c_void};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};
use std::{fs, io, mem, ptr, thread};

use sluice_abi::compile::Terms;
use sluice_compiler::STACK_BYTES;
use sluice_compiler::limits::give_up;
use sluice_settings::name::{BUILD_MEMORY, BUILD_SECONDS};

const TICK: Duration = Duration::from_millis(20);
/// A tick counts as at most this. If it took longer, the process was stopped, as by Ctrl-Z.
const LONGEST_TICK: Duration = Duration::from_secs(1);
const PAGE_BYTES: u64 = 4096;

/// Runs `job` on a thread with a large stack, under `terms` if there are any.
pub fn run<T: Send + 'static>(
    terms: Option<Terms>,
    job: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    catch_stack_overflow();
    let (sender, result) = channel();
    thread::Builder::new().stack_size(STACK_BYTES).spawn(move || _ = sender.send(job()))?;
    if terms.is_some() {
        // SAFETY: this only asks for a signal when the thread that started this process ends.
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
    }
    let mut spent = Duration::ZERO;
    loop {
        let start = Instant::now();
        match result.recv_timeout(TICK) {
            Ok(value) => return Ok(value),
            Err(RecvTimeoutError::Timeout) => spent += start.elapsed().min(LONGEST_TICK),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(io::Error::other("this is a fault in Sluice"));
            }
        }
        terms.inspect(|terms| enforce(terms, spent));
    }
}

fn enforce(&Terms { application, seconds, memory_bytes }: &Terms, spent: Duration) {
    // It may have died before the signal was asked for.
    // SAFETY: signal 0 is not sent, and only tests the process's id.
    if unsafe { libc::kill(application.cast_signed(), 0) } != 0
        && io::Error::last_os_error().raw_os_error() == Some(libc::ESRCH)
    {
        give_up(format_args!("the application has ended"));
    }
    if spent.as_secs() >= seconds {
        give_up(format_args!(
            "the compiler passed its limit of {seconds} s; `{BUILD_SECONDS}` sets another"
        ));
    }
    if own_bytes().is_some_and(|bytes| bytes > memory_bytes) {
        let mebibytes = memory_bytes >> 20;
        give_up(format_args!(
            "the compiler passed its limit of {mebibytes} MiB; `{BUILD_MEMORY}` sets another"
        ));
    }
}

/// The memory that this process has filled, without its code. A limit on its addresses would count
/// each thread's whole stack.
fn own_bytes() -> Option<u64> {
    let line = fs::read_to_string("/proc/self/statm").ok()?;
    let mut pages = line.split(' ').skip(1).map(|field| field.parse::<u64>().ok());
    let (resident, from_files) = (pages.next()??, pages.next()??);
    Some(resident.saturating_sub(from_files) * PAGE_BYTES)
}

/// Clang and LLVM recurse on a program's structure in too many places to count its depth.
fn catch_stack_overflow() {
    /// A fault this near to the stack pointer is past the stack's end.
    const REACH: usize = 64 << 10;

    unsafe extern "C" fn on_fault(_: c_int, fault: &libc::siginfo_t, state: &libc::ucontext_t) {
        // SAFETY: the information about a `SIGSEGV` has this field.
        let address: *mut c_void = unsafe { fault.si_addr() };
        let top = state.uc_mcontext.gregs[libc::REG_RSP as usize] as usize;
        if address.addr().abs_diff(top) < REACH {
            give_up(format_args!(
                "an expression, statement or type is nested too deeply for the compiler's stack \
                 of {} MiB",
                STACK_BYTES >> 20
            ));
        }
    }
    // SAFETY: the handler has the signature that `SA_SIGINFO` asks for, and Rust gives each thread
    // a stack for it. If it returns, the fault happens again with no handler.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESETHAND;
        libc::sigaction(libc::SIGSEGV, &action, ptr::null_mut());
    }
}
