//! Simulated atomics that honour `SeqCst`, which the model checker `loom` treats as little more
//! than `AcqRel`.
//!
//! If a word was last written with `SeqCst`, a `SeqCst` load gets that value, and not an older one.
//! With a weaker order on either side it may get any that `loom` allows.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{self, Relaxed, SeqCst};

pub type AtomicBool = Atomic<bool>;
pub type AtomicU64 = Atomic<u64>;
pub type AtomicUsize = Atomic<usize>;

/// A type that is stored in one of `loom`'s 64-bit atomics.
pub trait Word: Copy + Default {
    fn widen(self) -> u64;
    fn narrow(word: u64) -> Self;
}

macro_rules! words {
    ($($type:ty: $narrow:expr),*) => {$(
        impl Word for $type {
            fn widen(self) -> u64 {
                self as u64
            }

            fn narrow(word: u64) -> Self {
                $narrow(word)
            }
        }
    )*};
}

words!(bool: |word| word != 0, u64: |word| word, usize: |word| word as usize);

#[derive(Debug, Default)]
pub struct Atomic<T> {
    word: loom::sync::atomic::AtomicU64,
    /// Whether the last write was `SeqCst`.
    was_written_in_order: std::sync::atomic::AtomicBool,
    value: PhantomData<T>,
}

macro_rules! updates {
    ($($name:ident),*) => {$(
        pub fn $name(&self, value: T, order: Ordering) -> T {
            let before = self.word.$name(value.widen(), order);
            self.note_write(order);
            T::narrow(before)
        }
    )*};
}

impl<T: Word> Atomic<T> {
    pub fn new(value: T) -> Self {
        Self { word: value.widen().into(), was_written_in_order: false.into(), value: PhantomData }
    }

    pub fn load(&self, order: Ordering) -> T {
        /// A value that no word holds. An exchange that expects it fails, and so changes nothing
        /// and reads the newest value.
        const UNUSED: u64 = u64::MAX - 1;
        T::narrow(if order == SeqCst && self.was_written_in_order.load(Relaxed) {
            self.word.compare_exchange(UNUSED, UNUSED, order, order).unwrap_err()
        } else {
            self.word.load(order)
        })
    }

    pub fn store(&self, value: T, order: Ordering) {
        if order == SeqCst {
            // `loom` could order a plain store before a read-modify-write that ran earlier. A swap
            // is always ordered after it.
            self.word.swap(value.widen(), order);
        } else {
            self.word.store(value.widen(), order);
        }
        self.note_write(order);
    }

    updates!(swap, fetch_add, fetch_sub, fetch_max, fetch_min);

    pub fn fetch_update(
        &self,
        set: Ordering,
        fetch: Ordering,
        mut update: impl FnMut(T) -> Option<T>,
    ) -> Result<T, T> {
        let mut held = self.load(fetch);
        while let Some(new) = update(held) {
            match self.word.compare_exchange(held.widen(), new.widen(), set, fetch) {
                Ok(_) => {
                    self.note_write(set);
                    return Ok(held);
                }
                Err(word) => held = T::narrow(word),
            }
        }
        Err(held)
    }

    fn note_write(&self, order: Ordering) {
        self.was_written_in_order.store(order == SeqCst, Relaxed);
    }
}

impl<T: Word> From<T> for Atomic<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}
