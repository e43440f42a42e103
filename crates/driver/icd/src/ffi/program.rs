//! C arguments that programs are made from (sources, binaries and headers), and their conversion
//! through [`FromC`] into checked values.
//!
//! `Raw` is the tuple of consecutive C arguments that a value is made from. `array` views a C array
//! as a slice, which is empty for null, and `code` turns a result into an OpenCL status.
//! `heap::require_room` fails unless there is memory for a few copies of that many bytes.

use std::ffi::{CStr, OsString, c_char, c_void};
use std::sync::Arc;

use sluice_core::{Binary, Device, Error, Program, Result, require};
use sluice_os::file::os_string;

use super::{FromC, List, array, code};
use crate::heap;

/// A program's strings, joined.
pub struct Source(pub Vec<u8>);

impl FromC for Source {
    type Raw = (u32, *mut *const c_char, *const usize);

    unsafe fn from_c((count, strings, lengths): Self::Raw) -> Result<Self> {
        // SAFETY: the application passed `count` strings, and as many lengths or none.
        let (strings, lengths) =
            unsafe { (array(strings, count as usize), array(lengths, count as usize)) };
        // There is at least one string, and none is null.
        require(!strings.is_empty(), Error::InvalidValue)?;
        let mut source = Vec::new();
        for (index, &string) in strings.iter().enumerate() {
            require(!string.is_null(), Error::InvalidValue)?;
            let text = match lengths.get(index) {
                // SAFETY: a string with no length is a C string.
                None | Some(0) => unsafe { CStr::from_ptr(string) }.to_bytes(),
                // SAFETY: the application says that it is this long.
                Some(&length) => unsafe { array(string.cast(), length) },
            };
            source.try_reserve(text.len()).map_err(|_| Error::OutOfHostMemory)?;
            source.extend_from_slice(text);
        }
        // A length often counts the terminator.
        source.retain(|&byte| byte != 0);
        Ok(Self(source))
    }
}

/// Devices, and a binary for each. Converting them also fills in `binary_status`.
pub struct Binaries(pub List<Arc<Device>>, pub Vec<Result<Arc<Binary>>>);

impl FromC for Binaries {
    type Raw = (u32, *const *mut c_void, *const usize, *mut *const u8, *mut i32);

    unsafe fn from_c((count, devices, lengths, binaries, statuses): Self::Raw) -> Result<Self> {
        // SAFETY: these are the application's devices.
        let devices = unsafe { List::from_c((count, devices)) }?;
        // Both arrays are given.
        require(!lengths.is_null() && !binaries.is_null(), Error::InvalidValue)?;
        // SAFETY: each array has an item for each device, and each binary has its length.
        let decode = |index| unsafe {
            let bytes = array(*binaries.add(index), *lengths.add(index));
            let binary = heap::require_room(bytes.len()).and_then(|()| Program::decode(bytes));
            if !statuses.is_null() {
                statuses.add(index).write(code(binary.clone()));
            }
            binary
        };
        Ok(Self(devices, (0..count as usize).map(decode).collect()))
    }
}

/// Programs that serve as headers, each with the name that `#include` knows it by.
pub struct Headers(pub Vec<(OsString, Arc<Program>)>);

impl FromC for Headers {
    type Raw = (u32, *const *mut c_void, *mut *const c_char);

    unsafe fn from_c((count, programs, names): Self::Raw) -> Result<Self> {
        // The names are given exactly if there are headers, and none is null.
        require((count == 0) == names.is_null(), Error::InvalidValue)?;
        // SAFETY: the application passed `count` programs and names.
        let (programs, names) = unsafe {
            (List::<Arc<Program>>::from_c((count, programs))?, array(names, count as usize))
        };
        require(names.iter().all(|name| !name.is_null()), Error::InvalidValue)?;
        // SAFETY: each name is a C string.
        let names = names.iter().map(|&name| unsafe { CStr::from_ptr(name) }.to_bytes().to_vec());
        Ok(Self(names.map(os_string).zip(programs.iter().cloned()).collect()))
    }
}
