//! Runs a plan in any layout, on any number of mock threads.

use std::time::Duration;

use isolane::{
    Block, Context, Conv2d, Input, Nchw, NchwMut, Output, Result, Tensor, TensorBuf, TensorMut,
    ThreadPool,
};

use crate::draw::{Draw, product_within};
use crate::values::{Value, assert_same, values};

/// The elements in the largest tensor that is made.
pub(crate) const MOST_ELEMENTS: usize = 1 << 16;

/// What layers and blocks have in common.
pub(crate) trait Plan<In, Out> {
    fn output_shape(&self, input: [usize; 4]) -> Result<[usize; 4]>;

    fn workspace_size(&self, threads: usize) -> usize;

    fn execute<'a>(
        &self,
        operands: (Input<'a, In>, Option<Input<'a, Out>>, Output<'a, Out>),
        context: &mut Context<'_>,
    ) -> Result<()>;
}

macro_rules! plans {
    ($([$($generics:ident),+] $plan:ty: $in:ident to $out:ident;)+) => {$(
        impl<$($generics: Value),+> Plan<$in, $out> for $plan {
            fn output_shape(&self, input: [usize; 4]) -> Result<[usize; 4]> {
                Self::output_shape(self, input)
            }

            fn workspace_size(&self, threads: usize) -> usize {
                Self::workspace_size(self, threads)
            }

            fn execute<'a>(
                &self,
                (input, residual, output): (Input<'a, $in>, Option<Input<'a, $out>>, Output<'a, $out>),
                context: &mut Context<'_>,
            ) -> Result<()> {
                match residual {
                    Some(residual) => self.run_with_residual(input, residual, output, context),
                    None => self.run_into(input, output, context),
                }
            }
        }
    )+};
}

plans! {
    [In, Out] Conv2d<In, Out>: In to Out;
    [T] Block<T>: T to T;
}

/// Runs its workers in turn, and may drop some, repeat some and invent others.
#[derive(Debug)]
pub(crate) struct MockPool {
    threads: usize,
    first: usize,
    step: usize,
}

impl MockPool {
    pub(crate) fn new(draw: &mut Draw<'_>) -> Self {
        Self { threads: draw.size(6), first: draw.below(4), step: draw.pick(&[1, 1, 2, 3]) }
    }
}

impl ThreadPool for MockPool {
    fn threads(&self) -> usize {
        self.threads
    }

    fn run(&self, workers: usize, work: &(dyn Fn(usize) + Sync)) {
        (0..workers).for_each(|turn| work((self.first + turn * self.step) % (workers + 1)));
    }

    fn overhead(&self) -> Duration {
        Duration::ZERO
    }
}

/// A tensor of this shape, unless it is empty or too large.
pub(crate) fn tensor<T: Value>(draw: &mut Draw<'_>, shape: [usize; 4]) -> Option<TensorBuf<T>> {
    let len = product_within(&shape, MOST_ELEMENTS)?;
    let mut tensor = TensorBuf::zeros(shape).ok()?;
    tensor.data_mut().copy_from_slice(&values(draw, len));
    Some(tensor)
}

pub(crate) fn image<T: Value>(draw: &mut Draw<'_>, channels: usize) -> Option<TensorBuf<T>> {
    let shape = [draw.pick(&[1, 1, 1, 2, 3]), draw.size(14), draw.size(20), channels];
    tensor(draw, shape)
}

#[derive(Clone, Copy, Debug)]
enum Layout {
    /// With this many unused elements between pixels.
    Pixels(usize),
    Planes,
    /// An input in two parts, of which the first has about this many channels.
    Parts(usize),
}

/// A tensor's values in some layout. The vector is exactly as long as it must be, so that
/// AddressSanitizer sees any overrun.
struct Stored<T> {
    data: Vec<T>,
    shape: [usize; 4],
    layout: Layout,
}

impl<T: Value> Stored<T> {
    fn new(tensor: &TensorBuf<T>, layout: Layout) -> Self {
        let shape @ [_, height, width, channels] = tensor.shape();
        let area = height * width;
        let place = |index: usize| {
            let (pixel, channel) = (index / channels, index % channels);
            match layout {
                Layout::Pixels(gap) => index + pixel * gap,
                Layout::Planes => (pixel / area * channels + channel) * area + pixel % area,
                Layout::Parts(_) => index,
            }
        };
        let mut data = vec![T::ordinary(0x5eed_5eed); place(tensor.data().len() - 1) + 1];
        tensor.data().iter().enumerate().for_each(|(index, &value)| data[place(index)] = value);
        Self { data, shape, layout }
    }

    fn parts(&self) -> Vec<Tensor<'_, T>> {
        let channels = self.shape[3];
        let gap = if let Layout::Pixels(gap) = self.layout { gap } else { 0 };
        let cut = if let Layout::Parts(cut) = self.layout { cut % channels } else { 0 };
        let whole = Tensor::nhwc_strided(&self.data, self.shape, channels + gap).unwrap();
        [0..cut, cut..channels].into_iter().filter_map(|part| whole.channels(part).ok()).collect()
    }

    fn input<'a>(&'a self, parts: &'a [Tensor<'a, T>]) -> Input<'a, T> {
        let [batch, height, width, channels] = self.shape;
        match self.layout {
            Layout::Pixels(_) => parts[0].into(),
            Layout::Planes => {
                Nchw::new(&self.data, [batch, channels, height, width]).unwrap().into()
            }
            Layout::Parts(_) => Input::concat(parts).unwrap(),
        }
    }

    fn output(&mut self) -> Output<'_, T> {
        let (data, shape @ [batch, height, width, channels]) = (&mut self.data, self.shape);
        match self.layout {
            Layout::Pixels(gap) => {
                TensorMut::nhwc_strided(data, shape, channels + gap).unwrap().into()
            }
            Layout::Planes => NchwMut::new(data, [batch, channels, height, width]).unwrap().into(),
            Layout::Parts(_) => TensorMut::nhwc(data, shape).unwrap().into(),
        }
    }
}

/// Checks that `plan` gives `expected`, and touches nothing between the pixels.
pub(crate) fn assert_gives<In: Value, Out: Value>(
    draw: &mut Draw<'_>,
    plan: &dyn Plan<In, Out>,
    (input, residual): (&TensorBuf<In>, Option<&TensorBuf<Out>>),
    expected: &TensorBuf<Out>,
    what: &dyn std::fmt::Debug,
) {
    let layouts = [(); 3].map(|()| match draw.below(6) {
        ..3 => Layout::Pixels(0),
        3 => Layout::Pixels(draw.below(20)),
        4 => Layout::Planes,
        _ => Layout::Parts(draw.below(256)),
    });
    let pool = MockPool::new(draw);
    let what = &(what, input.shape(), layouts, &pool);

    // A lent workspace holds garbage and has any alignment.
    let (lends, offset) = (draw.one_in(4) && pool.threads < 8, draw.below(64));
    let len = if lends { plan.workspace_size(pool.threads) } else { 0 };
    let mut workspace = vec![0xff; offset + len];
    let context = Context::new().threads(&pool);
    let context = &mut if lends { context.workspace(&mut workspace[offset..]) } else { context };

    let input = Stored::new(input, layouts[0]);
    let residual = residual.map(|residual| Stored::new(residual, layouts[1]));
    let mut output = Stored::new(expected, layouts[2]);
    let expected = output.data.clone();
    output.data.fill(Out::ordinary(0x5eed_5eed));
    let parts = (input.parts(), residual.as_ref().map_or_else(Vec::new, Stored::parts));
    let residual = residual.as_ref().map(|residual| residual.input(&parts.1));
    if let Err(error) = plan.execute((input.input(&parts.0), residual, output.output()), context) {
        panic!("{error}: {what:?}");
    }
    assert_same(&output.data, &expected, what);
}
