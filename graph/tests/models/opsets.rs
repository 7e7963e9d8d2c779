//! Both sides of the changes between opsets.

use isolane_graph::ErrorKind::{Invalid, Unsupported};

use crate::checks::{gives, is_refused};

const X: &str = "input x f32[1,2,2]{1,2,3,4}";

#[test]
fn attributes_become_inputs() {
    for (opset, old, new, needed) in [
        (
            9,
            "Upsample x scales=[1.0,1.0,2.0]",
            "Upsample x [1.0,1.0,2.0]",
            "f32[1,2,4]{1,1,2,2,3,3,4,4}",
        ),
        (10, "Slice x starts=[1] ends=[9] axes=[2]", "Slice x [1] [9] [2]", "f32[1,2,1]{2,4}"),
        (10, "v i = TopK x k=1", "v i = TopK x [1]", "f32[1,2,1]{2,4} i64[1,2,1]{1}"),
        (11, "Clip x min=2.0 max=3.0", "Clip x 2.0 3.0", "f32[1,2,2]{2,2,3,3}"),
        (
            11,
            "Pad x pads=[0,0,1,0,0,0] value=9.0",
            "Pad x [0,0,1,0,0,0] 9.0",
            "f32[1,2,3]{9,1,2,9,3,4}",
        ),
        (13, "Squeeze x axes=[0]", "Squeeze x [0]", "f32[2,2]{1,2,3,4}"),
        (13, "Unsqueeze x axes=[-1]", "Unsqueeze x [-1]", "f32[1,2,2,1]{1,2,3,4}"),
        (
            13,
            "a b = Split x axis=1 split=[1,1]",
            "a b = Split x [1,1] axis=1",
            "f32[1,1,2]{1,2} f32[1,1,2]{3,4}",
        ),
        (13, "ReduceSum x axes=[1]", "ReduceSum x [1]", "f32[1,1,2]{4,6}"),
        (18, "ReduceMean x axes=[1]", "ReduceMean x [1]", "f32[1,1,2]{2,3}"),
        (18, "ReduceMax x axes=[2] keepdims=0", "ReduceMax x [2] keepdims=0", "f32[1,2]{2,4}"),
        (18, "ReduceSumSquare x axes=[2]", "ReduceSumSquare x [2]", "f32[1,2,1]{5,25}"),
    ] {
        gives(&format!("opset {}; {X}; {old}", opset - 1), needed);
        gives(&format!("opset {opset}; {X}; {new}"), needed);
    }
}

#[test]
fn the_other_sides_form_is_refused() {
    for (text, cause) in [
        ("opset 11; Clip x min=2.0", "`min`"),
        ("opset 10; Clip x 2.0", "input 1"),
        ("opset 13; ReduceSum x axes=[1]", "`axes`"),
        ("opset 17; ReduceMean x [1]", "input 1"),
        ("opset 13; Squeeze x axes=[0]", "`axes`"),
    ] {
        is_refused(&format!("{X}; {text}"), Unsupported, &["node `y`", cause]);
    }
}

#[test]
fn softmax_flattens_from_axis_1_until_opset_13() {
    gives("opset 12; Softmax ?f32[1,2,2]{0}", "f32[1,2,2]{0.25}");
    gives("opset 13; Softmax ?f32[1,2,2]{0}", "f32[1,2,2]{0.5}");
    gives("opset 12; LogSoftmax ?f32[2,2]{0} axis=0", "f32[2,2]{-1.386294}");
    gives("opset 13; LogSoftmax ?f32[2,2]{0} axis=0", "f32[2,2]{-0.693147}");
    gives(&format!("opset 12; {X}; Hardmax x"), "f32[1,2,2]{0,0,0,1}");
    gives(&format!("opset 13; {X}; Hardmax x"), "f32[1,2,2]{0,1,0,1}");
}

#[test]
fn resizing_has_half_pixel_coordinates_from_opset_11() {
    gives("opset 10; Resize ?f32[2]{0,4} [2.0] mode=linear", "f32[4]{0,2,4,4}");
    gives("opset 11; Resize ?f32[2]{0,4} f32[0] [2.0] mode=linear", "f32[4]{0,1,3,4}");
}

#[test]
fn a_group_norm_has_a_scale_for_each_channel_from_opset_21() {
    let norm = "GroupNormalization ?f32[1,2,1]{-9,9}";
    gives(&format!("opset 18; {norm} [2.0] [1.0] num_groups=1"), "f32[1,2,1]{-1,3}");
    gives(&format!("opset 21; {norm} [2.0,3.0] [1.0,0.0] num_groups=1"), "f32[1,2,1]{-1,3}");
}

#[test]
fn a_dropouts_mask_is_bool_from_opset_10() {
    gives("opset 9; y mask = Dropout ?f32[1]{3}", "f32[1]{3} f32[1]{1}");
    gives("opset 10; y mask = Dropout ?f32[1]{3}", "f32[1]{3} bool[1]{1}");
}

#[test]
fn a_split_may_be_uneven_from_opset_18() {
    gives("opset 18; a b = Split ?f32[3]{1,2,3} num_outputs=2", "f32[2]{1,2} f32[1]{3}");
    is_refused("opset 17; a b = Split ?f32[3]", Invalid, &["(Split)", "add up"]);
}

#[test]
fn opsets_without_the_operator_are_refused() {
    gives("opset 20; Gelu ?f32[1]{1}", "f32[1]{0.841345}");
    is_refused("opset 19; Gelu ?f32[1]", Invalid, &["(Gelu)", "opset 20"]);
    is_refused("opset 6; Relu ?f32[1]", Unsupported, &["opset is 6"]);
    is_refused("opset 999; Relu ?f32[1]", Unsupported, &["opset is 999"]);
}
