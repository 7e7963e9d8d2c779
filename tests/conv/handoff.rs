//! The worker pool's handoff on real threads. `ci/loom.sh` checks it in a model.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{scope, yield_now};

use isolane_kernels::Handoff;

/// Runs `lenders` beside two helpers at each of two seats.
fn with_helpers(lenders: impl FnOnce(&Handoff<3>)) {
    let (handoff, stop) = (&Handoff::default(), &AtomicBool::new(false));
    scope(|scope| {
        for seat in [0, 0, 1, 1] {
            scope.spawn(move || {
                while !stop.load(Relaxed) {
                    handoff.help(seat);
                    yield_now();
                }
            });
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| lenders(handoff)));
        stop.store(true, Relaxed);
        outcome.unwrap();
    });
}

#[test]
fn each_seat_is_served_once_or_the_call_is_refused() {
    let lend_often = |handoff: &Handoff<3>| {
        for _ in 0..50 {
            let calls = Mutex::new([0; 3]);
            let count = |seat: usize| calls.lock().unwrap()[seat] += 1;
            let lent = handoff.lend(3, &count, yield_now, yield_now);
            assert_eq!(calls.into_inner().unwrap(), [u8::from(lent); 3]);
        }
    };
    with_helpers(|handoff| {
        scope(|scope| {
            scope.spawn(|| lend_often(handoff));
            lend_often(handoff);
        });
    });
}

#[test]
fn an_unwinding_lender_waits_for_a_helper_that_has_begun() {
    with_helpers(|handoff| {
        let [begun, ended] = [false; 2].map(AtomicBool::new);
        let work = |_| {
            begun.store(true, Relaxed);
            (0..20).for_each(|_| yield_now());
            ended.store(true, Relaxed);
        };
        let unwind = || {
            while !begun.load(Relaxed) {
                yield_now();
            }
            resume_unwind(Box::new(()));
        };
        let lend = AssertUnwindSafe(|| handoff.lend(1, &work, unwind, yield_now));
        assert!(catch_unwind(lend).is_err() && ended.load(Relaxed));
        assert!(handoff.lend(3, &|_| (), || (), yield_now));
    });
}
