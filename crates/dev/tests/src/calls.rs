//! Macros with which tests call OpenCL's C API directly: to pass wrong arguments, or where the safe
//! wrapper, `sluice-opencl`, has no method.
//!
//! These macros hide `unsafe`. A test that passes a bad pointer crashes its own process and fails,
//! which is all the protection that a test needs.

/// Makes a call, and gives what it returns.
#[macro_export]
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        #[allow(unused_unsafe, clippy::macro_metavars_in_unsafe)]
        // SAFETY: see the module's documentation.
        let result = unsafe { $crate::sys::$function($($argument),*) };
        result
    }};
}

/// Makes a call that must return `CL_SUCCESS`.
#[macro_export]
macro_rules! check {
    ($function:ident($($argument:expr),* $(,)?)) => {
        assert_eq!($crate::call!($function($($argument),*)), 0, stringify!($function))
    };
}

/// Makes a call, adding the last argument, which takes an error code. Gives a `Result`.
#[macro_export]
macro_rules! try_create {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut error = 1;
        let made = $crate::call!($function($($argument,)* &raw mut error));
        if error == 0 { Ok(made) } else { Err(error) }
    }};
}

/// Like [`try_create!`], for a call that must succeed.
#[macro_export]
macro_rules! create {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::try_create!($function($($argument),*)).expect(stringify!($function))
    };
}

/// Makes a query, adding the last three arguments. Gives one value of a type, or with `[type]` a
/// `Vec` of them, or with `str` a `String`.
#[macro_export]
macro_rules! info {
    (str, $function:ident($($argument:expr),*)) => {{
        let bytes = $crate::info!([u8], $function($($argument),*));
        String::from_utf8_lossy(bytes.strip_suffix(&[0]).expect("a final zero")).into_owned()
    }};
    ([$type:ty], $($call:tt)*) => {
        $crate::query::list::<$type>($crate::info!(@asking $($call)*)).unwrap()
    };
    (@asking $function:ident($($argument:expr),*)) => {
        |size, value, needed| {
            $crate::check!($function($($argument,)* size, value, needed));
            Ok(())
        }
    };
    ($type:ty, $($call:tt)*) => {
        $crate::query::value::<$type>($crate::info!(@asking $($call)*)).unwrap()
    };
}

/// Enqueues a command, adding the last three arguments from a slice of `&Event`. Gives its event.
#[macro_export]
macro_rules! enqueue {
    ($function:ident($($argument:expr),* $(,)?), $after:expr) => {{
        let mut event = std::ptr::null_mut();
        $crate::with_wait_list($after, |count, list| {
            $crate::check!($function($($argument,)* count, list, &raw mut event));
        });
        <$crate::Event as $crate::sys::FromRaw>::from_raw(event)
    }};
}
