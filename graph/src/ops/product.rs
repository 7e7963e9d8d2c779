//! Matrix products by NumPy's rules, and attention.

use std::sync::Arc;

use isolane::{Activation, Array, Binary, MatMul, Operator, PackedMatrix};
use serde::{Deserialize, Serialize};

use super::engine::room;
use super::{Host, Outline, Place, Primitive, exactly, mirrors, native_float, same, scalar};
use crate::array::{Layout, Operand, Scalar, Shape, Target, joint_shape};
use crate::error::ensure;
use crate::{Result, Type};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Product;

/// The exact sums of two matrices of bytes, as `i32`. The next inputs are the left one's zero point, and
/// the right one's, of which each column may have its own.
///
/// With three more, it gives `activation(f32(sum) * (left scale * right scale) + bias)`. The last two of
/// those may differ by column too.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct IntegerProduct {
    #[serde(with = "mirrors::Activation")]
    pub(crate) activation: Activation,
    /// The right matrix, if it is constant. Its input then only tells the shape.
    #[serde(skip)]
    pub(crate) packed: Option<Arc<PackedMatrix>>,
}

/// `softmax(queries * keys * scale + mask) * values`, with this scale. The keys come as columns, and
/// the mask may be absent.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Attention(pub(crate) f32);

/// Two operands as stacks of matrices, and their product as one.
struct Factors {
    left: Layout,
    right: Layout,
    stacked: Shape,
}

impl Factors {
    fn new(left: &Layout, right: &Layout) -> Result<Self> {
        let (a, b) = (left.shape(), right.shape());
        let fits = a.last().is_some_and(|depth| b.get(b.len().saturating_sub(2)) == Some(depth));
        ensure!(fits, Invalid, "shapes {a:?} and {b:?} cannot be multiplied as matrices");
        let added = |layout: &Layout| (layout.rank() == 1).then_some((1, 0));
        let left = Layout::from_axes(added(left).into_iter().chain(left.axes()))?;
        let right = Layout::from_axes(right.axes().chain(added(right)))?;
        let [(a, rows), (b, columns)] =
            [&left, &right].map(|it| it.shape().split_at(it.rank() - 2));
        let mut stacked = joint_shape([a, b])?;
        stacked.extend([rows[0], columns[1]]);
        Ok(Self { left, right, stacked })
    }

    /// Without the axis that a vector was given.
    fn place(inputs: &[Operand<'_>]) -> Result<Place> {
        let mut shape = Self::new(&inputs[0].layout, &inputs[1].layout)?.stacked;
        let rank = shape.len();
        for (input, axis) in [(1, rank - 1), (0, rank - 2)] {
            if inputs[input].rank() == 1 {
                shape.remove(axis);
            }
        }
        Layout::dense(&shape).map(Place::New)
    }

    fn rank(inputs: &[&Outline]) -> Option<usize> {
        let ranks = [inputs[0].rank()?, inputs[1].rank()?];
        Some(ranks[0].max(ranks[1]).max(2) - ranks.iter().filter(|&&rank| rank == 1).count())
    }

    /// For the types that the library lacks: each sum from left to right, with nothing fused.
    fn multiply_plainly(&self, inputs: &[Operand<'_>], output: Target<'_>) -> Result<()> {
        let (rank, depth) = (self.stacked.len(), self.left.shape()[self.left.rank() - 1]);
        let [left, right] = [(&self.left, 1), (&self.right, 2)].map(|(layout, from_end)| {
            let axis = layout.rank() - from_end;
            let starts = layout.narrowed(axis, 1).broadcast(&self.stacked[..rank]);
            starts.map(|starts| (starts.offsets(), layout.strides()[axis]))
        });
        let ((rows, across), (columns, down)) = (left?, right?);
        let zero = if output.element.is_float() { Scalar::Float(0.0) } else { Scalar::Integer(0) };
        output.fill(rows.zip(columns).map(|(row, column)| {
            (0..depth).try_fold(zero, |sum, index| {
                let (a, b) =
                    (inputs[0].at(row + index * across), inputs[1].at(column + index * down));
                scalar::binary(Binary::Add, sum, scalar::binary(Binary::Multiply, a, b)?)
            })
        }))
    }
}

impl Primitive for Product {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        let element = same(&exactly::<2>(inputs)?)?;
        ensure!(element != Type::Bool, Invalid, "it does not take bool");
        Ok(element)
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        Factors::rank(inputs)
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        Factors::place(inputs)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let factors = Factors::new(&inputs[0].layout, &inputs[1].layout)?;
        let output = output.with(Layout::dense(&factors.stacked)?);
        if !output.element.is_native_float() {
            return factors.multiply_plainly(inputs, output);
        }
        let inputs = [inputs[0].with(factors.left), inputs[1].with(factors.right)];
        host.engine.apply(Operator::MatMul(MatMul::new()), &inputs, output)
    }
}

impl Primitive for IntegerProduct {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        let (bytes, floats) = inputs.split_at(inputs.len().min(4));
        let [left, right, left_zero, right_zero] = exactly(bytes)?;
        let are_bytes =
            same(&[left, left_zero])?.is_byte() && same(&[right, right_zero])?.is_byte();
        ensure!(are_bytes, Unsupported, "it takes u8 or i8, not {left} and {right}");
        match floats {
            [] => Ok(Type::I32),
            _ => same(&[same(&exactly::<3>(floats)?)?, Type::F32]),
        }
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        Factors::rank(inputs)
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        Factors::place(inputs)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let factors = Factors::new(&inputs[0].layout, &inputs[1].layout)?;
        let columns = Layout::dense(&factors.stacked[factors.stacked.len() - 1..])?;
        let ([zero_points, scales, bias, _], engine) = (&mut *host.spare, &mut host.engine);
        let mut zero_points = room(zero_points, Type::I32, columns)?;
        engine.apply(Operator::Copy, &inputs[3..4], zero_points.reborrow())?;
        let mut options = MatMul::new().column_zero_points(zero_points.into_operand().values());
        let mut scale = 1.0;
        if let [left_scale, right_scales, biases] = &inputs[4..] {
            scale = left_scale.scalar()?.float() as f32;
            options = options
                .column_scales(engine.stage(right_scales, columns, scales)?.values())
                .bias(engine.stage(biases, columns, bias)?.values())
                .activation(self.activation);
        }
        let left = inputs[0].with(factors.left).array()?;
        let left = left.quantized(scale, inputs[2].scalar()?.integer() as i32)?;
        let operands: [Array<'_>; 2] = [left, inputs[1].with(factors.right).array()?];
        let (operator, operands) = match &self.packed {
            Some(packed) => (Operator::PackedMatMul(options, packed), &operands[..1]),
            None => (Operator::MatMul(options), &operands[..]),
        };
        let output = output.with(Layout::dense(&factors.stacked)?).array()?;
        Ok(operator.run_on(engine.backend, operands, output, engine.context)?)
    }
}

impl Attention {
    /// The shape of the masked scores.
    fn scores(inputs: &[Operand<'_>]) -> Result<Shape> {
        let are_matrices = inputs[..3].iter().all(|input| input.rank() >= 2);
        ensure!(are_matrices, Invalid, "queries, keys and values must have 2 axes or more");
        let scores = Factors::new(&inputs[0].layout, &inputs[1].layout)?.stacked;
        joint_shape([&scores[..]].into_iter().chain(inputs.get(3).map(Operand::shape)))
    }
}

impl Primitive for Attention {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        ensure!(matches!(inputs.len(), 3 | 4), Invalid, "it takes 3 or 4 inputs");
        native_float(same(inputs)?)
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        Outline::joint_rank(inputs)
    }

    /// It follows the queries, so that joining the heads again is a view.
    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        let shape =
            Factors::new(&Layout::strided(&Self::scores(inputs)?, &[])?, &inputs[2].layout)?
                .stacked;
        Layout::following(&shape, [&inputs[0].layout]).map(Place::New)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        // The library takes its shapes from the queries and the keys alone, but a mask may add to them.
        let (mut queries, mut keys) = (Self::scores(inputs)?, Shape::from(inputs[1].shape()));
        let (last, rank) = (queries.len() - 1, keys.len());
        keys[rank - 1] = std::mem::replace(&mut queries[last], keys[rank - 2]);
        let keys =
            inputs[1].layout.broadcast(&keys)?.permuted((0..rank - 2).chain([rank - 1, rank - 2]));
        let all = [
            inputs[0].broadcast(&queries)?,
            inputs[1].with(keys),
            inputs[2],
            inputs[inputs.len() - 1],
        ];
        host.engine.apply(Operator::Attention(self.0), &all[..inputs.len()], output)
    }
}
