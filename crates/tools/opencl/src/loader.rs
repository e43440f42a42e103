//! Calls into the ICD loader, the library that passes OpenCL's calls on to a driver.
//!
//! This crate is not linked to the loader, so that the `sluice` command starts on a machine that
//! has none. It uses lazy binding: each call site looks its function up by name the first time that
//! it runs, and keeps the address.

use std::ffi::{CStr, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use libloading::Library;
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::{CL_INVALID_OPERATION, CL_SUCCESS, cl_int};

/// Gives the address of the OpenCL function with a name, or null.
type Lookup = Box<dyn Fn(&CStr) -> *mut c_void + Send + Sync>;

static LOOKUP: OnceLock<Lookup> = OnceLock::new();

/// A call that failed.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("error {code} from `{function}`")]
pub struct Error {
    /// OpenCL's error code. A function that the loader lacks gives `CL_INVALID_OPERATION`.
    pub code: cl_int,
    /// The function's name.
    pub function: &'static str,
}

/// The outcome of a call.
pub type Result<T> = std::result::Result<T, Error>;

/// Opens the system's loader for good. This or [`find_functions_with`] comes before any call, and
/// whichever is first has effect.
pub fn open_loader() -> std::result::Result<(), libloading::Error> {
    // SAFETY: this is the standard loader, whose initialisers ask nothing of the process.
    let loader = unsafe { Library::new("libOpenCL.so.1") }?;
    let lookup = move |name: &CStr| {
        // SAFETY: any symbol's address may be read as a pointer.
        let symbol = unsafe { loader.get::<*mut c_void>(name) };
        symbol.map_or(std::ptr::null_mut(), |address| *address)
    };
    // SAFETY: the functions are the loader's, and `lookup` keeps it open.
    unsafe { find_functions_with(lookup) };
    Ok(())
}

/// Takes OpenCL's functions from `lookup`, as a program that is linked to the loader may prefer.
///
/// # Safety
/// `lookup` must give null, or the address of the OpenCL function of that name. The function must
/// stay loaded for as long as `lookup` lives.
pub unsafe fn find_functions_with(lookup: impl Fn(&CStr) -> *mut c_void + Send + Sync + 'static) {
    LOOKUP.get_or_init(|| Box::new(lookup));
}

/// One call site's function. It takes no lock, so a forked child can use it.
pub struct LazyFunction {
    name: &'static str,
    /// Null until the first call.
    address: AtomicPtr<c_void>,
}

impl LazyFunction {
    pub const fn new(name: &'static str) -> Self {
        Self { name, address: AtomicPtr::new(std::ptr::null_mut()) }
    }

    /// The function. `_field` is never called: it only supplies the function's type.
    ///
    /// # Safety
    /// `_field` must select the dispatch table's field that has this function's name.
    #[inline]
    pub unsafe fn get<F>(&self, _field: fn(&cl_icd_dispatch) -> Option<F>) -> Result<F> {
        let mut address = self.address.load(Ordering::Acquire);
        if address.is_null() {
            address = self.bind()?;
        }
        // SAFETY: the address is this function's, and the caller says that `F` is its pointer type.
        Ok(unsafe { std::mem::transmute_copy(&address) })
    }

    #[cold]
    fn bind(&self) -> Result<*mut c_void> {
        // The name gets its final zero on the stack, since some tests leave no memory to allocate.
        let mut name = [0; 64];
        name[..self.name.len()].copy_from_slice(self.name.as_bytes());
        let name = CStr::from_bytes_until_nul(&name).expect("OpenCL's names are shorter");
        let address = LOOKUP.get().expect("the loader is open")(name);
        if address.is_null() {
            return Err(Error { code: CL_INVALID_OPERATION, function: self.name });
        }
        self.address.store(address, Ordering::Release);
        Ok(address)
    }
}

#[inline]
pub fn check(code: cl_int, function: &'static str) -> Result<()> {
    if code == CL_SUCCESS { Ok(()) } else { Err(Error { code, function }) }
}

/// The OpenCL function with this name, as a `Result`.
macro_rules! function {
    ($name:ident) => {{
        use $crate::loader::LazyFunction;
        static FUNCTION: LazyFunction = LazyFunction::new(stringify!($name));
        FUNCTION.get(|table| table.$name)
    }};
}

/// Calls a function that returns an error code.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        function!($name)
            .and_then(|function| $crate::loader::check(function($($argument),*), stringify!($name)))
    };
}

/// Calls a function that returns a pointer, adding the last argument, which takes the error code.
macro_rules! create {
    ($name:ident($($argument:expr),* $(,)?)) => {
        function!($name).and_then(|function| {
            // No error code is positive, so a driver that stores none does not pass for succeeding.
            let mut code = 1;
            let made = function($($argument,)* &mut code);
            $crate::loader::check(code, stringify!($name)).map(|()| made)
        })
    };
}
