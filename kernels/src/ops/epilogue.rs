//! What happens to a finished sum on its way to the output.

use core::ops::Range;
use core::ptr;

use crate::math::curve::Curve;
use crate::simd::floats::{ByteRange, Lanes, Vector};
use crate::simd::format::Format;
use crate::simd::schedule::{cold, opaque, unroll};
use crate::view::{AnyMatrix, AnyMatrixMut, Code, Storage};

/// The steps after the sum, in the order in which they apply. Last comes the output's rounding.
#[derive(Clone, Copy, Debug)]
pub struct Epilogue<'a> {
    /// For an int8 output, and only then.
    pub scaling: Option<Scaling<'a>>,
    /// Added element by element. It has the output's shape and type.
    pub residual: Option<AnyMatrix<'a>>,
    /// Only some kernels have the registers for one, and say so.
    pub curve: Option<ScaledCurve>,
    /// The lowest and the highest result. For int8, less the zero point.
    pub clamp: [f32; 2],
}

/// A curve, between the residual and the clamp.
#[derive(Clone, Copy, Debug)]
pub struct ScaledCurve {
    /// The function.
    pub curve: Curve,
    /// For int8, the real value of one level of the output.
    pub output_scale: f32,
}

/// How an integer sum becomes a byte.
#[derive(Clone, Copy, Debug)]
pub struct Scaling<'a> {
    /// A factor for each column.
    pub scales: &'a [f32],
    /// What the residual's bytes stand for.
    pub residual_code: Code,
    /// The factor of the residual.
    pub residual_scale: f32,
    /// Added after rounding.
    pub zero_point: u8,
    /// Lets kernels round in a way that is right only if every result fits `i16` before its clamp.
    pub rounds_by_addition: bool,
}

impl Epilogue<'_> {
    /// Leaves every sum as it is.
    pub const NONE: Self = Self {
        scaling: None,
        residual: None,
        curve: None,
        clamp: [f32::NEG_INFINITY, f32::INFINITY],
    };

    /// The epilogue of a rectangle of the output.
    #[inline]
    pub fn block(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        let scaling = self
            .scaling
            .map(|scaling| Scaling { scales: &scaling.scales[columns.clone()], ..scaling });
        Self {
            scaling,
            residual: self.residual.map(|residual| residual.block(rows, columns)),
            ..self
        }
    }
}

/// An output and its epilogue, as a microkernel sees them. Strides are in bytes, and may be wrapped
/// negative ones.
#[derive(Clone, Copy)]
pub(crate) struct Sink {
    pub(crate) output: *mut u8,
    /// Null, with stride 0, if there is none.
    pub(crate) residual: *const u8,
    pub(crate) strides: [usize; 2],
    pub(crate) has_hard_swish: bool,
    pub(crate) clamp: [f32; 2],
    pub(crate) scales: *const f32,
    pub(crate) residual_scale: f32,
    pub(crate) residual_code: Code,
    pub(crate) bytes: ByteRange,
    pub(super) shortcut: Option<Shortcut>,
}

/// A clamp of floats that takes fewer steps than both bounds and the rule for zeros.
#[derive(Clone, Copy)]
pub(super) enum Shortcut {
    Unbounded,
    /// A lower bound of +0 or more leaves no -0.
    Rectified,
    RectifiedAndCapped,
}

impl Shortcut {
    #[cfg_attr(optimized, inline(always))]
    fn of([low, high]: [f32; 2]) -> Option<Self> {
        match (low.is_sign_positive() && high.is_sign_positive(), high == f32::INFINITY) {
            (true, true) => Some(Self::Rectified),
            (true, false) => Some(Self::RectifiedAndCapped),
            (false, is_open) => (is_open && low == f32::NEG_INFINITY).then_some(Self::Unbounded),
        }
    }
}

impl Sink {
    #[cfg_attr(optimized, inline(always))]
    pub(crate) fn new(storage: Storage, output: AnyMatrixMut<'_>, epilogue: Epilogue<'_>) -> Self {
        let (columns, is_scaled) = (output.columns(), storage == Storage::Bytes);
        assert!(output.element().storage() == storage && is_scaled == epilogue.scaling.is_some());
        let (residual, residual_stride) = epilogue.residual.map_or((ptr::null(), 0), |residual| {
            assert!(residual.element() == output.element());
            assert!(residual.rows() == output.rows() && residual.columns() == columns);
            (residual.bytes().as_ptr(), residual.bytes().stride())
        });
        let unscaled = Scaling {
            scales: &[],
            residual_code: Code::default(),
            residual_scale: 1.0,
            zero_point: 0,
            rounds_by_addition: false,
        };
        let Scaling { scales, residual_code, residual_scale, zero_point, rounds_by_addition } =
            epilogue.scaling.unwrap_or(unscaled);
        assert!(!is_scaled || scales.len() == columns);
        let mut output = output.bytes();
        let strides = [output.stride(), residual_stride];
        let (output, scales, clamp) = (output.as_mut_ptr(), scales.as_ptr(), epilogue.clamp);
        Self {
            output,
            residual,
            strides,
            has_hard_swish: epilogue.curve.is_some_and(|scaled| scaled.curve == Curve::HardSwish),
            clamp,
            scales,
            residual_scale,
            residual_code,
            bytes: ByteRange::new(clamp, zero_point, rounds_by_addition),
            shortcut: Shortcut::of(clamp),
        }
    }

    /// The bytes from a row of the output, and of the residual, to the one `rows` further on.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) fn distance(&self, rows: usize) -> [usize; 2] {
        [self.strides[0].wrapping_mul(rows), self.strides[1].wrapping_mul(rows)]
    }

    /// The part that lies a [`Self::distance`] further on.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) fn advanced(mut self, [output, residual]: [usize; 2]) -> Self {
        self.output = self.output.wrapping_add(output);
        self.residual = self.residual.wrapping_add(residual);
        self
    }

    /// The part from `row` on.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) fn skip(self, row: usize) -> Self {
        self.advanced(self.distance(row))
    }

    /// The part from `column` on, of a sink that was made for `F`, with no residual.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) fn without_residual<F: Format>(self, column: usize) -> Self {
        Self {
            output: self.output.wrapping_add(column * size_of::<F::Element>()),
            residual: ptr::null(),
            strides: [self.strides[0], 0],
            scales: self.scales.wrapping_add(column),
            ..self
        }
    }

    /// Every `step`-th row.
    #[inline]
    pub(crate) fn step_by(self, step: usize) -> Self {
        Self { strides: self.distance(step), ..self }
    }

    /// Applies the epilogue to a tile in the first rows, and stores it. `columns` says where each
    /// of a row's vectors goes.
    ///
    /// # Safety
    /// The sink must have been made for `F`, and have all those elements.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) unsafe fn finish<V: Vector, F: Format, const ROWS: usize, const VECTORS: usize>(
        &self,
        mut sums: [[V; VECTORS]; ROWS],
        columns: [usize; VECTORS],
        lanes: Lanes,
    ) {
        // SAFETY: passed on to the caller.
        unsafe {
            self.scale_and_add::<V, F, ROWS, VECTORS>(&mut sums, columns, lanes);
            self.apply_hard_swish::<V, F, ROWS, VECTORS>(&mut sums);
            self.clamp_and_store::<V, F, ROWS, VECTORS>(sums, columns, lanes);
        }
    }

    /// The first step of [`Self::finish`], whose contract it has: the scale and the residual.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) unsafe fn scale_and_add<
        V: Vector,
        F: Format,
        const ROWS: usize,
        const VECTORS: usize,
    >(
        &self,
        sums: &mut [[V; VECTORS]; ROWS],
        columns: [usize; VECTORS],
        lanes: Lanes,
    ) {
        // SAFETY: `sums` proves the CPU's features, and the caller vouches for the elements.
        unsafe {
            if F::SCALED {
                for v in 0..VECTORS {
                    let scale = lanes.load(self.scales.add(columns[v]));
                    for r in 0..ROWS {
                        sums[r][v] = sums[r][v].mul(scale);
                    }
                }
            }
            if !self.residual.is_null() {
                let mut row = self.residual;
                unroll!(R in 0..ROWS, at most 8 => {
                    for v in 0..VECTORS {
                        let source = row.cast::<F::Element>().add(columns[v]);
                        let value = F::load(source, lanes, self.residual_code);
                        sums[R][v] = match F::SCALED {
                            true => sums[R][v].add_product(value, V::splat(self.residual_scale)),
                            false => sums[R][v].add(value),
                        };
                    }
                    row = opaque(row.wrapping_add(self.strides[1]));
                });
            }
        }
    }

    /// The second: the one curve that is cheap enough to be part of every float tile with room for it.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) fn apply_hard_swish<
        V: Vector,
        F: Format,
        const ROWS: usize,
        const VECTORS: usize,
    >(
        &self,
        sums: &mut [[V; VECTORS]; ROWS],
    ) {
        if const { V::FUSES_HARD_SWISH && !F::SCALED } && self.has_hard_swish {
            cold();
            unroll!(R in 0..ROWS, at most 8 => {
                for sum in &mut sums[R] {
                    Curve::HardSwish.apply(core::array::from_mut(sum));
                }
            });
        }
    }

    /// The last: the clamp and the store.
    ///
    /// Each vector is clamped just before its store, even between infinite bounds. A burst of stores
    /// holds up the next tile: spacing them gains 19% on sums of 16 steps on Zen 3.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) unsafe fn clamp_and_store<
        V: Vector,
        F: Format,
        const ROWS: usize,
        const VECTORS: usize,
    >(
        &self,
        sums: [[V; VECTORS]; ROWS],
        columns: [usize; VECTORS],
        lanes: Lanes,
    ) {
        if const { F::SCALED } && matches!(lanes, Lanes::All) {
            let rows = (self.output, self.strides[0]);
            // SAFETY: the caller vouches for the elements, which are bytes.
            return unsafe { V::store_tile_rounded(sums, rows, columns, &self.bytes) };
        }
        macro_rules! store_each {
            ($sum:ident, $target:ident => $store:expr) => {{
                let mut row = self.output.cast_const();
                unroll!(R in 0..ROWS, at most 8 => {
                    if R > 0 {
                        row = opaque(row.wrapping_add(self.strides[0]));
                    }
                    let mut sums = sums[R];
                    // Where stores are slow, each row's must start before the next row's clamps.
                    for v in 0..if V::SHARES_PIPES { VECTORS } else { 0 } {
                        sums[v] = sums[v].fence();
                    }
                    unroll!(VECTOR in 0..VECTORS, at most 4 => {
                        let $sum = sums[VECTOR];
                        // SAFETY: the caller vouches for the elements.
                        unsafe {
                            let $target = row.cast::<F::Element>().add(columns[VECTOR]).cast_mut();
                            $store
                        }
                    });
                });
            }};
        }
        let [low, high] = [sums[0][0].constant(self.clamp[0]), sums[0][0].constant(self.clamp[1])];
        if const { V::SHARES_PIPES && matches!(F::STORAGE, Storage::Words) }
            && let Some(shortcut) = self.shortcut
        {
            return match shortcut {
                Shortcut::Unbounded => store_each!(sum, to => F::store(sum, to, lanes, 0)),
                Shortcut::Rectified => {
                    store_each!(sum, to => lanes.store(sum.at_least(low), to.cast()))
                }
                Shortcut::RectifiedAndCapped => {
                    store_each!(sum, to => lanes.store(sum.at_least(low).at_most(high), to.cast()))
                }
            };
        }
        let zero_point = self.bytes.offset;
        store_each!(sum, to => F::store(sum.at_least(low).at_most(high), to, lanes, zero_point));
    }

    /// Loads a tile that [`Self::store`] left in the output.
    ///
    /// # Safety
    /// The output must have all those elements, of 32 bits, and the CPU must have `V`'s features.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) unsafe fn load<V: Vector, const ROWS: usize, const VECTORS: usize>(
        &self,
        columns: [usize; VECTORS],
        lanes: Lanes,
    ) -> [[V; VECTORS]; ROWS] {
        let mut row = self.output.cast_const();
        // SAFETY: passed on to the caller.
        unsafe {
            let mut sums = [[V::splat(0.0); VECTORS]; ROWS];
            unroll!(R in 0..ROWS, at most 8 => {
                for v in 0..VECTORS {
                    sums[R][v] = lanes.load(row.cast::<f32>().add(columns[v]));
                }
                row = opaque(row.wrapping_add(self.strides[0]));
            });
            sums
        }
    }

    /// Stores a tile as it is.
    ///
    /// # Safety
    /// As for [`Self::load`].
    #[cfg_attr(optimized, inline(always))]
    pub(crate) unsafe fn store<V: Vector, const ROWS: usize, const VECTORS: usize>(
        &self,
        sums: [[V; VECTORS]; ROWS],
        columns: [usize; VECTORS],
        lanes: Lanes,
    ) {
        let mut row = self.output.cast_const();
        unroll!(R in 0..ROWS, at most 8 => {
            for v in 0..VECTORS {
                // SAFETY: the caller vouches for the elements.
                unsafe { lanes.store(sums[R][v], row.cast::<f32>().add(columns[v]).cast_mut()) };
            }
            row = opaque(row.wrapping_add(self.strides[0]));
        });
    }

    /// The first row of the output.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) fn first_row<T>(&self) -> *mut T {
        self.output.cast()
    }
}
