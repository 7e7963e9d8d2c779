//! Neither the number of threads nor a pool's behaviour changes a bit.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use isolane::{Activation, Backend, Context, NchwMut, Tensor, TensorBuf, ThreadPool, WorkerPool};

use crate::case::{Case, assert_same_bits};

/// Large enough to be split, with each way of splitting among them.
fn layers() -> [Case; 7] {
    [
        Case::dense([2, 9, 11, 21], [3, 3], 41).same(),
        Case::dense([1, 3, 3, 230], [2, 2], 281).same(),
        Case { groups: 5, ..Case::dense([1, 5, 7, 110], [3, 3], 115).same() },
        Case { stride: [2, 2], ..Case::dense([1, 61, 45, 3], [5, 5], 19).same() },
        Case::depthwise([2, 23, 19, 99], [3, 3]).same(),
        Case::depthwise([1, 1, 301, 203], [1, 9]).same(),
        Case { outputs: 3 * 331, ..Case::depthwise([1, 4, 17, 331], [3, 3]).same() },
    ]
}

pub(crate) struct Spawner(pub(crate) usize);

impl ThreadPool for Spawner {
    fn threads(&self) -> usize {
        self.0
    }

    fn run(&self, workers: usize, work: &(dyn Fn(usize) + Sync)) {
        assert!(workers > 1 && workers <= self.0);
        thread::scope(|scope| {
            (0..workers).for_each(|index| drop(scope.spawn(move || work(index))))
        });
    }
}

/// Calls these indices at once, whatever it is asked for.
struct Hostile(&'static [usize]);

impl ThreadPool for Hostile {
    fn threads(&self) -> usize {
        usize::MAX
    }

    fn run(&self, _: usize, work: &(dyn Fn(usize) + Sync)) {
        thread::scope(|scope| {
            self.0.iter().for_each(|&index| drop(scope.spawn(move || work(index))))
        });
    }
}

fn check_pools(case: Case, pools: &[&dyn ThreadPool]) {
    let data = case.data();
    let (conv, expected) = (case.plan(&data, Backend::fastest()), case.reference(&data));
    for &pool in pools {
        let mut output = TensorBuf::zeros(expected.shape()).unwrap();
        let input = Tensor::nhwc(&data.input, case.input).unwrap();
        conv.run_into(input, output.view_mut(), &mut Context::new().threads(pool)).unwrap();
        assert_same_bits(output.data(), expected.data(), &(case, pool.threads()));
    }
}

#[test]
fn every_split_gives_the_same_bits() {
    for case in layers() {
        let case = Case { residual: true, activation: Activation::Relu, gaps: [0, 2, 1], ..case };
        let data = case.data();
        let expected = case.reference(&data);
        for (backend, threads) in
            Backend::available().flat_map(|backend| [(backend, 2), (backend, 7)])
        {
            Case { threads, ..case }.check_on(backend, &data, &expected);
        }
    }
}

#[test]
fn those_layers_really_are_split() {
    struct Counter(std::sync::Mutex<usize>);
    impl ThreadPool for Counter {
        fn threads(&self) -> usize {
            7
        }
        fn run(&self, workers: usize, _: &(dyn Fn(usize) + Sync)) {
            *self.0.lock().unwrap() = workers;
        }
    }
    for case in layers() {
        let counter = Counter(0.into());
        check_pools(case, &[&counter]);
        assert!(counter.0.into_inner().unwrap() >= 3, "{case:?}");
    }
}

#[test]
fn real_and_hostile_pools_give_the_same_bits() {
    let hostile = [Hostile(&[]), Hostile(&[0, 0, 1, 1]), Hostile(&[usize::MAX, 300, 1])];
    for case in [layers()[0], layers()[4]] {
        check_pools(
            case,
            &[&Spawner(0), &Spawner(2), &Spawner(7), &hostile[0], &hostile[1], &hostile[2]],
        );
    }
}

/// Gives these thread counts in turn, and runs its work by a function of the test's choice.
struct Fickle<F> {
    counts: &'static [usize],
    asked: AtomicUsize,
    overhead: Duration,
    run: F,
}

fn fickle<F: Fn(usize, &(dyn Fn(usize) + Sync))>(counts: &'static [usize], run: F) -> Fickle<F> {
    Fickle { counts, asked: AtomicUsize::new(0), overhead: Duration::ZERO, run }
}

impl<F: Fn(usize, &(dyn Fn(usize) + Sync)) + Sync> ThreadPool for Fickle<F> {
    fn threads(&self) -> usize {
        self.counts[self.asked.fetch_add(1, Relaxed) % self.counts.len()]
    }

    fn run(&self, workers: usize, work: &(dyn Fn(usize) + Sync)) {
        (self.run)(workers, work);
    }

    fn overhead(&self) -> Duration {
        self.overhead
    }
}

#[test]
fn a_pool_may_claim_any_thread_count_and_overhead() {
    let racing = |workers, work: &(dyn Fn(usize) + Sync)| {
        Spawner(3).run(3, &|_| (0..=workers).rev().for_each(work));
    };
    let pool = fickle(&[usize::MAX, 3, 61, 0, 17], racing);
    let slow = Fickle { overhead: Duration::MAX, ..fickle(&[7], |_, _| unreachable!()) };
    for case in [layers()[0], layers()[2], layers()[4]] {
        check_pools(case, &[&pool, &pool, &pool, &pool, &pool, &slow]);
    }
}

/// An NCHW output is written an image at a time, and the pool grows after the first.
#[test]
fn a_pool_that_outgrows_the_workspace_does_not_stop_a_run_halfway() {
    let case = layers()[0];
    let data = case.data();
    let (conv, expected) = (case.plan(&data, Backend::fastest()), case.reference(&data));
    let [batch, height, width, channels] = expected.shape();
    let (shape, len) = ([batch, channels, height, width], expected.data().len());
    let (mut planes, mut expected_planes) = (vec![0.0; len], vec![0.0; len]);
    expected.view().copy_to_nchw(NchwMut::new(&mut expected_planes, shape).unwrap()).unwrap();

    let pool = fickle(&[2, 200], |workers, work| (0..workers).for_each(work));
    let mut workspace = vec![0; conv.workspace_size(2)];
    let context = &mut Context::new().threads(&pool).workspace(&mut workspace);
    let input = Tensor::nhwc(&data.input, case.input).unwrap();
    conv.run_into(input, NchwMut::new(&mut planes, shape).unwrap(), context).unwrap();
    assert_same_bits(&planes, &expected_planes, &case);
}

#[test]
fn a_panic_of_the_pool_reaches_the_caller_and_spares_the_context() {
    let case = layers()[0];
    let data = case.data();
    let (conv, expected) = (case.plan(&data, Backend::fastest()), case.reference(&data));
    let input = Tensor::nhwc(&data.input, case.input).unwrap();
    // It panics before any work when it has 2 workers, and after some when it has 3.
    let pool = fickle(&[2, 3, 4], |workers, work| {
        (2..workers).for_each(work);
        if workers < 4 {
            resume_unwind(Box::new(()));
        }
    });
    let mut context = Context::new().threads(&pool);
    let mut run = || {
        let mut output = TensorBuf::zeros(expected.shape()).unwrap();
        conv.run_into(input, &mut output, &mut context).unwrap();
        output
    };
    (0..2).for_each(|_| assert!(catch_unwind(AssertUnwindSafe(&mut run)).is_err()));
    assert_same_bits(run().data(), expected.data(), &case);
}

#[test]
fn our_pool_gives_the_same_bits() {
    let pools = [2, 5].map(|threads| WorkerPool::new(threads).unwrap());
    layers().into_iter().for_each(|case| check_pools(case, &[&pools[0], &pools[1]]));
}

#[cfg(feature = "rayon")]
#[test]
fn rayon_pools_give_the_same_bits() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    check_pools(layers()[0], &[&pool, &isolane::CurrentRayonPool]);
}

#[test]
fn many_callers_can_share_a_plan() {
    let case = Case::dense([1, 7, 7, 9], [3, 3], 20).same();
    let data = case.data();
    let (conv, expected) = (case.plan(&data, Backend::fastest()), case.reference(&data));
    let run = || conv.run(Tensor::nhwc(&data.input, case.input).unwrap()).unwrap();
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_same_bits(run().data(), expected.data(), &case));
        }
    });
}
