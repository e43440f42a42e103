//! A *helper*: a program that Sluice starts from inside an application, which must not notice it.
//! The two talk through one socket, which is all three of the helper's standard streams.
//!
//! Invariant: the application never finds a helper among its children, and a helper holds none of
//! the application's files open.
//!
//! A child would send `SIGCHLD`, and answer or hold up the application's `wait`. So a helper is
//! started by a *double fork*: a short-lived process in between starts it and ends, which leaves it
//! an orphan. That process is a *clone child*, which sends no signal and which a plain `wait` does
//! not see. The helper cannot be one itself, since `exec` makes any process an ordinary child.
//!
//! So nobody learns a helper's exit status. Each side sees the other's end as that of the socket.

use std::ffi::{c_int, c_void};
use std::io::{self, ErrorKind, Read, Write};
use std::mem::{self, ManuallyDrop};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;
use std::{fs, ptr};

use rustix::process::{Pid, WaitOptions, child_subreaper, getpid, waitpid};

use crate::file::Identity;
use crate::thread::with_signals_blocked;
use crate::{affinity, defer_forks};

/// The stack of the process in between, which only starts a program.
const STACK_BYTES: usize = 256 << 10;

/// The application's end of the socket. Dropping it tells the helper to end.
pub struct Helper {
    /// The application may have closed it and reused the number, so it is checked before each use.
    socket: ManuallyDrop<UnixStream>,
    identity: Identity,
    process: u32,
}

impl Helper {
    /// Starts the program of `command`, which should call [`settle_in`]. If it is killed on the
    /// way, the error is of the kind `Interrupted`.
    pub fn start(mut command: Command) -> io::Result<Self> {
        // A forked child with the helper's end of the socket would hide the helper's death.
        let _no_forks = defer_forks();
        let (own, other) = UnixStream::pair()?;
        // A copy never takes the number of a standard stream that the application has closed.
        let socket = own.try_clone()?;
        let identity = Identity::of_descriptor(&socket)?;
        let stream = || other.try_clone().map(OwnedFd::from);
        // In a group of its own, it gets no Ctrl-C, which the application may survive.
        command.stdin(stream()?).stdout(stream()?).stderr(stream()?).process_group(0);
        let process = spawn_orphan(&mut command)?;
        drop(command);
        // OpenMP may have bound this thread to one core, which the helper should not inherit.
        affinity::leave_openmp_place(process);
        Ok(Self { socket: ManuallyDrop::new(socket), identity, process })
    }

    /// Whether it may still answer.
    pub fn is_alive(&self) -> bool {
        self.socket().is_ok_and(|socket| !has_hung_up(socket.as_raw_fd()))
    }

    fn socket(&self) -> io::Result<&UnixStream> {
        match Identity::of_descriptor(&*self.socket) {
            Ok(identity) if identity == self.identity => Ok(&self.socket),
            _ => Err(io::Error::other("the application has closed a descriptor of Sluice's")),
        }
    }
}

impl Read for &Helper {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        match self.socket()?.read(bytes) {
            // This is how the end looks if the helper has left some of its input unread.
            Err(error) if error.kind() == ErrorKind::ConnectionReset => Ok(0),
            result => result,
        }
    }
}

impl Write for &Helper {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let socket = self.socket()?.as_raw_fd();
        // A plain write to a helper that has ended would raise `SIGPIPE`.
        // SAFETY: the call only reads `bytes`, which has this length.
        let sent =
            unsafe { libc::send(socket, bytes.as_ptr().cast(), bytes.len(), libc::MSG_NOSIGNAL) };
        sent.try_into().map_err(|_| io::Error::last_os_error())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        if self.socket().is_ok() {
            // SAFETY: this is its last use.
            unsafe { ManuallyDrop::drop(&mut self.socket) };
        }
        // The first process of a container adopts every orphan, so there zombies would pile up.
        if getpid().is_init() || child_subreaper().is_ok_and(|flag| flag.is_some()) {
            let _ = waitpid(Pid::from_raw(self.process.cast_signed()), WaitOptions::NOHANG);
        }
    }
}

/// What the process in between is to do, and what came of it.
struct Spawn<'a> {
    command: &'a mut Command,
    result: Option<io::Result<u32>>,
}

/// Starts `command` as a grandchild whose parent has ended, and returns its id.
fn spawn_orphan(command: &mut Command) -> io::Result<u32> {
    extern "C" fn in_between(spawn: *mut c_void) -> c_int {
        // SAFETY: this is the `Spawn` below, whose thread is suspended until this process ends.
        let spawn = unsafe { &mut *spawn.cast::<Spawn>() };
        c_int::from(spawn.result.insert(spawn.command.spawn().map(|child| child.id())).is_err())
    }
    let mut spawn = Spawn { command, result: None };
    let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>());
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end.cast();
    let mut status = 0;
    // No handler of the application's may run in another process that shares its memory.
    with_signals_blocked(&[], || {
        // SAFETY: as with `vfork`, the new process shares this one's memory and this thread's
        // variables, while this thread is suspended. So it stands in for this thread, on a stack of
        // its own that outlasts it. `waitpid` only fills `status`.
        unsafe {
            let mut start = |signal| {
                let flags = libc::CLONE_VM | libc::CLONE_VFORK | signal;
                Some(libc::clone(in_between, top, flags, (&raw mut spawn).cast()))
                    .filter(|&it| it > 0)
            };
            // Emulators make only ordinary children.
            let child = start(0).or_else(|| start(libc::SIGCHLD));
            libc::waitpid(child.ok_or_else(io::Error::last_os_error)?, &mut status, libc::__WALL);
        }
        io::Result::Ok(())
    })?;
    // Valgrind gives the process a copy of the memory, so only its status comes back. An id of 0
    // would stand for the caller, so one is given that no process has.
    let unknown = match status {
        0 => Ok(i32::MAX as u32),
        _ if libc::WIFSIGNALED(status) => Err(ErrorKind::Interrupted.into()),
        _ => Err(ErrorKind::Other.into()),
    };
    spawn.result.unwrap_or(unknown)
}

/// For the helper: closes the descriptors that it has inherited, bar the standard streams, and
/// unblocks all signals.
///
/// # Safety
/// Nothing in this process may own a descriptor yet.
pub unsafe fn settle_in() {
    let listed = || {
        let files = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
        Vec::from_iter(files.filter_map(|file| file.file_name().to_str()?.parse::<RawFd>().ok()))
    };
    // SAFETY: the caller vouches that the descriptors are unused, and zeros are the empty set.
    unsafe {
        // Linux has this call from 5.9 on.
        if libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) != 0 {
            listed().into_iter().filter(|&it| it > 2).for_each(|it| _ = libc::close(it));
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &mem::zeroed(), ptr::null_mut());
    }
}

/// For the helper: waits at most `limit` until its input can be read, or has ended. Returns whether
/// that is so.
pub fn await_input(limit: Duration) -> bool {
    poll(libc::STDIN_FILENO, libc::POLLIN, limit) != 0
}

/// For the helper: whether nobody is left to read its output.
pub fn is_abandoned() -> bool {
    has_hung_up(libc::STDOUT_FILENO)
}

fn has_hung_up(descriptor: RawFd) -> bool {
    poll(descriptor, 0, Duration::ZERO) != 0
}

/// Those of `events` that have happened, and any hang-up or error.
fn poll(fd: RawFd, events: i16, limit: Duration) -> i16 {
    let mut watch = libc::pollfd { fd, events, revents: 0 };
    // SAFETY: the call only fills `watch`.
    unsafe { libc::poll(&mut watch, 1, limit.as_millis().try_into().unwrap_or(c_int::MAX)) };
    watch.revents
}
