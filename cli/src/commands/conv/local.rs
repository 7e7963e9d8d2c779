//! `isolane conv` with non-shared weights. Each rank has a band of the weights and of the images, and
//! a process that works alone has the only one.
//!
//! Whatever can fail on one rank alone goes through [`agree`] before the next collective call.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Result, ensure};
use isolane::pad::Partition;
use isolane::pvp::{Grid, LocalLayer, Part, WeightFile};
use isolane::ranks::{Communicator, same_everywhere};
use isolane::{Algorithm, Tensor, TensorMut};

use super::Options;
use super::split_rows::{band_shape, read_band, same_values, write_bands};
use crate::engine::Threads;
use crate::files::npy::NpyFile;
use crate::job::agree;
use crate::memory::array;

/// A file whose chosen frame is non-shared, and the size of the post layer.
type NonShared<'a> = (WeightFile<&'a dyn Communicator>, [usize; 2]);

impl Options {
    /// The weights, if they are non-shared. Collective.
    pub(super) fn non_shared_weights<'a>(
        &self,
        ranks: &'a dyn Communicator,
    ) -> Result<Option<NonShared<'a>>> {
        let post = self.weight_file.post;
        same_everywhere(ranks, &[("the count of --post options", post.is_some().into())])?;
        let Some(post) = post else { return Ok(None) };
        let file = self.open_weight_file(ranks)?;
        Ok((!file.frame(self.weight_file.frame)?.is_shared()).then_some((file, post)))
    }
}

pub(super) fn deliver(
    options: &Options,
    (weights, post): NonShared<'_>,
    ranks: &dyn Communicator,
) -> Result<()> {
    let (layout, frame) = (options.layout, weights.frame(options.weight_file.frame)?);
    let open = || {
        options.check_output()?;
        let is_direct = matches!(options.algorithm, Algorithm::Auto | Algorithm::Direct);
        ensure!(is_direct, "--algorithm must be auto or direct for non-shared weights");
        let file = NpyFile::open(&options.input)?;
        let (geometry, shape) = options.geometry(&frame, &file.header, post)?;
        let output_shape = [shape[0], post[1], post[0], geometry.post()[2]];
        let file_shape = layout.file_shape(output_shape, file.header.shape.len());
        let residual = options.residual.as_deref().map(NpyFile::open).transpose()?;
        residual.iter().try_for_each(|file| file.header.check_shape(&file_shape))?;
        let part = Part::new(geometry, Grid::new(ranks.size(), 1, 1)?, ranks.rank())?;
        let layer = LocalLayer::new(part)?.with_margin().backend(options.engine.backend()?);
        let epilogue = options.float_epilogue(output_shape[3])?;
        Ok((layer, epilogue, (file, residual), [shape, output_shape], file_shape))
    };
    let (layer, (bias, activation), (mut file, mut residual), [shape, output_shape], file_shape) =
        agree(ranks, open())?;

    let mut epilogue = DefaultHasher::new();
    format!("{bias:?} {activation:?}").hash(&mut epilogue);
    same_everywhere(
        ranks,
        &[
            ("the choice of --layout", layout as u64),
            ("the digest of the bias and the activation", epilogue.finish()),
            ("the count of --residual files", residual.is_some().into()),
        ],
    )?;
    same_values(ranks, "the digest of --input", Some(&mut file))?;
    same_values(ranks, "the digest of --residual", residual.as_mut())?;

    let layer = bias.iter().fold(layer.activation(activation), |layer, bias| layer.bias(bias));
    let conv = weights.read_local(options.weight_file.frame, &layer, options.weight_file.arbor)?;
    let ([_, input_rows], [_, output_rows]) = (layer.pre(), layer.post());
    let (input_band, band) =
        (band_shape(shape, &input_rows), band_shape(output_shape, &output_rows));
    let own = agree(ranks, read_band(file, layout, shape, input_rows))?;
    let input = layer.gather_margin(ranks, Tensor::nhwc(&own, input_band)?)?;
    drop(own);

    let compute = || {
        let read_residual = |file| read_band(file, layout, output_shape, output_rows);
        let residual = residual.map(read_residual).transpose()?;
        let mut output = array("the output", &band, |_| 0.0_f32)?;
        let to = TensorMut::nhwc(&mut output, band)?;
        Threads::new(options.engine.threads_or_all())?.install(|mut context| match &residual {
            Some(values) => {
                conv.run_with_residual(&input, Tensor::nhwc(values, band)?, to, &mut context)
            }
            None => conv.run_into(&input, to, &mut context),
        })?;
        Ok((output, Partition::even(output_shape[1], ranks.size())?))
    };
    let (output, rows) = agree(ranks, compute())?;
    write_bands(options, ranks, (output, band), &file_shape, &rows)
}
