//! Layers whose weights stay compressed.

use std::ffi::c_void;

use isolane::codec::BlockLayout;
use isolane::untyped::AnyConv2d;
use isolane::{CompressedWeights, WeightLayout, Weights};

use crate::call::Call;
use crate::codec::Range;
use crate::conv::Conv;
use crate::fields::{Choices, growable, load, unused};
use crate::params::Params;
use crate::status::{Failure, Result, Status, enter};
use crate::tensor::{WEIGHT_LAYOUTS, type_name};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Coding {
    Bf16,
    Range,
    Int8,
    /// Of so many bits.
    Blocks(usize),
}

pub(crate) const CODECS: Choices<Coding> = Choices(&[
    ("ISOLANE_CODEC_BF16", 0, Coding::Bf16),
    ("ISOLANE_CODEC_RANGE_U8", 1, Coding::Range),
    ("ISOLANE_CODEC_I8", 2, Coding::Int8),
    ("ISOLANE_CODEC_BLOCKS_4", 3, Coding::Blocks(4)),
    ("ISOLANE_CODEC_BLOCKS_8", 4, Coding::Blocks(8)),
]);

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct RawCompressed {
    pub(crate) size: usize,
    pub(crate) codes: *const c_void,
    pub(crate) codes_len: usize,
    pub(crate) scales: *const f32,
    pub(crate) scales_len: usize,
    pub(crate) zero_points: *const u8,
    pub(crate) zero_points_len: usize,
    pub(crate) block: usize,
    pub(crate) range: Range,
    pub(crate) codec: i32,
    pub(crate) layout: i32,
}
growable!(RawCompressed, first ended with layout: i32);

impl RawCompressed {
    /// Refuses the fields that its codec would ignore.
    fn check(&self, coding: Coding, layout: Option<WeightLayout>) -> Result<WeightLayout> {
        const WHY: &str = "with this codec";
        let is_blocked = matches!(coding, Coding::Blocks(_));
        if !is_blocked {
            unused("weights.block", self.block, WHY)?;
            unused("weights.zero_points_len", self.zero_points_len, WHY)?;
        }
        if matches!(coding, Coding::Bf16 | Coding::Range) {
            unused("weights.scales_len", self.scales_len, WHY)?;
        }
        if coding != Coding::Range {
            unused("weights.range", [self.range.min, self.range.max], WHY)?;
        }
        let needed = if is_blocked { "ISOLANE_WEIGHTS_OHWI for blocks" } else { "unpacked" };
        (layout.filter(|&layout| !is_blocked || layout == WeightLayout::Ohwi)).ok_or_else(|| {
            Failure::unsupported("weights.layout", WEIGHT_LAYOUTS.of(layout).0, needed)
        })
    }

    unsafe fn view<'a>(&self, call: &mut Call, params: &Params) -> Result<CompressedWeights<'a>> {
        let coding = CODECS.get("weights.codec", self.codec)?;
        let layout = self.check(coding, WEIGHT_LAYOUTS.get("weights.layout", self.layout)?)?;
        let (name, codes, len) = ("weights.codes", self.codes, self.codes_len);
        // SAFETY: the caller keeps the header's rules for pointers.
        unsafe {
            let scales = call.slice("weights.scales", self.scales, self.scales_len)?;
            Ok(match coding {
                Coding::Bf16 => CompressedWeights::bf16(Weights::new(
                    call.slice(name, codes.cast(), len)?,
                    layout,
                )),
                Coding::Range => CompressedWeights::range(
                    Weights::new(call.slice(name, codes.cast(), len)?, layout),
                    self.range.into(),
                ),
                Coding::Int8 => CompressedWeights::int8(
                    Weights::new(call.slice(name, codes.cast(), len)?, layout),
                    scales,
                ),
                Coding::Blocks(bits) => {
                    let inputs = params.input_channels.div_ceil(params.groups.max(1));
                    let depth = params.kernel.into_iter().fold(inputs, usize::saturating_mul);
                    let blocks =
                        BlockLayout::new(bits, [params.output_channels, depth], self.block)?;
                    let zero_points = call.optional_slice(
                        "weights.zero_points",
                        self.zero_points,
                        self.zero_points_len,
                    )?;
                    CompressedWeights::blocks(
                        blocks,
                        call.slice(name, codes.cast(), len)?,
                        scales,
                        zero_points,
                    )
                }
            })
        }
    }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_conv2d_create_compressed(
    params: *const Params,
    weights: *const RawCompressed,
    bias: *const f32,
    bias_len: usize,
    conv: *mut *mut Conv,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let conv = call.out_handle("conv", conv)?;
        let (params, weights) = (load("params", params)?, load("weights", weights)?);
        let (layer, [input, output]) = (params.builder()?, params.types()?);
        if !input.is_float() || output != input {
            return Err(Failure::unsupported(
                "(params.input_type, params.output_type)",
                format_args!("({}, {})", type_name(input), type_name(output)),
                "one float type, for compressed weights",
            ));
        }
        let (weights, bias) =
            (weights.view(call, &params)?, call.optional_slice("bias", bias, bias_len)?);
        conv.give(AnyConv2d::compressed(&layer, input, weights, bias)?.into());
        Ok(())
    })
}
