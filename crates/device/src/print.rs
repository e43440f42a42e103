//! Prints what kernels passed to `printf`. [`sluice_abi::print`] describes the buffer.

use std::ffi::{CString, c_char, c_int};
use std::slice::Iter;

use sluice_abi::print::{Conversion, PRINT_WORDS, Piece, pieces};

use crate::{Allocation, KernelLaunch, Reporter};

/// The size of the buffer that a launch prints into.
pub const PRINT_BUFFER_BYTES: usize = PRINT_WORDS as usize * 8;
/// A wider field is cut to this, so that a bad `*` argument cannot use up memory.
const MAX_STAR: i32 = 1 << 16;

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

impl KernelLaunch {
    /// Whether it needs [`print_into`](Self::print_into) before it runs.
    pub fn prints(&self) -> bool {
        !self.module.program().kernels[self.kernel].formats.is_empty()
    }

    /// Gives it a buffer, whose contents are printed when its job is finished.
    ///
    /// # Safety
    /// The buffer must have [`PRINT_BUFFER_BYTES`], be aligned to 8, and have one address for the
    /// host and the device. Nothing else may use it.
    pub unsafe fn print_into(&mut self, buffer: Box<dyn Allocation>) {
        self.launch.print_buffer = buffer.address();
        // SAFETY: the caller vouches for the buffer.
        unsafe { (buffer.address() as *mut u64).write(0) };
        self.printed = Some(Printed(buffer));
    }

    /// Writes its output to the application's standard output. Its work must be over.
    pub(crate) fn flush_printed(&self, reporter: &dyn Reporter) {
        let Some(Printed(buffer)) = &self.printed else { return };
        let kernel = &self.module.program().kernels[self.kernel];
        let start = buffer.address() as *const u64;
        // SAFETY: `print_into` set the count, and the words that it covers are in the buffer.
        let (wanted, words) = unsafe {
            let length = start.read().min(u64::from(PRINT_WORDS) - 1);
            (start.read(), std::slice::from_raw_parts(start.add(1), length as usize))
        };
        let mut text = Vec::new();
        let mut records = words.iter();
        while write_record(&mut text, &kernel.formats, &mut records).is_some() {}
        // SAFETY: `text` has this length. Sharing C's stream keeps the application's text in order.
        unsafe {
            libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
            libc::fflush(stdout);
        }
        if wanted > words.len() as u64 {
            let (name, mebibytes) = (&kernel.name, PRINT_BUFFER_BYTES >> 20);
            reporter.report(&format!(
                "kernel `{name}` filled its `printf` buffer of {mebibytes} MiB, so some output is lost"
            ));
        }
    }
}

/// The buffer of a launch that prints.
pub struct Printed(Box<dyn Allocation>);

/// Returns `None` after the last record.
fn write_record(text: &mut Vec<u8>, formats: &[Vec<u8>], words: &mut Iter<u64>) -> Option<()> {
    let format = formats.get(words.next()?.checked_sub(1)? as usize)?;
    for piece in pieces(format) {
        match piece {
            Piece::Text(piece) => text.extend(piece),
            Piece::Conversion(conversion) => write_conversion(text, &conversion, words)?,
        }
    }
    Some(())
}

fn write_conversion(
    text: &mut Vec<u8>,
    conversion: &Conversion,
    words: &mut Iter<u64>,
) -> Option<()> {
    let format = c_format(conversion, words)?;
    let unused_bits = 64 - conversion.bits;
    for lane in 0..conversion.lanes {
        if lane > 0 {
            text.push(b',');
        }
        macro_rules! write_as_c {
            ($value:expr) => {{
                let value = $value;
                // SAFETY: the format has one conversion, which takes a value of this type.
                append(text, |to, room| unsafe { libc::snprintf(to, room, format.as_ptr(), value) })
            }};
        }
        match conversion.specifier {
            b's' => {
                let string = read_string(words)?;
                write_as_c!(string.as_ptr())
            }
            b'c' => write_as_c!(*words.next()? as c_int),
            b'p' => write_as_c!(*words.next()? as *const u8),
            b'd' | b'i' => write_as_c!((words.next()? << unused_bits).cast_signed() >> unused_bits),
            b'o' | b'u' | b'x' | b'X' => write_as_c!(words.next()? << unused_bits >> unused_bits),
            _ => write_as_c!(f64::from_bits(*words.next()?)),
        }
    }
    Some(())
}

/// The conversion for one element in C, with no `*`, and with integers as `long long`.
fn c_format(conversion: &Conversion, words: &mut Iter<u64>) -> Option<CString> {
    let mut format = vec![b'%'];
    for &byte in conversion.layout {
        if byte != b'*' {
            format.push(byte);
            continue;
        }
        let number = (*words.next()? as i32).clamp(-MAX_STAR, MAX_STAR);
        // A negative precision counts as none, and a width of zero would read as a flag.
        match (format.ends_with(b"."), number) {
            (true, ..0) => drop(format.pop()),
            (false, 0) => {}
            _ => format.extend(number.to_string().bytes()),
        }
    }
    if b"diouxX".contains(&conversion.specifier) {
        format.extend(b"ll");
    }
    format.push(conversion.specifier);
    CString::new(format).ok()
}

fn read_string(words: &mut Iter<u64>) -> Option<CString> {
    let bytes = words.flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
    CString::new(bytes.collect::<Vec<u8>>()).ok()
}

/// Appends the output of a call of `snprintf`.
fn append(text: &mut Vec<u8>, snprintf: impl Fn(*mut c_char, usize) -> c_int) {
    let length = usize::try_from(snprintf(std::ptr::null_mut(), 0)).unwrap_or(0);
    let start = text.len();
    text.resize(start + length + 1, 0);
    snprintf(text[start..].as_mut_ptr().cast(), length + 1);
    text.pop();
}
