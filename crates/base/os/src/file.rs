//! Operations on files that the standard library lacks, or has only for Unix: telling whether two
//! names are one file and who may have written it, record locks, and writes that cannot raise a
//! signal and so end the application.

use std::ffi::{CString, OsString};
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, IntoRawFd, RawFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{FlockOperation, MemfdFlags, fcntl_lock, fstat, memfd_create};
use rustix::io::Errno;
use rustix::process::{FlockType, Resource, fcntl_getlk, getrlimit};

use crate::permissions::{is_own, user_id};
use crate::process;

/// A file that discards what is written to it.
pub const NULL_DEVICE: &str = "/dev/null";

/// What tells one file from another. It is the same for all of a file's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    device: u64,
    inode: u64,
}

impl Identity {
    /// That of the regular file at `path`, if there is one.
    pub fn at(path: &Path) -> Option<Self> {
        let facts = path.metadata().ok()?;
        facts.is_file().then(|| Self::of(&facts))
    }

    /// That of the directory at `path`, if there is one.
    pub fn of_directory(path: &Path) -> Option<Self> {
        path.metadata().ok().filter(Metadata::is_dir).map(|facts| Self::of(&facts))
    }

    pub(crate) fn of_descriptor(descriptor: impl AsFd) -> io::Result<Self> {
        let facts = fstat(descriptor)?;
        Ok(Self { device: facts.st_dev, inode: facts.st_ino })
    }

    fn of(file: &Metadata) -> Self {
        Self { device: file.dev(), inode: file.ino() }
    }
}

/// Changes when a file is replaced or written to, as far as can be told without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version(Identity, u64, SystemTime);

impl Version {
    /// That of the file at `path`.
    pub fn at(path: &Path) -> io::Result<Self> {
        let facts = path.metadata()?;
        Ok(Self(Identity::of(&facts), facts.len(), facts.modified()?))
    }
}

/// A file that stays within reach after its name is deleted or given to another.
///
/// Its descriptor is never closed, since the application may have closed it and reused the number.
#[derive(Debug)]
pub struct HeldFile {
    descriptor: RawFd,
    identity: Identity,
}

impl HeldFile {
    /// Opens the file at `path`, for the life of the process.
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let facts = file.metadata()?;
        // A copy never takes the number of a standard stream that the application has closed.
        let descriptor = file.try_clone()?.into_raw_fd();
        Ok(Self { descriptor, identity: Identity::of(&facts) })
    }

    /// A path that leads to it, both here and in a program that is being started. That is `name`
    /// for as long as it names this file, and otherwise a path through the descriptor.
    pub fn path(&self, name: &Path) -> Option<PathBuf> {
        let by_descriptor = format!("/proc/thread-self/fd/{}", self.descriptor);
        [name.to_owned(), by_descriptor.into()].into_iter().find(|path| {
            fs::metadata(path).is_ok_and(|found| Identity::of(&found) == self.identity)
        })
    }
}

/// A file in memory, which programs that the application starts do not inherit. `name` is
/// only what debuggers show for it.
pub fn in_memory(name: &str) -> io::Result<File> {
    Ok(memfd_create(name, MemfdFlags::CLOEXEC)?.into())
}

/// Makes a directory, and any missing parent, for this user alone.
pub fn create_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Makes `link` a symbolic link to the file `target`.
pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Keeps `file` open, with any lock from [`File::lock_shared`], until this process and all the
/// programs that it starts or is replaced by have ended.
pub fn keep_open_in_descendants(file: &File) -> io::Result<()> {
    /// Shell scripts take the descriptors below this one for themselves.
    const FIRST_DESCRIPTOR: i32 = 10;
    // SAFETY: this only copies an open descriptor. Unlike the original, the copy survives `exec`.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_DUPFD, FIRST_DESCRIPTOR) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Opens a file for [`append`] or [`try_lock`], and if need be makes it for this user alone.
pub fn open_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)
}

/// Writes at the end of `file`. It fails where a plain write would pass `ulimit -f` and so raise
/// `SIGXFSZ`, which ends the application.
pub fn append(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    check_size(file.metadata()?.len() + bytes.len() as u64)?;
    file.write_all(bytes)
}

/// Fails unless `ulimit -f` lets this process make a file so large.
pub fn check_size(bytes: u64) -> io::Result<()> {
    let is_allowed = getrlimit(Resource::Fsize).current.is_none_or(|most| bytes <= most);
    if is_allowed { Ok(()) } else { Err(ErrorKind::FileTooLarge.into()) }
}

/// Has the disk set aside room for these bytes of `file`, which grows if need be. A write to them
/// through a mapping then cannot find the disk full, which would raise `SIGBUS`.
pub fn allocate(file: &File, start: u64, bytes: u64) -> io::Result<()> {
    // The C library's function also serves file systems that lack the system call.
    // SAFETY: the descriptor is open, and no memory is passed.
    match unsafe { libc::posix_fallocate(file.as_raw_fd(), start as i64, bytes as i64) } {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(error)),
    }
}

/// Whether only this user can have written a file.
pub fn is_private(file: &Metadata) -> bool {
    is_own(file) && file.mode() & 0o022 == 0
}

/// Whether no other user, root apart, can rename what this user has in a directory.
pub fn is_safe_from_renames(directory: &Metadata) -> bool {
    // In a directory with the sticky bit, such as `/tmp`, only owners can rename.
    let is_guarded = directory.mode() & 0o022 == 0 || directory.mode() & libc::S_ISVTX != 0;
    is_guarded && [0, user_id()].contains(&directory.uid())
}

/// Whether `path` is on a file system that other machines may change.
pub fn is_on_network(path: &Path) -> bool {
    // The magic numbers of the network file systems.
    const NFS: u32 = 0x6969;
    const CIFS: u32 = 0xff53_4d42;
    const SMB2: u32 = 0xfe53_4d42;
    const AFS: u32 = 0x5346_414f;
    const CEPH: u32 = 0x00c3_6400;
    const LUSTRE: u32 = 0x0bd0_0bd0;
    const GPFS: u32 = 0x4750_4653;
    const BEEGFS: u32 = 0x1983_0326;
    let Ok(path) = CString::new(path.as_os_str().as_bytes()) else { return false };
    let mut facts = MaybeUninit::<libc::statfs>::uninit();
    // SAFETY: the path is a C string, and a call that succeeds has filled `facts`.
    let kind = unsafe {
        (libc::statfs(path.as_ptr(), facts.as_mut_ptr()) == 0).then(|| facts.assume_init().f_type)
    };
    kind.is_some_and(|kind| {
        [NFS, CIFS, SMB2, AFS, CEPH, LUSTRE, GPFS, BEEGFS].contains(&(kind as u32))
    })
}

/// Whether `path` still leads to `file`.
pub fn is_at(file: &File, path: &Path) -> bool {
    let inode = |facts: io::Result<Metadata>| facts.ok().map(|facts| facts.ino());
    inode(fs::metadata(path)).is_some_and(|named| inode(file.metadata()) == Some(named))
}

/// Takes a POSIX record lock, unless another process has it. It belongs to this process and to no
/// forked child, and lasts until the process ends or closes any descriptor of the file.
pub fn try_lock(file: &File) -> io::Result<bool> {
    match fcntl_lock(file, FlockOperation::NonBlockingLockExclusive) {
        Ok(()) => Ok(true),
        Err(Errno::AGAIN | Errno::ACCESS) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Whether a signal or a debugger has stopped the process that has the lock on `file`.
pub fn is_lock_holder_stopped(file: &File) -> bool {
    let Ok(Some(lock)) = fcntl_getlk(file, &FlockType::WriteLock.into()) else { return false };
    lock.pid.is_some_and(|holder| process::is_stopped(holder.as_raw_pid()))
}

/// The number that a file holds as text, as many under `/sys` do.
pub(crate) fn read_number(path: impl AsRef<Path>) -> Option<u64> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

/// The application's bytes as a path or an argument, whatever their encoding.
pub fn os_string(bytes: Vec<u8>) -> OsString {
    OsString::from_vec(bytes)
}

/// Writes to C's `stdout` and flushes that. Sharing the stream keeps the bytes in order with what
/// the application has printed.
pub fn write_to_c_stdout(bytes: &[u8]) {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: `bytes` has this length, and the C library locks its stream.
    unsafe {
        libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), stdout);
        libc::fflush(stdout);
    }
}
