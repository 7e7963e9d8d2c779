//! How a connection joins two layers.

use std::ops::Range;

use super::Result;
use super::error::require;
use super::shape::{Shape, fits_header};

/// The names of the two axes, in the order that sizes are given.
pub(super) const AXES: [char; 2] = ['x', 'y'];

/// One axis of a connection. Positions are signed, as those in the margin lie before the layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Axis {
    pub(super) pre: i64,
    pub(super) post: i64,
    pub(super) patch: i64,
    /// Pre neurons for each post neuron. Above 1, the axis is many-to-one.
    pub(super) stride: i64,
    /// Post neurons for each pre neuron. Above 1, the axis is one-to-many.
    pub(super) spread: i64,
    pub(super) margin: i64,
}

impl Axis {
    pub(super) fn new(name: char, pre: usize, post: usize, patch: usize) -> Result<Self> {
        let pre = fits_header(format_args!("the pre layer's n{name}"), pre as u128)?;
        let post = fits_header(format_args!("the post layer's n{name}"), post as u128)?;
        let patch = fits_header(format_args!("n{name}p"), patch as u128)?;
        let (stride, spread) = ((pre / post).max(1), (post / pre).max(1));
        // Every neuron of a broadcast layer is joined to the whole of the other layer.
        let is_broadcast = pre.min(post) == 1 && patch == post;
        let or_broadcast = match pre.min(post) {
            1 => format!(", unless n{name}p equals it, as with a broadcast layer"),
            _ => String::new(),
        };
        require(
            is_broadcast || pre * spread == post * stride && (stride * spread).count_ones() == 1,
            format_args!("the post layer's n{name}"),
            post,
            format_args!(
                "the pre layer's, {pre}, multiplied or divided by a power of two{or_broadcast}"
            ),
        )?;
        let patch_must_be = |valid, needed| require(valid, format_args!("n{name}p"), patch, needed);
        patch_must_be(pre != post || patch % 2 == 1, "odd between layers of one size".to_owned())?;
        patch_must_be(patch % spread == 0, format!("a multiple of the layers' ratio, {spread}"))?;
        let margin = if spread > 1 { patch / (2 * spread) } else { (patch - 1) * stride / 2 };
        Ok(Self { pre, post, patch, stride, spread, margin })
    }

    /// How many shares the pre and the post layer are cut into on `cells` ranks. Each rank has all
    /// of a broadcast layer.
    pub(super) fn shares(&self, cells: usize) -> [usize; 2] {
        [self.pre, self.post].map(|len| if len == 1 && self.patch == self.post { 1 } else { cells })
    }

    /// The post position that element 0 of the patch at pre position `position` feeds.
    pub(super) fn start(&self, position: i64) -> i64 {
        if self.spread > 1 {
            position * self.spread - (self.patch - self.spread) / 2
        } else {
            (position - self.margin).div_euclid(self.stride)
        }
    }

    /// The shared kernel that stands for a non-shared frame's patch number `patch`.
    pub(super) fn kernel(&self, patch: u64) -> usize {
        (patch.cast_signed() - self.margin).rem_euclid(self.stride) as usize
    }

    /// The elements of the patch at pre position `position` that feed the positions `post`.
    pub(super) fn active(&self, position: i64, post: &Range<i64>) -> Range<u64> {
        let start = self.start(position);
        let element = |target: i64| (target - start).clamp(0, self.patch).unsigned_abs();
        element(post.start)..element(post.end)
    }
}

/// A connection from a *pre* layer to a *post* layer.
///
/// Each pre neuron has a patch of weights, one for each post neuron that it feeds. Along each axis
/// the layers have the same size (one-to-one, with an odd patch), or the pre layer is larger by a
/// power of two (many-to-one), or smaller by one (one-to-many, with a patch that is a multiple of
/// it). The ratio is free if one layer has size 1 and the patch spans the post layer, as with
/// PetaVision's *broadcast* layers.
///
/// Other sizes are refused, as is any that is 0 or does not fit a header's 32-bit fields.
///
/// ```
/// use isolane::pvp::Geometry;
///
/// let geometry = Geometry::non_shared([8, 8, 2], [4, 8, 5], [3, 3])?.with_arbors(2)?;
/// assert_eq!(geometry.margin(), [2, 1]);
/// assert_eq!(geometry.shape(), [2, 10, 12, 2, 3, 3, 5]);
/// assert_eq!(geometry.active([0, 1]), [2..3, 1..3]);
/// # Ok::<(), isolane::pvp::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub(super) axes: [Axis; 2],
    pub(super) shape: Shape,
}

impl Geometry {
    /// Weights that all neurons share: a convolution. Layers are `[nx, ny, nf]` and the patch is
    /// `[nxp, nyp]`. There is one arbor.
    pub fn shared(pre: [usize; 3], post: [usize; 3], patch: [usize; 2]) -> Result<Self> {
        Self::new(true, pre, post, patch)
    }

    /// As [`Self::shared`], but each pre neuron has a patch of its own, in the margin too.
    pub fn non_shared(pre: [usize; 3], post: [usize; 3], patch: [usize; 2]) -> Result<Self> {
        Self::new(false, pre, post, patch)
    }

    pub(super) fn new(
        shared: bool,
        pre: [usize; 3],
        post: [usize; 3],
        patch: [usize; 2],
    ) -> Result<Self> {
        let [x, y] = [0, 1].map(|axis| Axis::new(AXES[axis], pre[axis], post[axis], patch[axis]));
        let axes = [x?, y?];
        let [nx, ny] = axes.map(|axis| {
            let patches = if shared { axis.stride } else { axis.pre + 2 * axis.margin };
            usize::try_from(patches).unwrap_or(usize::MAX)
        });
        let shape = Shape::new(shared, [1, ny, nx, pre[2], patch[1], patch[0], post[2]])?;
        Ok(Self { axes, shape })
    }

    /// The same connection with `arbors` complete sets of patches.
    pub fn with_arbors(self, arbors: usize) -> Result<Self> {
        let mut sizes = self.shape();
        sizes[0] = arbors;
        Ok(Self { shape: Shape::new(self.is_shared(), sizes)?, ..self })
    }

    /// Whether all neurons share their kernels.
    pub fn is_shared(&self) -> bool {
        self.shape.shared
    }

    /// The pre layer's `[nx, ny, nf]`.
    pub fn pre(&self) -> [usize; 3] {
        let [nx, ny] = self.each_axis(|axis| axis.pre);
        [nx, ny, self.shape.grid[2]]
    }

    /// The post layer's `[nx, ny, nf]`.
    pub fn post(&self) -> [usize; 3] {
        let [nx, ny] = self.each_axis(|axis| axis.post);
        [nx, ny, self.shape.patch[2]]
    }

    /// A patch's `[nxp, nyp, nfp]`.
    pub fn patch(&self) -> [usize; 3] {
        self.shape.patch
    }

    /// The number of arbors.
    pub fn arbors(&self) -> usize {
        self.shape.arbors
    }

    /// How far outside the pre layer, along x and y, a neuron still reaches the post layer. On a
    /// 32-bit machine it saturates.
    pub fn margin(&self) -> [usize; 2] {
        self.each_axis(|axis| axis.margin)
    }

    /// The shape of a frame's values: `[arbors, NY, NX, nf, nyp, nxp, nfp]`.
    pub fn shape(&self) -> [usize; 7] {
        self.shape.sizes()
    }

    /// The elements along x and y that are *active* in the patch at `[x, y]` of a frame: those
    /// whose post neuron exists. Non-shared patches shrink near the border; shared ones are whole.
    pub fn active(&self, patch: [usize; 2]) -> [Range<usize>; 2] {
        [0, 1].map(|index| {
            let axis = self.axes[index];
            if self.is_shared() {
                return 0..self.shape.patch[index];
            }
            let position = patch[index].min(self.shape.grid[index]) as i64 - axis.margin;
            let active = axis.active(position, &(0..axis.post));
            active.start as usize..active.end as usize
        })
    }

    pub(super) fn each_axis(&self, size: impl Fn(&Axis) -> i64) -> [usize; 2] {
        self.axes.each_ref().map(|axis| size(axis).try_into().unwrap_or(usize::MAX))
    }
}
