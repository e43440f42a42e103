//! A work-stealing deque, on a ring buffer that grows. Its owner pushes and pops at the back, and
//! other threads steal half of it at a time from the front.
//!
//! Invariant: each pointer that is pushed is taken exactly once.
//!
//! A push takes no lock, as in the Chase-Lev deque: it fills a free place, then moves the back.
//! Unlike there, popping and stealing both take a mutex. That lets either take any number at once
//! for the price of one, which is what makes batches of small tasks cheap.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use sluice_os::sync::{AtomicPtr, AtomicUsize, Mutex, lock};

/// It is tiny under the model checker `loom` (`models`), so that a short test makes the ring grow.
const FIRST_CAPACITY: usize = if cfg!(models) { 2 } else { 64 };

/// Pointers, oldest first. Positions only count up, and wrap around the ring.
pub struct Deque<T> {
    front: AtomicUsize,
    back: AtomicUsize,
    ring: Mutex<Ring<T>>,
}

/// Its length is a power of two.
struct Ring<T>(Arc<[AtomicPtr<T>]>);

/// The back of a deque. There must be only one at a time.
pub struct Owner<'a, T> {
    deque: &'a Deque<T>,
    ring: Ring<T>,
}

impl<T> Ring<T> {
    fn new(capacity: usize) -> Self {
        Self((0..capacity).map(|_| AtomicPtr::default()).collect())
    }

    #[inline]
    fn place(&self, position: usize) -> &AtomicPtr<T> {
        &self.0[position & (self.0.len() - 1)]
    }

    #[inline]
    fn get(&self, position: usize) -> NonNull<T> {
        NonNull::new(self.place(position).load(Relaxed)).expect("a place in use is filled")
    }
}

impl<T> Default for Deque<T> {
    fn default() -> Self {
        Self { front: 0.into(), back: 0.into(), ring: Ring::new(FIRST_CAPACITY).into() }
    }
}

impl<T> Deque<T> {
    /// How many pointers it holds. This may be out of date, but the owner sees 0 only if the deque
    /// is empty.
    #[inline]
    pub fn len(&self) -> usize {
        let front = self.front.load(Relaxed);
        self.back.load(Relaxed).saturating_sub(front)
    }

    /// Becomes the owner. The last owner must have been dropped, or pointers may be lost or
    /// repeated.
    pub fn own(&self) -> Owner<'_, T> {
        Owner { deque: self, ring: Ring(lock(&self.ring).0.clone()) }
    }

    /// Gives `take` the older half, oldest first, but at most `limit`. It takes none rather than
    /// wait for the lock.
    pub fn steal(&self, limit: usize, take: impl FnMut(NonNull<T>)) {
        let Some(ring) = sluice_os::unless_held(self.ring.try_lock()) else { return };
        let front = self.front.load(Relaxed);
        let end = front + (self.back.load(Acquire) - front).div_ceil(2).min(limit);
        (front..end).map(|position| ring.get(position)).for_each(take);
        self.front.store(end, Release);
    }
}

impl<T> Owner<'_, T> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.deque.len() == 0
    }

    #[inline]
    pub fn push(&mut self, pointer: NonNull<T>) {
        let back = self.deque.back.load(Relaxed);
        if back - self.deque.front.load(Acquire) == self.ring.0.len() {
            self.grow();
        }
        self.ring.place(back).store(pointer.as_ptr(), Relaxed);
        self.deque.back.store(back + 1, Release);
    }

    /// Takes and returns the newest pointer, and takes those next to it for as long as `also`
    /// accepts them. `also` is called with the newest, the next candidate, and the length that the
    /// deque had.
    #[inline]
    pub fn pop(
        &mut self,
        mut also: impl FnMut(NonNull<T>, NonNull<T>, usize) -> bool,
    ) -> Option<NonNull<T>> {
        if self.is_empty() {
            return None;
        }
        let _guard = lock(&self.deque.ring);
        let mut positions = self.deque.front.load(Relaxed)..self.deque.back.load(Relaxed);
        let length = positions.len();
        let newest = self.ring.get(positions.next_back()?);
        while !positions.is_empty() && also(newest, self.ring.get(positions.end - 1), length) {
            positions.end -= 1;
        }
        self.deque.back.store(positions.end, Relaxed);
        Some(newest)
    }

    #[cold]
    fn grow(&mut self) {
        let larger = Ring::new(2 * self.ring.0.len());
        // What is stolen meanwhile is copied needlessly, but never read again.
        for position in self.deque.front.load(Relaxed)..self.deque.back.load(Relaxed) {
            larger.place(position).store(self.ring.get(position).as_ptr(), Relaxed);
        }
        *lock(&self.deque.ring) = Ring(larger.0.clone());
        self.ring = larger;
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;
    use std::sync::atomic::AtomicBool;
    use std::thread;

    use super::*;

    fn numbered(number: usize) -> NonNull<u8> {
        NonNull::without_provenance(NonZeroUsize::new(number).unwrap())
    }

    #[test]
    fn the_owner_takes_the_newest_and_a_thief_the_older_half() {
        let deque = Deque::default();
        let mut owner = deque.own();
        (1..=200).for_each(|number| owner.push(numbered(number)));
        let mut stolen = Vec::new();
        deque.steal(1000, |pointer| stolen.push(pointer.addr().get()));
        assert_eq!(stolen, Vec::from_iter(1..=100));
        assert_eq!(owner.pop(|_, other, _| other.addr().get() > 190), Some(numbered(200)));
        assert_eq!(owner.pop(|_, _, _| false), Some(numbered(190)));
        assert_eq!(deque.len(), 89);
    }

    #[test]
    fn each_is_taken_once_while_thieves_are_at_work() {
        const COUNT: usize = 200_000;
        let (deque, is_over) = (Deque::default(), AtomicBool::new(false));
        let steal = || {
            let mut taken = Vec::new();
            while !is_over.load(Relaxed) {
                deque.steal(50, |pointer| taken.push(pointer.addr().get()));
            }
            taken
        };
        let mut taken = thread::scope(|scope| {
            let thieves = [scope.spawn(steal), scope.spawn(steal)];
            let (mut owner, mut taken) = (deque.own(), Vec::new());
            for number in 1..=COUNT {
                owner.push(numbered(number));
                while (number % 1000 == 0 || number % 7 == 0) && !owner.is_empty() {
                    let newest = owner.pop(|_, other, _| {
                        let other = other.addr().get();
                        taken.extend((other % 5 != 0).then_some(other));
                        other % 5 != 0
                    });
                    taken.extend(newest.map(|pointer| pointer.addr().get()));
                    if number % 1000 != 0 {
                        break;
                    }
                }
            }
            is_over.store(true, Relaxed);
            taken.extend(thieves.into_iter().flat_map(|thief| thief.join().unwrap()));
            taken
        });
        taken.sort_unstable();
        assert!(taken.into_iter().eq(1..=COUNT));
    }
}
