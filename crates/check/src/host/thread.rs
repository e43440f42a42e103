//! What the layer knows about each thread.
//!
//! It is kept under a `pthread` key, since reaching a library's thread-local variable may call
//! `free`, and both signal handlers and the layer's own `free` need it.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::OnceLock;

/// Whose code a thread is running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Side {
    #[default]
    Program,
    /// The program's, called by the driver.
    Callback,
    /// The driver's, or the layer's.
    Driver,
}

#[derive(Default)]
pub struct Thread {
    id: Cell<u32>,
    side: Cell<Side>,
    /// What Sluice is to call the launch that this thread is enqueueing.
    pub launch: Cell<u64>,
}

impl Thread {
    /// The calling thread's, which lasts until that thread has ended.
    pub fn current() -> &'static Self {
        static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();
        unsafe extern "C" fn ended(thread: *mut c_void) {
            // SAFETY: it is the box made below, and the key no longer holds it.
            drop(unsafe { Box::<Thread>::from_raw(thread.cast()) });
        }
        let key = *KEY.get_or_init(|| {
            let mut key = 0;
            // SAFETY: it fills `key`.
            unsafe { libc::pthread_key_create(&mut key, Some(ended)) };
            key
        });
        // SAFETY: the key holds null or a box that only this thread's end frees.
        unsafe {
            libc::pthread_getspecific(key).cast::<Self>().as_ref().unwrap_or_else(|| {
                let thread = Box::leak(Box::<Self>::default());
                thread.id.set(libc::gettid() as u32);
                libc::pthread_setspecific(key, (&raw const *thread).cast());
                thread
            })
        }
    }

    /// The system's id for it.
    pub fn id(&self) -> u32 {
        self.id.get()
    }

    pub fn belong_to_driver(&self) {
        self.side.set(Side::Driver);
    }

    /// Runs `body` as code of `side`.
    pub fn visit<R>(&self, side: Side, body: impl FnOnce() -> R) -> R {
        let before = self.side.replace(side);
        let result = body();
        self.side.set(before);
        result
    }

    /// Says that it is now the one thread of a child process.
    pub(super) fn forked(&self) {
        self.id.set(std::process::id());
    }
}
