//! Finds the processors that the process had before OpenMP bound its threads.
//!
//! Linux keeps an affinity for each thread, and none for the process. Under `OMP_PROC_BIND` and its
//! kin, OpenMP narrows the first thread to one *place*, such as a core, and new threads inherit
//! that. The OpenMP runtime still knows all its places, which it took from the affinity that the
//! process started with. So they honour `taskset`, a cpuset and an MPI launcher's binding.

use std::collections::BTreeSet;
use std::ffi::{CString, c_int};
use std::sync::OnceLock;
use std::{env, fs, mem};

use super::Processors;

/// The variables that make a runtime bind threads, each with the values that do not.
const BINDING_VARIABLES: [(&str, &[&str]); 4] = [
    ("OMP_PROC_BIND", &["false"]),
    ("OMP_PLACES", &[]),
    ("GOMP_CPU_AFFINITY", &[]),
    ("KMP_AFFINITY", &["none", "disabled"]),
];

/// How the file names of GCC's, LLVM's and Intel's runtimes begin. Python's wheels add a suffix.
const RUNTIMES: [&str; 3] = ["libgomp", "libomp", "libiomp"];

/// The whole process's processors, if OpenMP has been asked to bind threads.
pub fn processors() -> Option<&'static Processors> {
    static FOUND: OnceLock<Option<Processors>> = OnceLock::new();
    let find = || {
        if !binds_threads() {
            return None;
        }
        // A runtime that is linked statically cannot be asked, but its threads show its places.
        let mut all = super::of_every_thread();
        all.extend(loaded_runtimes().iter().filter_map(places_of).flatten());
        // `GOMP_CPU_AFFINITY` may name processors that the machine or the container lacks. Binding
        // a thread to the set and reading its affinity back leaves those out.
        super::on_new_thread(all, || super::of(0))
    };
    // The search is done outside the cell's initialiser, so that a `fork` during it cannot leave
    // the child waiting for the cell for ever.
    if FOUND.get().is_none() {
        let _ = FOUND.set(find());
    }
    FOUND.get()?.as_ref()
}

fn binds_threads() -> bool {
    BINDING_VARIABLES.iter().any(|(name, harmless)| {
        let value = env::var(name).unwrap_or_default().trim().to_ascii_lowercase();
        !value.is_empty() && !value.split(',').any(|word| harmless.contains(&word))
    })
}

/// The paths of the OpenMP runtimes in this process. One that a plug-in has brought is not among
/// the process's global symbols.
fn loaded_runtimes() -> BTreeSet<CString> {
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let runtime_in = |line: &[u8]| {
        let path = &line[line.iter().position(|&byte| byte == b'/')?..];
        let name = path.rsplit(|&byte| byte == b'/').next()?;
        let is_runtime = RUNTIMES.iter().any(|start| name.starts_with(start.as_bytes()));
        if is_runtime { CString::new(path).ok() } else { None }
    };
    maps.split(|&byte| byte == b'\n').filter_map(runtime_in).collect()
}

/// The processors in all the places of the runtime at `path`.
fn places_of(path: &CString) -> Option<Processors> {
    type CountPlaces = unsafe extern "C" fn() -> c_int;
    type CountProcessors = unsafe extern "C" fn(c_int) -> c_int;
    type ListProcessors = unsafe extern "C" fn(c_int, *mut c_int);
    // SAFETY: the library is loaded already, and this handle, which is never closed, keeps it so.
    // OpenMP 4.5 gives the three functions these types, and each list has the room asked for.
    unsafe {
        let runtime = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if runtime.is_null() {
            return None;
        }
        let count_places: Option<CountPlaces> =
            mem::transmute(libc::dlsym(runtime, c"omp_get_num_places".as_ptr()));
        let count: Option<CountProcessors> =
            mem::transmute(libc::dlsym(runtime, c"omp_get_place_num_procs".as_ptr()));
        let list: Option<ListProcessors> =
            mem::transmute(libc::dlsym(runtime, c"omp_get_place_proc_ids".as_ptr()));

        let mut processors = Processors::new();
        for place in 0..count_places?() {
            let mut numbers = vec![0; usize::try_from(count?(place)).ok()?];
            list?(place, numbers.as_mut_ptr());
            processors.extend(numbers.into_iter().flat_map(usize::try_from));
        }
        Some(processors)
    }
}
