//! Inserts the layer between the program and the driver, through the OpenCL ICD loader.
//!
//! A loader that supports `cl_loader_layers` calls [`clInitLayer`]. Older ones, such as CUDA's, do
//! not. So the `sluice` command also lists this library as a driver, after the real one. When a
//! loader asks it for its platforms it reports none, but patches the layer's functions into the
//! real driver's dispatch table. If that loader then turns out to support layers, the table is put
//! back.
//!
//! A private copy of the loader, such as PyOpenCL's, gets the patch even if it has layers. Other
//! libraries in its process use its queues through the system's loader, which nothing has started,
//! and which so calls the driver's table with no layer.
//!
//! The *layer* is this library, with which `sluice check` and `sluice trace` observe a program's
//! OpenCL calls. `output::request()` is `None` unless one of them started the process. A `Table` is
//! a dispatch table as an array of addresses, and a *slot* is an index in it.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock};

use opencl_sys as cl;
use opencl_sys::cl_layer::{CL_LAYER_API_VERSION, CL_LAYER_API_VERSION_100};
use sluice_os::{lock, mappings};

use crate::background;
use crate::driver::{self, SLOTS, Table};
use crate::{api, output, slot};
use sluice_os::modules::{self, Module};

/// How the layer has been inserted, if at all.
enum State {
    Detached,
    /// The driver's table at this address has been patched. These were its entries.
    Patched(usize, Box<Table>),
    /// The driver's table has been patched for good, so no loader is to insert the layer again.
    PatchedForGood,
    /// A loader has called `clInitLayer`.
    Layer,
}

static STATE: Mutex<State> = Mutex::new(State::Detached);

/// # Safety
/// The pointers must be null or valid, as `cl_loader_layers` describes.
#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(name: u32, room: usize, to: *mut u32, size: *mut usize) -> i32 {
    if name != CL_LAYER_API_VERSION || !to.is_null() && room < size_of::<u32>() {
        return cl::CL_INVALID_VALUE;
    }
    // SAFETY: the caller vouches for them.
    let (to, size) = unsafe { (to.as_mut(), size.as_mut()) };
    if let Some(to) = to {
        *to = CL_LAYER_API_VERSION_100;
    }
    if let Some(size) = size {
        *size = size_of::<u32>();
    }
    cl::CL_SUCCESS
}

/// # Safety
/// `target` must have `count` entries, and the others must be valid for writing.
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    count: u32,
    target: *const usize,
    own_count: *mut u32,
    own: *mut *const Table,
) -> i32 {
    static OWN: OnceLock<Table> = OnceLock::new();
    if output::request().is_none() {
        return cl::CL_INVALID_VALUE;
    }
    // SAFETY: the caller vouches for it.
    let next = unsafe { read_table(target, count as usize) };
    // SAFETY: the module is the loader that is making this call, or a layer that it holds.
    let loader = unsafe { Module::at(next[slot!(clFinish)] as u64) };
    let is_private = loader.as_ref().is_some_and(|it| !it.file_name().starts_with(b"libOpenCL.so"));
    if is_patched_for_good(is_private) {
        // SAFETY: the caller vouches for them. The loader gets its own functions back.
        unsafe { (*own_count, *own) = (count, target.cast()) };
        return cl::CL_SUCCESS;
    }
    // A process may have two loaders. The table that is made for the first serves both.
    let table = OWN.get_or_init(|| {
        if let State::Patched(address, original) =
            std::mem::replace(&mut *lock(&STATE), State::Layer)
        {
            // SAFETY: it was written to before.
            unsafe { overwrite(address, &original) };
        }
        // The program may close the loader and later open another, but `next` still points into
        // this one, so it is kept loaded.
        if let Some(loader) = loader {
            loader.keep_loaded();
        }
        interpose(next)
    });
    // SAFETY: the caller vouches for them.
    unsafe { (*own_count, *own) = (count.min(SLOTS as u32), table) };
    cl::CL_SUCCESS
}

/// Whether a patch of the driver's table serves every loader. One is made if it `is_wanted`.
fn is_patched_for_good(is_wanted: bool) -> bool {
    // A driver of `cl_khr_icd` 2.0 has this tag in its table. A loader that knows the tag
    // dispatches through a table of its own, which has no patch.
    const CL_ICD2_TAG_KHR: usize = usize::from_be_bytes(*b"OPENCL31");
    let mut state = lock(&STATE);
    if is_wanted {
        patch(&mut state);
        if matches!(&*state, State::Patched(_, original) if original[slot!(clGetPlatformIDs)] != CL_ICD2_TAG_KHR)
        {
            *state = State::PatchedForGood;
        }
    }
    matches!(*state, State::PatchedForGood)
}

/// What newer loaders call instead.
///
/// # Safety
/// As for [`clInitLayer`].
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayerWithProperties(
    count: u32,
    target: *const usize,
    own_count: *mut u32,
    own: *mut *const Table,
    _properties: *const u64,
) -> i32 {
    // SAFETY: the caller vouches for them.
    unsafe { clInitLayer(count, target, own_count, own) }
}

/// A newer loader calls this when it is about to unload the driver.
#[unsafe(no_mangle)]
extern "C" fn clDeinitLayer() -> i32 {
    // The layer's periodic background task must not outlive the driver, which it may call.
    background::stop_repeating();
    cl::CL_SUCCESS
}

/// How a loader asks a driver for its platforms. Since the library is preloaded, the program's own
/// calls come here too, and are passed on.
///
/// # Safety
/// `name` must be null or a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
    // SAFETY: the caller vouches for it.
    let asked = if name.is_null() { c"" } else { unsafe { CStr::from_ptr(name) } };
    if asked == LIST_PLATFORMS {
        return patch_driver as *mut c_void;
    }
    // Only a loader that is starting asks for these, and passing the question back to that loader
    // would deadlock on its own lock.
    if asked.to_bytes().starts_with(b"clIcd") || asked == c"clGetPlatformInfo" {
        return null_mut();
    }
    let next = modules::next_function(FIND_FUNCTION).or_else(|| driver_function(FIND_FUNCTION));
    // SAFETY: it has this function's own name, and so its type.
    next.map_or(null_mut(), |next| unsafe { std::mem::transmute::<usize, Finder>(next)(name) })
}

const FIND_FUNCTION: &CStr = c"clGetExtensionFunctionAddress";
const LIST_PLATFORMS: &CStr = c"clIcdGetPlatformIDsKHR";
type Finder = unsafe extern "C" fn(*const c_char) -> *mut c_void;
type Lister = unsafe extern "C" fn(u32, *mut *const *const usize, *mut u32) -> i32;

/// A function that the real driver exports.
fn driver_function(name: &CStr) -> Option<usize> {
    modules::function_of(&std::env::var_os(sluice_record::DRIVER_VARIABLE)?, name)
}

/// The layer's `clIcdGetPlatformIDsKHR`. It patches the real driver's table, and lists no platform.
///
/// # Safety
/// `count` must be null or valid for writing.
unsafe extern "C" fn patch_driver(_: u32, _: *mut c_void, count: *mut u32) -> i32 {
    patch(&mut lock(&STATE));
    // SAFETY: the caller vouches for it.
    if let Some(count) = unsafe { count.as_mut() } {
        *count = 0;
    }
    cl::CL_PLATFORM_NOT_FOUND_KHR
}

/// Puts the layer's functions in the real driver's table, unless the layer is in already.
fn patch(state: &mut State) {
    if matches!(*state, State::Detached)
        && output::request().is_some()
        && let Some(table) = driver_table()
    {
        // SAFETY: `driver_table` gives only a whole table.
        let original = unsafe { read_table(table, SLOTS) };
        // SAFETY: likewise, and the program has no object yet through which it could be calling.
        unsafe { overwrite(table.addr(), &interpose(original)) };
        *state = State::Patched(table.addr(), Box::new(original));
    }
}

/// The real driver's table, if it is of OpenCL 3.0 or later. An older one is shorter.
fn driver_table() -> Option<*const usize> {
    let mut platform = std::ptr::null();
    // SAFETY: `cl_khr_icd` gives both functions their types, and puts the table's address in the
    // first word of a platform. Every table has `clGetPlatformInfo`.
    let (table, getter) = unsafe {
        let find = std::mem::transmute::<usize, Finder>(driver_function(FIND_FUNCTION)?);
        let list: Option<Lister> = std::mem::transmute(find(LIST_PLATFORMS.as_ptr()));
        list?(1, &mut platform, null_mut());
        let table = *platform.as_ref()?;
        (table, table.add(slot!(clGetPlatformInfo)).cast::<driver::Getter>().read())
    };
    // SAFETY: the driver has just given both the platform and the function.
    let version = unsafe { driver::ask_text(getter, platform.addr(), cl::CL_PLATFORM_VERSION) }?;
    (version.as_str() >= "OpenCL 3").then_some(table)
}

/// Returns the layer's table, whose functions go on to those of `next`.
fn interpose(next: Table) -> Table {
    driver::set_next(next);
    // Making the observer (the checker or the tracer) starts its file of records, which tells
    // `sluice` that this process was seen.
    api::observer();
    api::table(next)
}

/// # Safety
/// `from` must have `count` entries.
unsafe fn read_table(from: *const usize, count: usize) -> Table {
    // SAFETY: the caller vouches for it.
    std::array::from_fn(|slot| if slot < count.min(SLOTS) { unsafe { *from.add(slot) } } else { 0 })
}

/// # Safety
/// `address` must be that of a table of [`SLOTS`] entries that nothing is using.
unsafe fn overwrite(address: usize, with: &Table) {
    // SAFETY: the caller vouches for the table, which is data, and is written only if it may be.
    unsafe {
        if mappings::make_writable(address..address + SLOTS * size_of::<usize>()) {
            (address as *mut usize).copy_from(with.as_ptr(), SLOTS);
        }
    }
}
