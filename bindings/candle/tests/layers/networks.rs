//! Whole networks, both ways.

use candle_core::{DType, Device, Module, Result};
use candle_nn::VarBuilder;

use crate::assert_close;
use crate::layers::{Candle, Isolane};
use crate::models::Network;
use crate::values::{relative_error, seeded_parameters, uniform};

/// Unoptimized, candle takes minutes for a full image.
const SIZE: usize = if cfg!(debug_assertions) { 40 } else { 224 };

fn compare(theirs: Network<Candle>, ours: Network<Isolane>) -> Result<()> {
    let image = uniform(1, (1, 3, SIZE, SIZE), -2.0, 2.0)?;
    let (got, expected) = (ours.forward(&image)?, theirs.forward(&image)?);
    assert_close(&got, &expected);
    let other = ours.forward(&image.neg()?)?;
    assert!(relative_error(&other, &expected)? > 1e-2, "the logits must depend on the image");
    Ok(())
}

#[test]
fn seeded_mobilenet_v2_agrees() -> Result<()> {
    let vb = seeded_parameters();
    compare(Network::mobilenet_v2(&vb)?, Network::mobilenet_v2(&vb)?)
}

#[test]
#[ignore = "needs RESNET18_WEIGHTS, the path of timm/resnet18.a1_in1k's model.safetensors"]
fn trained_resnet_18_agrees() -> Result<()> {
    let path = std::env::var_os("RESNET18_WEIGHTS").expect("RESNET18_WEIGHTS must be set");
    let tensors = candle_core::safetensors::load(path, &Device::Cpu)?;
    let vb = VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu);
    compare(Network::resnet_18(&vb)?, Network::resnet_18(&vb)?)
}
