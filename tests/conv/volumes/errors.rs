//! What 3-D layers refuse.

use isolane::{
    Algorithm, Context, Conv2d, Conv3d, Depth, PadMode, Padding, Pool2d, Tensor, Volume, VolumeBuf,
    Weights, Window,
};

use crate::errors::refused;

#[test]
fn descriptions() {
    let (layer, weights) = (Conv2d::builder([1, 2], 1, 1), Weights::hwio(&[1.0; 4]));
    for (depth, words) in [
        (Depth::new(0), "the kernel depth is 0"),
        (Depth::new(2).stride(0), "the stride in depth is 0"),
        (Depth::new(2).dilation(0), "the dilation in depth is 0"),
        (Depth::new(2).dilation(usize::MAX), "the dilated kernel overflows"),
        (Depth::new(2).output_padding(1), "the output padding in depth is 1"),
        (Depth::new(3), "has length 4, but must have length 6"),
        (Depth::new(1 << 24), "depth x height x width is 33554432"),
        (Depth::new(usize::MAX), "the kernel's size overflows"),
    ] {
        refused(layer.with_depth(depth).plan(weights, None), words);
    }
    let phases = layer.transposed([0; 2]).with_depth(Depth::new(1 << 17).stride(1 << 17));
    refused(phases.plan(weights, None), "the number of phases");
    let pointwise = Conv2d::builder([1, 1], 1, 1).algorithm(Algorithm::Winograd2x2);
    refused(
        pointwise.with_depth(Depth::new(4)).plan(weights, None),
        "the algorithm is Winograd2x2",
    );
    let weights = Weights::hwio(&[1.0, 1.0, f32::NAN, 1.0]);
    refused(layer.with_depth(Depth::new(2)).plan(weights, None), "weights[2] is NaN");
}

#[test]
fn shapes() {
    let (layer, weights) = (Conv2d::builder([1, 1], 1, 1), Weights::hwio(&[1.0; 3]));
    let conv = layer.with_depth(Depth::new(3)).plan(weights, None).unwrap();
    refused(conv.output_shape([1, 2, 1, 1, 1]), "the kernel's depth is 3");
    refused(conv.output_shape([1, 0, 1, 1, 1]), "the depth is 0");
    refused(conv.output_shape([1, 3, 1, 1, 2]), "the input's channel count is 2");
    refused(conv.output_shape([usize::MAX, 3, 1, 1, 1]), "the volume's size overflows");
    let of = |layer: isolane::Conv2dBuilder, depth| {
        layer.with_depth(depth).plan(weights, None).unwrap().output_shape([1, 3, 1, 1, 1])
    };
    refused(of(layer.transposed([0; 2]), Depth::new(3).padding(5, 0)), "the output's depth");
    refused(of(layer.pad_mode(PadMode::Reflect), Depth::new(3).padding(3, 0)), "on axis 1");
    refused(of(layer.padding(Padding::Explicit([-2, 0, 0, 0])), Depth::new(3)), "of axis 2");

    let (input, context) =
        (Volume::ndhwc(&[0.0; 4], [1, 4, 1, 1, 1]).unwrap(), &mut Context::new());
    let [mut right, mut wrong] =
        [[1, 2, 1, 1, 1], [2, 1, 1, 1, 1]].map(|it| VolumeBuf::zeros(it).unwrap());
    let needed = "has shape [2, 1, 1, 1, 1], but must have shape [1, 2, 1, 1, 1]";
    refused(conv.run_into(input, &mut wrong, context), needed);
    refused(conv.run_with_residual(input, &wrong, &mut right, context), needed);
    refused(conv.run_into(input, &mut right, &mut Context::new().workspace(&mut [])), "workspace");
    let pool = Pool2d::max(Window::new([1, 1]));
    refused(pool.with_depth(Depth::new(3)).run_into(input, &mut wrong, context), needed);
    refused(pool.with_depth(Depth::new(5)).run(input), "the kernel's depth is 5");
    refused(
        Volume::of_slices(Tensor::nhwc(&[0.0; 4], [4, 1, 1, 1]).unwrap(), 3),
        "a multiple of the depth",
    );
}

#[test]
fn vast_strides_and_pads_cost_nothing() {
    let (vast, input) = (
        1 << 30.min(usize::BITS - 4),
        Volume::ndhwc(&[1.0, 2.0, 3.0, 4.0], [1, 2, 1, 1, 2]).unwrap(),
    );
    let depth = Depth::new(2).stride(vast).dilation(vast).padding(vast as isize, vast as isize);
    for groups in [1, 2] {
        let weights = [[1.0, 0.0, 0.0, 1.0].repeat(2), vec![1.0; 4]];
        let layer =
            Conv2d::builder([1, 1], 2, 2).groups(groups).stride([vast; 2]).with_depth(depth);
        let conv = layer.plan(Weights::hwio(&weights[groups - 1]), None).unwrap();
        assert_eq!(conv.run(input).unwrap().data(), [1.0, 2.0, 1.0, 2.0]);
    }
}

#[test]
fn saved_plans() {
    let (layer, weights) = (Conv2d::builder([1, 2], 2, 2).groups(2), Weights::hwio(&[1.0; 8]));
    let saved = layer.with_depth(Depth::new(2)).plan(weights, None).unwrap().save().unwrap();
    refused(Conv2d::<f32>::load(&saved), "is a 3-D layer of f32, but is being loaded as a layer");

    // With a right checksum, a changed description is refused or is another layer that runs.
    let input = VolumeBuf::zeros([1, 3, 3, 3, 2]).unwrap();
    for (index, change) in (0..saved.len() - 4).flat_map(|index| [(index, 1), (index, 3)]) {
        let mut bytes = saved[..saved.len() - 4].to_vec();
        bytes[index] ^= change;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        let Ok(conv) = Conv3d::<f32>::load(&bytes) else { continue };
        if conv.output_shape(input.shape()).is_ok_and(|shape| shape.iter().all(|&len| len < 9)) {
            conv.run(&input).unwrap();
        }
    }
}
