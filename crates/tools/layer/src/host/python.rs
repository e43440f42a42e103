//! The Python lines that a thread is running, if the program is CPython 3.10 or later.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr::null_mut;
use std::sync::LazyLock;

use sluice_record::check::ScriptLine;

type Object = *mut c_void;

macro_rules! interpreter {
    ($(fn $name:ident($($type:ty),*) $(-> $result:ty)?;)*) => {
        /// Functions of Python's stable ABI.
        #[expect(non_snake_case)]
        struct Interpreter {
            $($name: unsafe extern "C" fn($($type),*) $(-> $result)?,)*
        }

        /// The first OpenCL call fills it, so no signal handler does.
        static INTERPRETER: LazyLock<Option<Interpreter>> = LazyLock::new(|| Some(Interpreter {
            // SAFETY: the function of that name has that type, and is null if there is none.
            $($name: unsafe {
                let name = concat!(stringify!($name), "\0").as_ptr().cast();
                let found = libc::dlsym(libc::RTLD_DEFAULT, name);
                std::mem::transmute::<Object, Option<unsafe extern "C" fn($($type),*) $(-> $result)?>>(found)?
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
    // SAFETY: the interpreter's lock is held for all but the first two calls, which need none. The
    // collector is off, so that no finaliser runs, and any exception is set aside.
    unsafe {
        let thread =
            ((python.Py_IsInitialized)() != 0).then(|| (python.PyGILState_GetThisThreadState)());
        let thread = thread.filter(|thread| !thread.is_null())?;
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
        Some(lines).filter(|lines| !lines.is_empty())
    }
}

impl Interpreter {
    /// # Safety
    /// The interpreter's lock must be held, and `frame` be a frame.
    unsafe fn line(&self, frame: Object) -> ScriptLine {
        // SAFETY: the caller vouches for it. Each new reference is dropped once, or is null.
        unsafe {
            let code = (self.PyFrame_GetCode)(frame);
            let [file, function] = [c"co_filename", c"co_name"].map(|name| {
                let text = (self.PyObject_GetAttrString)(code, name.as_ptr());
                let bytes =
                    if text.is_null() { text } else { (self.PyUnicode_EncodeFSDefault)(text) };
                let copy =
                    (!bytes.is_null()).then(|| CStr::from_ptr((self.PyBytes_AsString)(bytes)));
                let copy = OsStr::from_bytes(copy.unwrap_or_default().to_bytes()).to_owned();
                (self.Py_DecRef)(bytes);
                (self.Py_DecRef)(text);
                copy
            });
            (self.Py_DecRef)(code);
            let line = (self.PyFrame_GetLineNumber)(frame).max(0) as u32;
            ScriptLine { file, line, function: function.to_string_lossy().into_owned() }
        }
    }
}
