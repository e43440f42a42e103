//! Entry points of features that no device has. Each returns an error, whatever it is given.

use std::ffi::c_void;

use opencl_sys::CL_INVALID_OPERATION;

/// The type of an entry point that can be made to return a fixed error.
pub trait Refusable<const CODE: i32> {
    const REFUSING: Self;
}

/// An entry point that returns `CODE`.
pub const fn refuse<const CODE: i32, F: Refusable<CODE>>() -> Option<F> {
    Some(F::REFUSING)
}

/// An entry point that returns the usual error for an optional feature that is absent.
pub const fn absent<F: Refusable<CL_INVALID_OPERATION>>() -> Option<F> {
    refuse::<CL_INVALID_OPERATION, F>()
}

/// Implements [`Refusable`] for every number of parameters up to that given.
macro_rules! refusable {
    () => {};
    ($first:ident $($rest:ident)*) => {
        refusable!(exactly: $first $($rest)*);
        refusable!($($rest)*);
    };
    (exactly: $($type:ident)*) => {
        impl<const CODE: i32, $($type),*> Refusable<CODE>
            for unsafe extern "C" fn($($type),*) -> i32
        {
            const REFUSING: Self = {
                extern "C" fn status<const CODE: i32, $($type),*>($(_: $type),*) -> i32 {
                    CODE
                }
                status::<CODE, $($type),*>
            };
        }

        impl<const CODE: i32, $($type),*> Refusable<CODE>
            for unsafe extern "C" fn($($type,)* *mut i32) -> *mut c_void
        {
            const REFUSING: Self = {
                unsafe extern "C" fn creation<const CODE: i32, $($type),*>(
                    $(_: $type,)*
                    errcode_ret: *mut i32,
                ) -> *mut c_void {
                    // SAFETY: the application passed null, or room for a code.
                    if let Some(place) = unsafe { errcode_ret.as_mut() } {
                        *place = CODE;
                    }
                    std::ptr::null_mut()
                }
                creation::<CODE, $($type),*>
            };
        }
    };
}

refusable!(A B C D E F G H I J K);
