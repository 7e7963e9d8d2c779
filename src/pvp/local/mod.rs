//! Non-shared weights as a locally connected layer, whole or divided among ranks.

mod gather;
mod margin;
mod read;

use std::ops::Range;

use super::error::require;
use super::geometry::AXES;
use super::part::Span;
use super::{Part, Result};
use crate::base::error::{below, has_length};
use crate::{Activation, Backend, LocalConv2d};
use gather::Gatherer;

/// Describes the layer that delivers through one [`Part`] of non-shared weights, as PetaVision does.
///
/// Its plan reads the part's pre neurons and writes its post neurons, as images of
/// `[batch, ny, nx, nf]`. It keeps only the weights that feed those, as f32. Any division gives the
/// bits of one process, and the same kernel at every place gives those of its [`Filter`](super::Filter)
/// with [`Algorithm::Direct`](crate::Algorithm::Direct).
///
/// ```
/// use isolane::pvp::{Encoding, Geometry, LocalLayer, Part, WeightFile};
/// use isolane::{Activation, Tensor};
/// # let folder = tempfile::tempdir()?;
///
/// // Each of two neurons feeds two post neurons of its own.
/// let part = Part::whole(Geometry::non_shared([2, 1, 1], [4, 1, 1], [2, 1])?)?;
/// let mut file = WeightFile::create(folder.path().join("weights.pvp"))?;
/// file.append(&part, &[1.0, -2.0, 3.0, 4.0], 0.0, Encoding::F32)?;
///
/// let conv = file.read_local(-1, &LocalLayer::new(part)?.activation(Activation::Relu), 0)?;
/// let post = conv.run(Tensor::nhwc(&[1.0, 10.0], [1, 1, 2, 1])?)?;
/// assert_eq!(post.data(), [1.0, 0.0, 30.0, 40.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// [`Self::gather_margin`] has an example on several ranks.
#[derive(Clone, Debug)]
#[must_use]
pub struct LocalLayer<'a> {
    part: Part,
    spans: [Span; 2],
    bias: Option<&'a [f32]>,
    activation: Activation,
    backend: Option<Backend>,
    has_margin: bool,
}

impl<'a> LocalLayer<'a> {
    /// With no bias or activation, and zeros in the margin.
    ///
    /// Refuses shared weights, and a grid that divides the pre layer along an axis on which the post
    /// layer is a broadcast layer, since that would split its sums.
    pub fn new(part: Part) -> Result<Self> {
        let name = "a locally connected layer's geometry";
        require(!part.shape.shared, name, "shared", "non-shared")?;
        let spans = part.spans().expect("non-shared weights have a geometry");
        for ((span, cells), name) in spans.iter().zip([part.grid.columns, part.grid.rows]).zip(AXES)
        {
            let [pre, post] = span.axis.shares(cells);
            let name = format_args!("the number of ranks along {name}");
            require(pre <= post, name, cells, "1, since each post neuron sums all of that axis")?;
        }
        let activation = Activation::None;
        Ok(Self { part, spans, bias: None, activation, backend: None, has_margin: false })
    }

    /// Sets the bias: a value for each post feature, or for each of the part's post neurons as
    /// `[ny, nx, nf]`.
    pub fn bias(self, bias: &'a [f32]) -> Self {
        Self { bias: Some(bias), ..self }
    }

    /// Sets the activation.
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    /// Forces a back end. The default is [`Backend::selected`].
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// Makes the input larger by the geometry's [margin](super::Geometry::margin) on each side, so
    /// that it holds the halo's values. A part of a divided layer needs this.
    pub fn with_margin(self) -> Self {
        Self { has_margin: true, ..self }
    }

    /// The part's columns and rows of the pre layer, without the margin.
    pub fn pre(&self) -> [Range<usize>; 2] {
        self.spans.each_ref().map(|span| span.pre().start as usize..span.pre().end as usize)
    }

    /// The part's columns and rows of the post layer.
    pub fn post(&self) -> [Range<usize>; 2] {
        self.spans.each_ref().map(|span| span.post.start as usize..span.post.end as usize)
    }

    /// Plans one arbor of `values`, which are the part's slice. No other rank takes part.
    ///
    /// Only the weights that feed the part's post neurons are looked at, and they must be finite.
    /// Also refuses a slice or a bias of another length, an arbor that the geometry lacks, an
    /// invalid activation, and a part of a divided layer without [`Self::with_margin`].
    ///
    /// ```
    /// use isolane::Tensor;
    /// use isolane::pvp::{Geometry, LocalLayer, Part};
    ///
    /// let part = Part::whole(Geometry::non_shared([2, 1, 1], [1, 1, 1], [1, 1])?)?;
    /// let conv = LocalLayer::new(part)?.bias(&[0.5]).plan(&[10.0, 100.0], 0)?;
    /// assert_eq!(conv.run(Tensor::nhwc(&[1.0, 2.0], [1, 1, 2, 1])?)?.data(), [210.5]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn plan(&self, values: &[f32], arbor: usize) -> Result<LocalConv2d> {
        let [arbors, rows, columns, ..] = self.part.shape();
        has_length("the weight array", values.len(), self.part.value_count())?;
        below("the arbor", arbor, arbors)?;
        let [x, y] = self.spans.each_ref().map(|span| |patch| span.local(patch) as usize);
        let mut gatherer = Gatherer::new(self)?;
        gatherer.put_all(values, |[column, row]| (arbor * rows + y(row)) * columns + x(column))?;
        Ok(gatherer.finish())
    }
}
