//! Calls to the C API.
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
    ([$type:ty], $function:ident($($argument:expr),*)) => {{
        let mut size = 0;
        $crate::check!($function($($argument,)* 0, std::ptr::null_mut(), &raw mut size));
        let mut values = vec![<$type>::default(); size / size_of::<$type>()];
        $crate::check!($function($($argument,)* size, values.as_mut_ptr().cast(), &raw mut size));
        values
    }};
    ($type:ty, $function:ident($($argument:expr),*)) => {{
        let (mut value, mut size) = (<$type>::default(), size_of::<$type>());
        $crate::check!($function($($argument,)* size, (&raw mut value).cast(), &raw mut size));
        assert_eq!(size, size_of::<$type>(), "the size from {}", stringify!($function));
        value
    }};
}

/// Defines a type that owns one reference to an OpenCL object.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident($raw:ty), $retain:ident, $release:ident) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name(pub $raw);

        // SAFETY: OpenCL objects may be used from any thread.
        unsafe impl Send for $name {}
        // SAFETY: as above.
        unsafe impl Sync for $name {}

        impl Clone for $name {
            fn clone(&self) -> Self {
                check!($retain(self.0));
                Self(self.0)
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                if !std::thread::panicking() {
                    check!($release(self.0));
                }
            }
        }
    };
}
