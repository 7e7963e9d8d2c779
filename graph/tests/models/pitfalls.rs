//! Mistakes that other engines have made. `patterns` and `opsets` have more.

use crate::checks::gives;

#[test]
fn an_average_in_ceil_mode_counts_the_padding_but_not_what_lies_past_it() {
    gives(
        "AveragePool ?f32[1,1,9]{1} kernel_shape=[7] strides=[3] pads=[3,3] ceil_mode=1 count_include_pad=1",
        "f32[1,1,4]{0.571429,1,0.857143,0.5}",
    );
}

#[test]
fn no_window_starts_in_the_padding() {
    gives(
        "x = Range 0.0 ?f32[]{25} 1.0; image = Reshape x [1,1,5,5]
        MaxPool image kernel_shape=[2,2] strides=[2,2] pads=[1,1,1,1] ceil_mode=1",
        "f32[1,1,3,3]{0,2,4,10,12,14,20,22,24}",
    );
}

#[test]
fn nearest_resizing_sees_an_exact_tie() {
    let resize = "x = Range 0.0 ?f32[]{20} 1.0; Resize x _ _ [6] nearest_mode";
    gives(&format!("{resize}=round_prefer_ceil"), "f32[6]{1,5,8,11,15,18}");
    gives(&format!("{resize}=round_prefer_floor"), "f32[6]{1,4,8,11,14,18}");
}

#[test]
fn a_variance_does_not_cancel() {
    for norm in [
        "LayerNormalization x f32[4]{1}",
        "InstanceNormalization x f32[1]{1} f32[1]{0}",
        "m = ReduceMean x [-1]; d = Sub x m; s = Mul d d; v = ReduceMean s [-1]; e = Add v 0.00001
        r = Sqrt e; Div d r",
    ] {
        gives(
            &format!("input x f32[1,1,4]{{40000,40001,40002,40003}}; {norm}"),
            "f32[1,1,4]{-1.34164,-0.44721,0.44721,1.34164}",
        );
    }
}

#[test]
fn negative_pads_crop() {
    gives("Pad ?f32[4]{1,2,3,4} [-1,2]", "f32[5]{2,3,4,0,0}");
    gives(
        "x = Pad ?f32[1,1,4]{1,2,3,4} [0,0,-1,0,0,2]; Conv x f32[1,1,2]{1}",
        "f32[1,1,4]{5,7,4,0}",
    );
}

#[test]
fn softmax_takes_masked_and_large_rows() {
    gives("Softmax ?f32[3]{-inf,0,-inf}", "f32[3]{0,1,0}");
    gives("Softmax ?f32[2]{1e4}", "f32[2]{0.5}");
    gives("LogSoftmax ?f32[3]{-inf,0,-inf}", "f32[3]{-inf,0,-inf}");
    gives(
        "s = MatMul ?f32[1,2] ?f32[2,3]; m = Add s f32[3]{-inf,0,-inf}; p = Softmax m
        MatMul p ?f32[3,1]{1,2,3}",
        "f32[1,1]{2}",
    );
}

#[test]
fn fusing_spares_a_value_that_is_an_output_or_has_a_second_reader() {
    let layer = "c = Conv ?f32[1,1,2]{-1,2} f32[1,1,1]{3}";
    gives(&format!("{layer}; y = Relu c; output y c"), "f32[1,1,2]{0,6} f32[1,1,2]{-3,6}");
    gives(&format!("{layer}; y = Mul c 2.0; output y c"), "f32[1,1,2]{-6,12} f32[1,1,2]{-3,6}");
    gives(&format!("{layer}; r = Relu c; Add r c"), "f32[1,1,2]{-3,12}");
    gives(&format!("{layer}; Add c c"), "f32[1,1,2]{-6,12}");
    gives("input x f32[1]{0}; s = Sigmoid x; y = Mul x s; output y s", "f32[1]{0} f32[1]{0.5}");
}

#[test]
fn a_shift_before_a_layer_does_not_reach_its_padding() {
    for (shift, needed) in [("10.0", "{44,66,44}"), ("f32[2,1]{10,20}", "{64,96,64}")] {
        gives(
            &format!("x = Add ?f32[1,2,3]{{1}} {shift}; Conv x f32[1,2,3]{{1}} pads=[1,1]"),
            &format!("f32[1,1,3]{needed}"),
        );
    }
    gives(
        "x = Pad ?f32[1,1,1]{1} [0,0,1,0,0,1]; s = Add x 10.0; Conv s f32[1,1,3]{1} pads=[1,1]",
        "f32[1,1,3]{21,31,21}",
    );
    gives("x = Pad ?f32[1,1,1]{1} [0,0,1,0,0,1] 5.0; Conv x f32[1,1,3]{1}", "f32[1,1,1]{11}");
}

#[test]
fn a_constant_that_broadcasts_is_not_folded_away() {
    gives(
        "c = Conv ?f32[1,1,2]{1,2} f32[2,1,1]{1,10}; Mul c f32[2]{1,-1}",
        "f32[1,2,2]{1,-2,10,-20}",
    );
    gives("c = Conv ?f32[1,1,1]{2} f32[1,1,1]{3}; Add c f32[2,1]{1,2}", "f32[1,2,1]{7,8}");
    gives("c = MatMul ?f32[1]{2} f32[1,1]{3}; Add c f32[1,1,1]{1}", "f32[1,1,1]{7}");
    gives("x = Mul ?f32[1,1,1]{2} f32[2,1]{1,2}; Conv x f32[1,2,1]{1}", "f32[1,1,1]{6}");
}
