//! Simulated memory that is not atomic, for the model checker `loom`: cells whose data races it
//! finds, thread-local values and per-process values. A *run* is one interleaving of a test.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::ptr;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use loom::sync::atomic::AtomicUsize;
use loom::thread::{AccessError, LocalKey};
#[doc(hidden)]
pub use loom::thread_local as loom_thread_local;

/// A cell for which each call of `get` counts as a write, so `loom` checks that it happens after
/// the previous call.
#[derive(Default)]
pub(crate) struct UnsafeCell<T>(loom::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub fn new(value: T) -> Self {
        Self(loom::cell::UnsafeCell::new(value))
    }

    pub fn get(&self) -> *mut T {
        self.0.with_mut(|value| value)
    }
}

/// A count that stands for the application's data. The test fails if two uses of it race.
#[derive(Clone, Default)]
pub struct Probe(Arc<Count>);

#[derive(Default)]
struct Count(loom::cell::Cell<u32>);

// SAFETY: a run has one real thread.
unsafe impl Sync for Count {}

impl Probe {
    pub fn get(&self) -> u32 {
        self.0.0.get()
    }

    pub fn add(&self) {
        self.0.0.set(self.get() + 1);
    }
}

#[doc(hidden)]
#[macro_export]
macro_rules! simulated_thread_local {
    ($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr $(;)?) => {
        $(#[$doc])*
        static $name: $crate::sync::Local<$type> = {
            $crate::sync::loom_thread_local!(static KEY: $type = $value);
            $crate::sync::Local(&KEY)
        };
    };
}

/// A thread-local key, with the methods that those of `std` have and `loom`'s lack.
pub struct Local<T: 'static>(pub &'static LocalKey<T>);

impl<T> Local<T> {
    pub fn with<R>(&self, body: impl FnOnce(&T) -> R) -> R {
        self.0.with(body)
    }

    pub fn try_with<R>(&self, body: impl FnOnce(&T) -> R) -> Result<R, AccessError> {
        self.0.try_with(body)
    }
}

impl<T: Copy + Default> Local<Cell<T>> {
    pub fn get(&self) -> T {
        self.with(Cell::get)
    }

    pub fn set(&self, value: T) {
        self.replace(value);
    }

    pub fn replace(&self, value: T) -> T {
        self.with(|cell| cell.replace(value))
    }

    pub fn take(&self) -> T {
        self.with(Cell::take)
    }
}

thread_local! {
    /// The run's per-process values. All its simulated threads share one real thread, and so this.
    static VALUES: RefCell<Vec<Box<dyn Any>>> = RefCell::default();
    /// An atomic through which `loom` sees that the making of each value happens before its use.
    static PUBLISHED: RefCell<Option<Rc<AtomicUsize>>> = RefCell::default();
}

/// A value of which each run has its own. Values are found by their type, so no two of these may
/// have the same one.
pub struct PerProcess<T: 'static>(PhantomData<&'static T>);

impl<T> PerProcess<T> {
    pub const fn empty() -> Self {
        Self(PhantomData)
    }

    pub fn get_or_default(&self) -> &'static T
    where
        T: Default,
    {
        self.get(T::default)
    }

    pub fn get(&self, make: impl FnOnce() -> T) -> &'static T {
        let published = PUBLISHED.with_borrow(Clone::clone).expect("a run has begun");
        let find = || {
            published.fetch_add(0, Acquire);
            VALUES.with_borrow(|all| all.iter().find_map(|it| it.downcast_ref().map(ptr::from_ref)))
        };
        let value = find().or_else(|| {
            let made = Box::new(make());
            published.fetch_add(1, Release);
            VALUES.with_borrow_mut(|all| all.push(made));
            find()
        });
        // SAFETY: `VALUES` keeps it until all the run's threads have ended.
        unsafe { &*value.expect("it has been made") }
    }
}

pub(super) fn drop_values() {
    drop(VALUES.take());
}

pub(super) fn reset() {
    PUBLISHED.set(Some(Rc::default()));
}
