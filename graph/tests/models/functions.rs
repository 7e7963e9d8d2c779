//! Functions that a model defines.

use isolane_graph::ErrorKind::{Invalid, Limit};

use crate::checks::{gives, is_refused};

const LEAKY: &str = "function Leaky slope=0.5 body={ input x; LeakyRelu x alpha=@slope }";

#[test]
fn attributes_come_from_the_call_the_function_or_the_operator() {
    gives(&format!("{LEAKY}; local.Leaky ?f32[1]{{-8}} slope=0.25"), "[-2.0]");
    gives(&format!("{LEAKY}; local.Leaky ?f32[1]{{-8}}"), "[-4.0]");
    gives(&format!("{}; local.Leaky ?f32[1]{{-8}}", LEAKY.replace("slope=0.5", "")), "[-0.08]");
}

#[test]
fn calls_nest_and_have_names_of_their_own() {
    let twice =
        "function Twice body={ input y; x = local.Leaky y slope=@first; z = local.Leaky x }";
    gives(
        &format!(
            "{LEAKY}; {twice}; x = local.Twice ?f32[1]{{-8}} first=0.25; y = local.Twice x; output x y"
        ),
        "[-1.0] [-0.25]",
    );
    is_refused(
        "function F body={ Neg x }; input x f32[1]; local.F",
        Invalid,
        &["(local.F)", "`x`"],
    );
}

#[test]
fn inputs_and_outputs_may_be_left_out() {
    let function = "function F body={ input x; input low; a = Clip x low; b = Neg a; output a b }";
    gives(&format!("{function}; local.F ?f32[1]{{-8}}"), "[-8.0]");
    gives(&format!("{function}; a b = local.F ?f32[1]{{-8}} 1.0"), "[1.0] [-1.0]");
    is_refused(&format!("{function}; local.F 1.0 1.0 1.0"), Invalid, &["3 inputs"]);
}

#[test]
fn a_branch_sees_the_attributes_of_its_function() {
    gives(
        "function F body={ input c; If c then_branch={ Constant value_int=@k } else_branch={ Neg 1 } }
        local.F ?bool[]{1} k=7",
        "7",
    );
}

#[test]
fn recursion_is_refused() {
    is_refused("function F body={ local.F }; local.F", Limit, &["(local.F)", "nested"]);
    is_refused(
        "function F body={ local.G }; function G body={ local.F }; local.F",
        Limit,
        &["nested"],
    );
}

#[test]
fn exponential_expansion_is_refused() {
    let level = |at| format!("function F{at} body={{ a = local.F{0}; b = local.F{0} }}\n", at + 1);
    let levels = |count| (0..count).map(level).collect::<String>();
    let many = "function F30 body={ Constant value_int=1 }";
    is_refused(&format!("{} {many}; local.F0", levels(30)), Limit, &["nodes", "expanded"]);
    // With a large last one, the limit on bytes comes long before that on nodes.
    let large = "function F15 unused=u8[200000]{0} body={ Constant value_int=1 }";
    is_refused(&format!("{} {large}; local.F0", levels(15)), Limit, &["more than its size"]);
}
