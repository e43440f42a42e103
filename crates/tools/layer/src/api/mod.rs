//! The layer's OpenCL entry points. Each passes the program's call on to the driver, and describes
//! it to the *observer*, which is the process's checker or tracer.
//!
//! They trust the program's pointers as far as the driver would: one that is null is not followed.
//!
//! The *layer* is the library that `sluice check` and `sluice trace` put between a program and its
//! OpenCL driver. A `Call` is its record of one OpenCL call in progress, and `driver::next()` is
//! the driver's dispatch table. `output::request()` says which of the two commands started the
//! process.

/// Defines entry points, and `install`, which puts them in a table.
///
/// Each is written `fn clName(arguments) -> result = |call, pass_on(changed)| body;`. In the body,
/// `call` is the [`Call`], and `pass_on` is a closure that makes the call on the driver. It takes
/// the arguments named in its brackets, so that the body can change them, and passes the rest as
/// they came.
macro_rules! entries {
    ($(
        fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)?
            = |$call:pat_param, $pass_on:ident($($changed:ident),*)| $body:expr;
    )*) => {
        $(
            #[expect(non_snake_case)]
            unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? {
                $crate::observer::Call::run($crate::slot!($name), stringify!($name), |$call| {
                    // SAFETY: the arguments are the program's own, and `table` installs this only
                    // where there is a function to go on to.
                    let $pass_on = |$($changed),*| unsafe {
                        $crate::driver::next().$name.unwrap_unchecked()($($argument),*)
                    };
                    $body
                })
            }
        )*

        pub(super) fn install(table: &mut opencl_sys::cl_icd::cl_icd_dispatch) {
            $(table.$name = table.$name.and(Some($name));)*
        }
    };
}

mod deferred;
mod enqueue;
mod events;
mod objects;
mod plain;

use std::ffi::c_void;

use opencl_sys::cl_icd::cl_icd_dispatch;
use sluice_os::clock;
use sluice_record::Mode;

use crate::checker::Checker;
use crate::driver::Table;
use crate::handles::Handle;
use crate::observer::{Call, Observer};
use crate::output;
use crate::thread::Thread;
use crate::tracer::Tracer;

/// Any OpenCL object, or untyped memory.
type Pointer = *mut c_void;

/// The layer's dispatch table. It has a function only where `next`, the driver's table, has one.
pub fn table(mut next: Table) -> Table {
    plain::install(&mut next);
    // SAFETY: each field is the address of a function of the right type, or null.
    let mut table = unsafe { std::mem::transmute::<Table, cl_icd_dispatch>(next) };
    for install in [enqueue::install, events::install, objects::install] {
        install(&mut table);
    }
    // SAFETY: each field is a word.
    unsafe { std::mem::transmute::<cl_icd_dispatch, Table>(table) }
}

/// This process's observer.
pub fn observer() -> &'static dyn Observer {
    match output::request() {
        Some((Mode::Check, _)) => Checker::get(),
        _ => Tracer::get(),
    }
}

impl Call {
    /// Runs the `body` of the entry point that has this index in the dispatch table and this name,
    /// and then tells the observer that the call has ended.
    fn run<R>(slot: usize, function: &'static str, body: impl FnOnce(&Self) -> R) -> R {
        // While the thread is inside OpenCL, the checker does not trap its memory accesses.
        // `caller` says whose code made the call, such as the program's own or a callback's.
        Thread::call_driver(|thread, caller| {
            let (waits, command) = Default::default();
            let (observer, start) = (observer(), clock::monotonic());
            let call = Self { observer, thread, caller, slot, function, start, waits, command };
            let result = body(&call);
            observer.call_ended(&call);
            result
        })
    }
}

/// The program's array, or an empty one for a null pointer.
///
/// # Safety
/// Unless `start` is null, it must point to `count` values for as long as the result is used.
/// OpenCL requires that of the arrays that a call is given, until the call returns.
unsafe fn list<'a, T>(start: *const T, count: impl TryInto<usize>) -> &'a [T] {
    match count.try_into() {
        // SAFETY: the caller vouches for it.
        Ok(count) if !start.is_null() => unsafe { std::slice::from_raw_parts(start, count) },
        _ => &[],
    }
}

/// The program's array of OpenCL objects.
///
/// # Safety
/// As for [`list`].
unsafe fn handles<'a>(start: *const Pointer, count: u32) -> &'a [Handle] {
    // SAFETY: the caller vouches for it, and a handle has the layout of a pointer.
    unsafe { list(start.cast(), count) }
}
