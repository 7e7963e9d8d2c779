//! Runs kernels into new candle tensors.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Mutex;

use candle_core::{CpuStorage, CustomOp1, Error, Layout, Result, Shape, Tensor, WithDType, bail};
use isolane::{Context, CurrentRayonPool};

const CACHE_LINE: usize = 64;

thread_local! {
    /// Keeps one workspace for all the layers that a thread calls.
    static CONTEXT: Cell<Context<'static>> = Cell::default();
}

/// A contiguous tensor of `shape`, which `compute` fills `step` images at a time.
///
/// `origin` is what the result was computed from. If that leads to a variable, `backward` fails,
/// where a detached result would silently lose the gradient.
pub(crate) fn compute<T: WithDType>(
    shape: [usize; 4],
    step: usize,
    origin: &Tensor,
    mut compute: impl FnMut(Range<usize>, &mut [T], &mut Context<'_>) -> Result<()>,
) -> Result<Tensor> {
    let len = shape.into_iter().fold(1, usize::saturating_mul);
    let (mut data, start) = aligned_zeros::<T>(len)?;

    // Taken rather than borrowed: while a rayon worker waits, it may steal another `forward`.
    let mut context = CONTEXT.take().threads(&CurrentRayonPool);
    let outcome = data[start..]
        .chunks_mut(len / shape[0] * step)
        .zip((0..).step_by(step))
        .try_for_each(|(output, first)| compute(first..first + step, output, &mut context));
    CONTEXT.set(context);
    outcome?;

    let computed = Computed(Mutex::new(Some(T::to_cpu_storage_owned(data))), (start + len).into());
    origin.apply_op1(computed)?.narrow(0, start, len)?.reshape(&shape)
}

/// A vector that ends with `len` zeros, and the index of the first, which starts a cache line.
fn aligned_zeros<T: WithDType>(len: usize) -> Result<(Vec<T>, usize)> {
    let mut data = Vec::<T>::new();
    if data.try_reserve_exact(len.saturating_add(CACHE_LINE / size_of::<T>())).is_err() {
        bail!("cannot allocate an output of {len} {} values", T::DTYPE.as_str());
    }
    let start = data.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>();
    data.resize(start + len, T::from_f64(0.0));
    Ok((data, start))
}

/// Hands finished storage to candle, as the result of an operation that has no gradient.
struct Computed(Mutex<Option<CpuStorage>>, Shape);

impl CustomOp1 for Computed {
    fn name(&self) -> &'static str {
        "an isolane-candle layer"
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout) -> Result<(CpuStorage, Shape)> {
        let storage = self.0.lock().map_err(Error::msg)?.take();
        Ok((storage.expect("candle applies an operation once"), self.1.clone()))
    }
}

/// Calls `operation` on views that have their channels last, and moves its result's channels back
/// to dimension 1.
///
/// The layers' outputs are stored in that order, so candle's element-wise operations,
/// concatenation and layer norm take their fast paths, and the next layer needs no transpose.
///
/// ```
/// use candle_core::{D, DType, Device, Tensor};
/// use isolane_candle::channels_last;
///
/// let x = Tensor::ones((1, 5, 7, 8), DType::F32, &Device::Cpu)?.permute((0, 3, 1, 2))?;
/// let y = channels_last([&x], |[x]| x.gelu())?;
/// let both = channels_last([&x, &y], |parts| Tensor::cat(&parts, D::Minus1))?;
/// assert_eq!((both.dims(), both.stride()[1]), (&[1, 16, 5, 7][..], 1));
/// # Ok::<(), candle_core::Error>(())
/// ```
pub fn channels_last<const N: usize>(
    tensors: [&Tensor; N],
    operation: impl FnOnce([Tensor; N]) -> Result<Tensor>,
) -> Result<Tensor> {
    let mut views = tensors.map(Tensor::clone);
    for view in &mut views {
        *view = rotate_after_batch("a tensor", view, <[usize]>::rotate_left)?;
    }
    rotate_after_batch("the operation's result", &operation(views)?, <[usize]>::rotate_right)
}

fn rotate_after_batch(
    name: &str,
    tensor: &Tensor,
    rotate: fn(&mut [usize], usize),
) -> Result<Tensor> {
    if tensor.rank() < 2 {
        bail!("{name} has shape {:?}, but must have a batch and channels", tensor.dims());
    }
    let mut order: Vec<_> = (0..tensor.rank()).collect();
    rotate(&mut order[1..], 1);
    tensor.permute(order)
}
