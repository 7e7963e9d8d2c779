//! Non-maximum suppression of boxes.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Host, Outline, Place, Primitive, exactly};
use crate::array::{Layout, Operand, Target, length};
use crate::error::{ensure, error};
use crate::{Result, Type};

/// For each image and class, the indices of the boxes that stay, from the highest score down, and then -1.
///
/// The inputs are `[images, boxes, 4]`, the scores as `[images, classes, boxes]`, the most boxes to keep,
/// the intersection over union above which one is dropped, and the score that one must exceed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Suppress {
    /// Whether a box is its centre and its size, and not two corners.
    pub(crate) is_centred: bool,
}

impl Suppress {
    /// The low and the high end along each axis.
    fn extents(self, [a, b, c, d]: [f32; 4]) -> [[f32; 2]; 2] {
        [[a, c], [b, d]].map(|[first, second]| match self.is_centred {
            true => [first - second / 2.0, first + second / 2.0],
            false if first < second => [first, second],
            false => [second, first],
        })
    }

    fn overlap(self, a: [f32; 4], b: [f32; 4]) -> f32 {
        let (a, b) = (self.extents(a), self.extents(b));
        let area = |[down, across]: [[f32; 2]; 2]| {
            (down[1] - down[0]).max(0.0) * (across[1] - across[0]).max(0.0)
        };
        let shared =
            area([0, 1].map(|axis| [a[axis][0].max(b[axis][0]), a[axis][1].min(b[axis][1])]));
        shared / (area(a) + area(b) - shared)
    }
}

impl Primitive for Suppress {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        let fits = exactly(inputs)? == [Type::F32, Type::F32, Type::I64, Type::F32, Type::F32];
        ensure!(fits, Invalid, "boxes, scores and thresholds must be f32, and the count i64");
        Ok(Type::I64)
    }

    fn rank(&self, _: &[&Outline]) -> Option<usize> {
        Some(3)
    }

    fn shape_operands(&self) -> Range<usize> {
        2..3
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        match (inputs[0].shape(), inputs[1].shape()) {
            (boxes, &[images, classes, count]) if boxes == [images, count, 4] => {
                let most = length(inputs[2].scalar()?.integer().clamp(0, count as i64))?;
                Layout::dense(&[images, classes, most]).map(Place::New)
            }
            (boxes, scores) => Err(error!(
                Invalid,
                "scores of shape {scores:?} do not fit boxes of shape {boxes:?}"
            )),
        }
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let ([first, second, order, _], engine) = (&mut *host.spare, &mut host.engine);
        let boxes = engine.dense(&inputs[0], first)?.values::<f32>().as_chunks::<4>().0;
        let scores = engine.dense(&inputs[1], second)?.values::<f32>();
        let (most_overlap, least_score) =
            (inputs[3].scalar()?.float() as f32, inputs[4].scalar()?.float() as f32);
        let (classes, count, most) =
            (inputs[1].shape()[1], inputs[1].shape()[2], output.shape()[2]);
        order.reserve(count * size_of::<usize>())?;
        let order: &mut [usize] = bytemuck::cast_slice_mut(order);
        let lists = bytemuck::cast_slice_mut::<_, i64>(output.bytes).chunks_exact_mut(most);
        for (line, (scores, list)) in scores.chunks_exact(count).zip(lists).enumerate() {
            let boxes = &boxes[line / classes * count..];
            let passing = (0..count).filter(|&index| scores[index] > least_score);
            let len = order.iter_mut().zip(passing).map(|(slot, index)| *slot = index).count();
            order[..len].sort_unstable_by(|&a, &b| scores[b].total_cmp(&scores[a]).then(a.cmp(&b)));
            let mut kept = 0;
            for &index in &order[..len] {
                let hides =
                    |other: &i64| self.overlap(boxes[*other as usize], boxes[index]) > most_overlap;
                if kept < most && !list[..kept].iter().any(hides) {
                    list[kept] = index as i64;
                    kept += 1;
                }
            }
            list[kept..].fill(-1);
        }
        Ok(())
    }
}
