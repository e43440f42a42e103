//! Captures the Python call stack of the calling thread, so that a report on a PyOpenCL program can
//! name its lines.
//!
//! This library, which `sluice check` loads into the program, does not link to Python. It looks the
//! functions of CPython's C API up in the process, and finds them all only in CPython 3.10 or
//! later.

use std::ffi::{CStr, OsString, c_char, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;

use sluice_os::file::os_string;
use sluice_os::modules;
use sluice_record::check::ScriptLine;

type Object = *mut c_void;

macro_rules! interpreter {
    ($(fn $name:ident($($type:ty),*) $(-> $result:ty)?;)*) => {
        /// Functions of Python's stable ABI.
        #[expect(non_snake_case)]
        struct Interpreter {
            $($name: unsafe extern "C" fn($($type),*) $(-> $result)?,)*
        }

        /// The first OpenCL call initialises it, so that never happens in a signal handler.
        static INTERPRETER: LazyLock<Option<Interpreter>> = LazyLock::new(|| Some(Interpreter {
            $($name: {
                let name = CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()).ok()?;
                let found = modules::global_function(name)?;
                // SAFETY: the function of that name has that type.
                unsafe { std::mem::transmute::<usize, unsafe extern "C" fn($($type),*) $(-> $result)?>(found) }
            },)*
        }));
    };
}

interpreter! {
    fn Py_IsInitialized() -> i32;
    fn PyGILState_GetThisThreadState() -> Object;
    fn PyGILState_Ensure() -> i32;
    fn PyGILState_Release(i32);
    fn PyGC_Disable() -> i32;
    fn PyGC_Enable() -> i32;
    fn PyErr_Fetch(*mut Object, *mut Object, *mut Object);
    fn PyErr_Restore(Object, Object, Object);
    fn PyThreadState_GetFrame(Object) -> Object;
    fn PyFrame_GetLineNumber(Object) -> i32;
    fn PyFrame_GetCode(Object) -> Object;
    fn PyFrame_GetBack(Object) -> Object;
    fn PyObject_GetAttrString(Object, *const c_char) -> Object;
    fn PyUnicode_EncodeFSDefault(Object) -> Object;
    fn PyBytes_AsString(Object) -> *const c_char;
    fn Py_DecRef(Object);
}

/// Up to `depth` lines, the innermost first.
pub fn stack(depth: usize) -> Option<Vec<ScriptLine>> {
    let python = INTERPRETER.as_ref()?;
    // SAFETY: the global interpreter lock is held for all but the first two calls, which need none.
    // The garbage collector is off, so that no finaliser runs, and any exception is set aside.
    unsafe {
        if (python.Py_IsInitialized)() == 0 {
            return None;
        }
        let thread = (python.PyGILState_GetThisThreadState)();
        if thread.is_null() {
            return None;
        }
        let lock = (python.PyGILState_Ensure)();
        let was_collecting = (python.PyGC_Disable)() != 0;
        let [mut kind, mut value, mut trace] = [null_mut(); 3];
        (python.PyErr_Fetch)(&mut kind, &mut value, &mut trace);

        let mut lines = Vec::new();
        let mut frame = (python.PyThreadState_GetFrame)(thread);
        while !frame.is_null() {
            lines.push(python.line(frame));
            let outer =
                if lines.len() < depth { (python.PyFrame_GetBack)(frame) } else { null_mut() };
            (python.Py_DecRef)(std::mem::replace(&mut frame, outer));
        }

        (python.PyErr_Restore)(kind, value, trace);
        if was_collecting {
            (python.PyGC_Enable)();
        }
        (python.PyGILState_Release)(lock);
        if lines.is_empty() { None } else { Some(lines) }
    }
}

impl Interpreter {
    /// # Safety
    /// The global interpreter lock must be held, and `frame` be a frame.
    unsafe fn line(&self, frame: Object) -> ScriptLine {
        // SAFETY: the caller vouches for it. Each new reference is dropped once, or is null.
        unsafe {
            let code = (self.PyFrame_GetCode)(frame);
            let [file, function] = [c"co_filename", c"co_name"].map(|name| {
                let text = (self.PyObject_GetAttrString)(code, name.as_ptr());
                let mut copy = OsString::new();
                if !text.is_null() {
                    let bytes = (self.PyUnicode_EncodeFSDefault)(text);
                    if !bytes.is_null() {
                        copy = os_string(
                            CStr::from_ptr((self.PyBytes_AsString)(bytes)).to_bytes().into(),
                        );
                    }
                    (self.Py_DecRef)(bytes);
                }
                (self.Py_DecRef)(text);
                copy
            });
            (self.Py_DecRef)(code);
            let line = (self.PyFrame_GetLineNumber)(frame).max(0) as u32;
            ScriptLine { file, line, function: function.to_string_lossy().into_owned() }
        }
    }
}
