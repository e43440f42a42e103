//! Prints what kernels passed to `printf`. They append records to a buffer of 64-bit words, whose
//! first word counts the words that they asked for, even beyond its end. [`sluice_abi::print`] has
//! the details.

use sluice_abi::print::PRINT_WORDS;
use sluice_os::file::write_to_c_stdout;

use super::{KernelLaunch, Reporter};
use crate::Allocation;
use crate::print_records::format_records;

/// The size of the buffer that a launch prints into.
pub const PRINT_BUFFER_BYTES: usize = PRINT_WORDS as usize * 8;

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

    /// Writes the launch's output to the application's standard output, and tells the application
    /// through `reporter` if some was lost. The kernel must have finished.
    pub(super) fn flush_printed(&self, reporter: &dyn Reporter) {
        let Some(Printed(buffer)) = &self.printed else { return };
        let kernel = &self.module.program().kernels[self.kernel];
        let start = buffer.address() as *const u64;
        // SAFETY: `print_into` set the count, and the words that it covers are in the buffer.
        let (wanted, words) = unsafe {
            let length = start.read().min(u64::from(PRINT_WORDS) - 1);
            (start.read(), std::slice::from_raw_parts(start.add(1), length as usize))
        };
        format_records(&kernel.formats, words, write_to_c_stdout);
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
