//! Lends a borrowed closure to threads that outlive it.
//!
//! Each helper watches a seat of its own, which one lender at a time drives through these states:
//!
//! ```text
//!         lender: offers             helper: takes
//! EMPTY -----------------> OFFERED -----------------> TAKEN
//!   ^                         |                         |
//!   +---- lender: retracts ---+                         |
//!   +---------------- helper: has returned or unwound --+
//! ```
//!
//! A seat holds the closure without its lifetime. That is sound because:
//!
//! 1. only the holder of `lent` writes a seat's closure, and only while the seat is `EMPTY`;
//! 2. taking and retracting are exchanges on one atomic, so exactly one of them ends an offer;
//! 3. a helper reads and calls the closure only between taking it and emptying the seat, so one that
//!    saw an earlier offer and comes late gets the present closure or none;
//! 4. [`Handoff::lend`] neither returns nor unwinds before every seat is `EMPTY` again. The guard
//!    that sees to this never leaves the function, so it cannot be leaked.
//!
//! Offering and emptying are releases, and whoever sees them acquires. So a helper sees what the
//! lender wrote before the offer, and the lender sees all that the helper wrote. `ci/loom.sh`
//! model-checks this file, which must therefore use nothing else of its crate.

use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
#[cfg(not(loom))]
use core::{cell::Cell, hint::spin_loop, sync::atomic};

use atomic::{AtomicBool, AtomicU8};
#[cfg(loom)]
use loom::{cell::Cell, hint::spin_loop, sync::atomic};

type Work<'a> = dyn Fn(usize) + Sync + 'a;

const EMPTY: u8 = 0;
const OFFERED: u8 = 1;
const TAKEN: u8 = 2;

/// Two cache lines, since processors fetch them in pairs.
#[derive(Debug, Default)]
#[repr(align(128))]
struct Seat {
    state: AtomicU8,
    work: Cell<Option<NonNull<Work<'static>>>>,
}

// SAFETY: `state` orders every access to `work`, and the closure behind it is `Sync`.
unsafe impl Sync for Seat {}
// SAFETY: a seat that can be moved is not borrowed by `lend`, so its pointer is never read.
unsafe impl Send for Seat {}

impl Seat {
    /// Takes back an offer that nobody took, and tells whether there was one.
    fn retract(&self) -> bool {
        self.end_offer(EMPTY)
    }

    #[inline]
    fn end_offer(&self, next: u8) -> bool {
        // The load keeps a spinning thread from taking the cache line exclusively.
        self.state.load(Relaxed) == OFFERED
            && self.state.compare_exchange(OFFERED, next, Acquire, Relaxed).is_ok()
    }

    fn is_empty(&self) -> bool {
        self.state.load(Acquire) == EMPTY
    }
}

/// Calls its closure when dropped, so on unwinding too.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// `SEATS` places at which helpers can be lent a closure.
#[derive(Debug)]
pub struct Handoff<const SEATS: usize> {
    seats: [Seat; SEATS],
    lent: AtomicBool,
}

impl<const SEATS: usize> Default for Handoff<SEATS> {
    fn default() -> Self {
        Self { seats: core::array::from_fn(|_| Seat::default()), lent: AtomicBool::new(false) }
    }
}

impl<const SEATS: usize> Handoff<SEATS> {
    /// Has `work` called once with each seat's number below `seats`: by the helper at that seat if
    /// it comes before `meanwhile` has returned, or else here. It waits only for helpers that have
    /// begun, and calls `pause` while it does.
    ///
    /// If another call is under way, it does nothing and returns false.
    #[must_use]
    pub fn lend(
        &self,
        seats: usize,
        work: &Work<'_>,
        meanwhile: impl FnOnce(),
        mut pause: impl FnMut(),
    ) -> bool {
        let seats = &self.seats[..seats];
        if self.lent.swap(true, Acquire) {
            return false;
        }
        // It finds work left to do only if one of the closures unwinds.
        let _recall = Finally(|| {
            for seat in seats {
                while !seat.is_empty() && !seat.retract() {
                    spin_loop();
                }
            }
            self.lent.store(false, Release);
        });

        // SAFETY: only the lifetime changes, and by 3 and 4 above no use outlasts this call.
        let erased = unsafe { core::mem::transmute::<&Work<'_>, NonNull<Work<'static>>>(work) };
        // Plain stores, unlike exchanges, let the cache misses of all seats overlap.
        for seat in seats {
            // No race: this call holds `lent`, and the last holder left every seat `EMPTY`.
            seat.work.set(Some(erased));
            seat.state.store(OFFERED, Release);
        }
        meanwhile();
        for (number, seat) in seats.iter().enumerate() {
            if seat.retract() {
                work(number);
            }
        }
        for seat in seats {
            while !seat.is_empty() {
                pause();
            }
        }
        true
    }

    /// Does the work on offer at seat `number`, and tells whether there was any.
    #[inline]
    pub fn help(&self, number: usize) -> bool {
        let seat = &self.seats[number];
        if !seat.end_offer(TAKEN) {
            return false;
        }
        let _empty = Finally(|| seat.state.store(EMPTY, Release));
        // SAFETY: this call took the offer, so until `_empty` is dropped nobody writes the seat, and
        // the lender keeps the closure borrowed.
        if let Some(work) = unsafe { seat.work.get().map(|work| work.as_ref()) } {
            work(number);
        }
        true
    }
}
