//! What is particular to x86-64: its vector extensions, its floating-point mode, and fast copies.

use std::arch::asm;
use std::arch::x86_64::{__m256i, _mm256_zeroupper};

use sluice_abi::compile::Simd;

/// The highest architecture level that this processor has.
pub fn simd() -> Simd {
    macro_rules! has {
        ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
    }
    if !has!("avx2", "fma", "bmi1", "bmi2", "f16c", "lzcnt", "movbe") {
        Simd::Sse
    } else if has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl") {
        Simd::Avx512
    } else {
        Simd::Avx2
    }
}

/// A thread's rounding mode, denormal handling, and exception masks and flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatMode(u32);

impl FloatMode {
    /// What kernels expect: round to nearest, keep denormals, never trap.
    pub const DEFAULT: Self = Self(0x1f80);

    /// This thread's mode.
    pub fn current() -> Self {
        let mut bits = 0;
        // SAFETY: this writes the four bytes of `bits` and nothing else.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack, preserves_flags)) };
        Self(bits)
    }

    /// Makes it this thread's mode.
    pub fn set(self) {
        if self != Self::current() {
            // SAFETY: the bits are the default, or the ones that the application had in force.
            unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const self.0, options(nostack, readonly)) };
        }
    }
}

/// Like [`std::ptr::copy_nonoverlapping`], but avoids a slow case of the C library's `memcpy`.
///
/// The C library uses `rep movsb`, which on AMD's processors takes fifteen times as long if the
/// target lies just after the source within a page. A read from a buffer into a large block from
/// `malloc` does exactly that.
///
/// # Safety
/// As for `copy_nonoverlapping`.
#[inline]
pub unsafe fn copy(source: *const u8, target: *mut u8, bytes: usize) {
    let is_just_after = (1..64).contains(&(target.addr().wrapping_sub(source.addr()) % 4096));
    // SAFETY: the caller vouches for the ranges, and AVX is there if it is used.
    unsafe {
        if bytes >= 1024 && is_just_after && is_x86_feature_detected!("avx") {
            copy_vectors(source, target, bytes);
        } else {
            source.copy_to_nonoverlapping(target, bytes);
        }
    }
}

/// # Safety
/// As for [`copy`].
#[target_feature(enable = "avx")]
unsafe fn copy_vectors(source: *const u8, target: *mut u8, bytes: usize) {
    type Step = [__m256i; 4];
    let head = (target.addr().wrapping_neg() % align_of::<Step>()).min(bytes);
    let tail = head + (bytes - head) / size_of::<Step>() * size_of::<Step>();
    // SAFETY: the three parts tile the caller's range, and the middle one is aligned in the target.
    unsafe {
        source.copy_to_nonoverlapping(target, head);
        for at in (head..tail).step_by(size_of::<Step>()) {
            target.add(at).cast::<Step>().write(source.add(at).cast::<Step>().read_unaligned());
            // Otherwise the compiler would turn the loop back into a call.
            asm!("", options(nostack, preserves_flags));
        }
        source.add(tail).copy_to_nonoverlapping(target.add(tail), bytes - tail);
    }
}

/// Like [`std::ptr::copy_nonoverlapping`], but with non-temporal (*streaming*) stores. These bypass
/// the cache, which saves reading the target first. The thread must call [`end_streaming`] before
/// anything reads the target.
///
/// # Safety
/// As for `copy_nonoverlapping`.
pub unsafe fn stream(source: *const u8, target: *mut u8, bytes: usize) {
    // SAFETY: the caller vouches for the ranges, and the processor has what the first call needs.
    unsafe {
        match is_x86_feature_detected!("avx") {
            true => stream_with_avx(source, target, bytes),
            false => source.copy_to_nonoverlapping(target, bytes),
        }
    }
}

/// # Safety
/// As for [`stream`].
#[target_feature(enable = "avx")]
unsafe fn stream_with_avx(source: *const u8, target: *mut u8, bytes: usize) {
    const LINE: usize = 64;
    let head = (target.addr().wrapping_neg() % LINE).min(bytes);
    let tail = head + (bytes - head) / LINE * LINE;
    // SAFETY: the three parts tile the caller's range, and the middle one is whole aligned lines.
    unsafe {
        source.copy_to_nonoverlapping(target, head);
        asm!(
            "jmp 3f",
            "2:",
            // The processor's own prefetcher stops at the end of each page.
            "prefetcht0 [{source} + {at} + 2048]",
            "vmovdqu {a}, [{source} + {at}]",
            "vmovdqu {b}, [{source} + {at} + 32]",
            "vmovntdq [{target} + {at}], {a}",
            "vmovntdq [{target} + {at} + 32], {b}",
            "add {at}, 64",
            "3:",
            "cmp {at}, {tail}",
            "jb 2b",
            source = in(reg) source, target = in(reg) target,
            at = inout(reg) head => _, tail = in(reg) tail,
            a = out(ymm_reg) _, b = out(ymm_reg) _,
            options(nostack),
        );
        // Code without AVX runs slowly while the registers' upper halves are in use.
        _mm256_zeroupper();
        source.add(tail).copy_to_nonoverlapping(target.add(tail), bytes - tail);
    }
}

/// Orders this thread's streamed stores before its later ones.
pub fn end_streaming() {
    // SAFETY: a fence has no operands.
    unsafe { asm!("sfence", options(nostack, preserves_flags)) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_to_just_after_its_source_is_exact() {
        for (start, gap, bytes) in [(0, 16, 1024), (5, 1, 1500), (31, 63, 4001), (7, 64, 2000)] {
            let mut memory: Vec<u8> = (0..12_000u32).map(|at| (at % 251) as u8).collect();
            let (mut expected, target) = (memory.clone(), start + 4096 + gap);
            expected.copy_within(start..start + bytes, target);
            let first = memory.as_mut_ptr();
            // SAFETY: both ranges are within `memory`, and apart.
            unsafe { copy(first.add(start), first.add(target), bytes) };
            assert!(memory == expected, "{start} {gap} {bytes}");
        }
    }
}
