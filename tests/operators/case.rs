//! Runs an operator in every way that must not change its bits.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use isolane::{Array, ArrayMut, Backend, Context, DataType, Operator, ThreadPool, reference};

use crate::backends::tested;
use crate::controls::with_odd_controls;
use crate::data::Data;
use crate::guarded::{Edge, Guarded};

/// What the gaps between elements hold.
const MARK: u8 = 0xa5;

/// How the axes of every operand lie in memory.
#[derive(Clone, Copy, Debug)]
enum Strides {
    Dense,
    /// In order, with a gap after each row.
    Padded,
    /// The second axis innermost, as in NHWC.
    ChannelsLast,
    /// Backwards, with gaps everywhere.
    Scattered,
}

/// The strides of the inputs and of the output, the end that meets a guard page, and the threads.
const WAYS: [(Strides, Strides, Edge, usize); 5] = [
    (Strides::Dense, Strides::Dense, Edge::End, 1),
    (Strides::Padded, Strides::Padded, Edge::Start, 2),
    (Strides::ChannelsLast, Strides::ChannelsLast, Edge::End, 7),
    (Strides::Scattered, Strides::Dense, Edge::Start, 7),
    (Strides::Dense, Strides::Scattered, Edge::End, 2),
];

impl Strides {
    fn of(self, shape: &[usize]) -> Vec<usize> {
        let mut order: Vec<_> = (0..shape.len()).rev().collect();
        let (mut strides, mut next) = (vec![0; shape.len()], 1);
        match self {
            Self::ChannelsLast if shape.len() > 2 => order[..shape.len() - 1].rotate_right(1),
            Self::ChannelsLast => order.reverse(),
            Self::Scattered => (order, next) = ((0..shape.len()).collect(), 2),
            Self::Dense | Self::Padded => {}
        }
        for (position, axis) in order.into_iter().enumerate() {
            let has_gap = matches!((self, position), (Self::Scattered, _) | (Self::Padded, 0));
            (strides[axis], next) = (next, next * shape[axis] + usize::from(has_gap));
        }
        strides
    }
}

/// A copy of an array against a guard page.
struct Placed<'a> {
    data: &'a Data,
    bytes: Guarded<u8>,
    strides: Vec<usize>,
    /// Of each element, in bytes.
    offsets: Vec<usize>,
}

impl<'a> Placed<'a> {
    fn new(data: &'a Data, strides: Strides, edge: Edge) -> Self {
        let (strides, size) = (strides.of(&data.shape), data.data_type.size());
        let offsets = data.shape.iter().zip(&strides).fold(vec![0], |offsets, (&len, stride)| {
            offsets
                .iter()
                .flat_map(|offset| (0..len).map(move |index| offset + index * stride * size))
                .collect()
        });
        let mut bytes = vec![MARK; offsets.last().map_or(0, |last| last + size)];
        for (&offset, element) in offsets.iter().zip(data.bytes().chunks(size)) {
            bytes[offset..][..size].copy_from_slice(element);
        }
        Self { data, bytes: Guarded::new(&bytes, edge), strides, offsets }
    }

    fn view(&self) -> Array<'_> {
        let Data { data_type, ref shape, quantization, .. } = *self.data;
        let array = Array::from_bytes(&self.bytes, data_type, shape, Some(&self.strides)).unwrap();
        quantization.map_or(array, |(scale, zero)| array.quantized(scale, zero).unwrap())
    }

    fn view_mut(&mut self) -> ArrayMut<'_> {
        let Data { data_type, ref shape, quantization, .. } = *self.data;
        let array =
            ArrayMut::from_bytes(&mut self.bytes, data_type, shape, Some(&self.strides)).unwrap();
        match quantization {
            Some((scale, zero)) => array.quantized(scale, zero).unwrap(),
            None => array,
        }
    }

    /// What it holds now. The gaps must be as they were.
    fn into_data(mut self) -> Data {
        let (mut data, size) = (self.data.clone(), self.data.data_type.size());
        for (&offset, element) in self.offsets.iter().zip(data.bytes_mut().chunks_mut(size)) {
            element.copy_from_slice(&self.bytes[offset..][..size]);
            self.bytes[offset..][..size].fill(MARK);
        }
        assert!(self.bytes.iter().all(|&byte| byte == MARK), "a gap was written");
        data
    }
}

/// Threads that flush to zero.
struct Pool {
    threads: usize,
    most_workers: AtomicUsize,
}

impl ThreadPool for Pool {
    fn threads(&self) -> usize {
        self.threads
    }

    fn overhead(&self) -> Duration {
        Duration::ZERO
    }

    fn run(&self, workers: usize, work: &(dyn Fn(usize) + Sync)) {
        self.most_workers.fetch_max(workers, Relaxed);
        thread::scope(|scope| {
            (0..workers)
                .for_each(|index| drop(scope.spawn(move || with_odd_controls(|| work(index)))));
        });
    }
}

/// Checks that `operator` makes `expected` of an output that holds `before`: in every way, under
/// flush-to-zero, and in just the workspace that it asks for. Returns the most workers that it used.
#[track_caller]
pub(crate) fn check_on(
    backend: Backend,
    operator: Operator<'_>,
    inputs: &[&Data],
    [before, expected]: [&Data; 2],
) -> usize {
    let (wanted, mut most_workers) = (expected.bits(), 1);
    for way @ (from, to, edge, threads) in WAYS {
        let placed: Vec<_> = inputs.iter().map(|input| Placed::new(input, from, edge)).collect();
        let (views, mut output): (Vec<_>, _) =
            (placed.iter().map(Placed::view).collect(), Placed::new(before, to, edge));
        let size = operator.workspace_size(&views, output.view(), threads).unwrap();
        let (mut workspace, pool) =
            (Guarded::new(&vec![0xff; size], edge), Pool { threads, most_workers: 1.into() });
        let mut context = Context::new().threads(&pool).workspace(&mut workspace);
        with_odd_controls(|| operator.run_on(backend, &views, output.view_mut(), &mut context))
            .unwrap();
        let got = output.into_data().bits();
        if let Some(i) = (0..got.len()).find(|&i| got[i] != wanted[i]) {
            panic!(
                "element {i} is {:#x}, not {:#x}: {backend:?} {way:?} {operator:?} {views:?}",
                got[i], wanted[i]
            );
        }
        most_workers = most_workers.max(pool.most_workers.load(Relaxed));
    }
    most_workers
}

/// What the reference makes of an output that holds `before`.
#[track_caller]
pub(crate) fn expected(operator: Operator<'_>, inputs: &[&Data], before: &Data) -> Data {
    let (views, mut output): (Vec<_>, _) =
        (inputs.iter().map(|input| input.view()).collect(), before.clone());
    reference::run(&operator, &views, output.view_mut()).unwrap();
    output
}

/// The same, once every back end has given it too.
#[track_caller]
pub(crate) fn check_into(operator: Operator<'_>, inputs: &[&Data], before: &Data) -> Data {
    let expected = expected(operator, inputs, before);
    for backend in tested() {
        check_on(backend, operator, inputs, [before, &expected]);
    }
    expected
}

/// An output of the right shape, full of noise.
#[track_caller]
pub(crate) fn output_for(operator: Operator<'_>, inputs: &[&Data], data_type: DataType) -> Data {
    let views: Vec<_> = inputs.iter().map(|input| input.view()).collect();
    Data::noise(data_type, &operator.output_shape(&views).unwrap(), 99)
}

#[track_caller]
pub(crate) fn check_as(operator: Operator<'_>, inputs: &[&Data], data_type: DataType) -> Data {
    check_into(operator, inputs, &output_for(operator, inputs, data_type))
}

/// For an output of the first input's type and quantization.
#[track_caller]
pub(crate) fn check(operator: Operator<'_>, inputs: &[&Data]) -> Data {
    let mut before = output_for(operator, inputs, inputs[0].data_type);
    before.quantization = inputs[0].quantization;
    check_into(operator, inputs, &before)
}

/// Lengths that leave every tail of four vectors of any width.
pub(crate) fn tails() -> impl Iterator<Item = usize> {
    (0..=33).chain([47, 48, 49, 63, 64, 65, 79, 127, 130])
}

/// Noise in each form of floats.
pub(crate) fn kinds_of_floats(shape: &[usize], seed: u64) -> [Data; 4] {
    [
        Data::floats(shape, seed),
        Data::noise(DataType::F16, shape, seed),
        Data::noise(DataType::U8, shape, seed).quantized(0.02, 100),
        Data::noise(DataType::I8, shape, seed).quantized(0.01, -7),
    ]
}
