//! `run`, `inspect` and `compile` on ONNX files, which are encoded by hand.

use serde_json::json;

use crate::Folder;
use crate::arrays::npy;
use crate::models::floats;

/// A protobuf field of fewer than 16,384 bytes.
fn field(number: u8, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let (bytes, len) = (bytes.as_ref(), bytes.as_ref().len());
    [&[number << 3 | 2, len as u8 | 0x80, (len >> 7) as u8], bytes].concat()
}

/// A protobuf field below 128.
fn integer(number: u8, value: u8) -> Vec<u8> {
    vec![number << 3, value]
}

/// f32 of shape `[n, 2]`.
fn port(name: &str) -> Vec<u8> {
    let shape = [field(1, field(2, "n")), field(1, integer(1, 2))].concat();
    [field(1, name), field(2, field(1, [integer(1, 1), field(2, shape)].concat()))].concat()
}

/// A folder with a model that applies each operator in turn, from `v0` on.
fn chain(operators: &[&str]) -> Folder {
    let value = |index: usize| format!("v{index}");
    let mut graph = [field(11, port(&value(0))), field(12, port(&value(operators.len())))].concat();
    for (index, operator) in operators.iter().enumerate() {
        let node = [field(1, value(index)), field(2, value(index + 1)), field(4, operator)];
        graph.extend(field(1, node.concat()));
    }
    let folder = Folder::new();
    folder.write("m.onnx", [integer(1, 8), field(7, graph), field(8, integer(2, 13))].concat());
    folder
}

#[test]
fn a_compiled_model_gives_the_bits_of_its_source() {
    let folder = chain(&["Neg", "Relu"]);
    folder.write("x.npy", npy(&[2, 2], &[1, -2, -3, 4]));
    let options = "--numerics literal --shape v0=5,2 --no-winograd";
    let report = folder.report(&format!("run m.onnx {options} --input v0=x.npy --outputs y.npz"));
    assert_eq!(folder.output("v2").2, floats(&[0.0, 2.0, 3.0, 0.0]));
    assert_eq!(folder.succeeds(&format!("compile m.onnx {options} --output saved")), "");
    let again = folder.report("run saved --input v0=x.npy --once --backend portable");
    assert_eq!((&again["digest"], &again["numerics"]), (&report["digest"], &json!("literal")));
    assert_eq!(folder.report("inspect saved")["format"], "saved");
    folder.fails(
        "compile m.onnx --shape x=1 --output saved",
        1,
        "m.onnx: a shape is given for `x`",
    );
}

#[test]
fn the_seed_reaches_the_models_own_noise() {
    let folder = chain(&["RandomNormalLike"]);
    let digest = |options: &str| folder.report(&format!("run m.onnx {options}"))["digest"].clone();
    assert_eq!(digest("--seed 7"), digest("--seed 7 --once"));
    assert_ne!(digest("--seed 7 --once"), digest("--seed 8 --once"));
}

#[test]
fn inspect_lists_ports_operators_and_steps() {
    let report = chain(&["Neg", "Relu", "Neg"]).report("inspect m.onnx");
    assert_eq!(report["inputs"], json!([{ "name": "v0", "type": "f32", "shape": ["n", 2] }]));
    assert_eq!(report["operators"], json!({ "Neg": 2, "Relu": 1 }));
    assert_eq!((&report["opset"], &report["unsupported"]), (&json!(13), &json!([])));
    assert!(report["plan"][0].is_object() && report["error"].is_null(), "{report}");
}

#[test]
fn inspect_surveys_a_model_that_cannot_be_loaded() {
    let folder = chain(&["Levitate", "Relu", "Vanish\u{1b}"]);
    folder.fails("inspect m.onnx", 1, "error: m.onnx: ");
    folder.fails("run m.onnx", 1, "Levitate");
    #[cfg(unix)]
    folder.fails("inspect /dev/null", 1, "it must be a regular file");
    let stdout =
        |arguments| String::from_utf8(folder.command(arguments).output().unwrap().stdout).unwrap();
    let text = stdout("inspect m.onnx");
    assert!(text.contains("unsupported\nLevitate\nVanish") && !text.contains('\u{1b}'), "{text}");
    let report: serde_json::Value = serde_json::from_str(&stdout("inspect m.onnx --json")).unwrap();
    assert_eq!(report["unsupported"].as_array().unwrap().len(), 2);
    assert!(report["plan"].is_null() && report["error"].is_string(), "{report}");
}

#[test]
fn inspect_prints_the_table_of_operators() {
    let table = Folder::new().succeeds("inspect --operators");

    assert_eq!(table.lines().count(), 2 + isolane_graph::onnx::operators().count());
    assert!(table.contains("\n| Conv | "), "{table}");
    Folder::new().fails("inspect", 2, "<MODEL>");
}

#[test]
fn no_output_replaces_a_models_external_data() {
    let location = field(13, [field(1, "location"), field(2, "data")].concat());
    let tensor =
        [integer(1, 1), integer(1, 2), integer(2, 1), field(8, "w"), location, integer(14, 1)];
    let graph = [field(5, tensor.concat()), field(12, port("w"))].concat();
    let (folder, data) = (Folder::new(), floats(&[1.0, 2.0]));
    folder.write("m.onnx", [field(7, graph), field(8, integer(2, 13))].concat());
    folder.write("data", &data);
    for command in ["run m.onnx --outputs data", "compile m.onnx --output data"] {
        folder.fails(command, 1, "the same file as the model's data");
    }
    assert_eq!(folder.read("data"), data);
}

#[test]
fn compiling_compresses_and_reports_the_change() {
    let weights =
        floats(&Vec::from_iter((0..2 * 1024).map(|index| (index * 37 % 101) as f32 / 50.0 - 1.0)));
    let matrix =
        [integer(1, 2), vec![1 << 3, 0x80, 8], integer(2, 1), field(8, "w"), field(9, weights)];
    let node = [field(1, "x"), field(1, "w"), field(2, "y"), field(4, "MatMul")];
    let graph = [
        field(11, port("x")),
        field(12, field(1, "y")),
        field(5, matrix.concat()),
        field(1, node.concat()),
    ];
    let folder = Folder::new();
    folder.write(
        "m.onnx",
        [integer(1, 8), field(7, graph.concat()), field(8, integer(2, 13))].concat(),
    );

    let report = folder.report("compile m.onnx --compress bf16 --output saved");
    assert_eq!(report["model_bytes"], folder.read("m.onnx").len());
    assert_eq!(
        (&report["saved_bytes"], &report["seeded"]),
        (&json!(folder.read("saved").len()), &json!(["x"]))
    );
    assert!(
        (1e-4..4e-3).contains(&report["outputs"][0]["relative_change"].as_f64().unwrap()),
        "{report}"
    );
    assert!(folder.succeeds("inspect saved").contains("bf16_to_f32"));
    assert!(
        folder
            .succeeds("compile m.onnx --compress int4 --block 8 --output saved")
            .contains("largest change")
    );

    folder.fails("compile saved --compress int8 --output again", 1, "takes no --compress");
    folder.fails(
        "compile m.onnx --compress int8 --block 8 --output saved",
        1,
        "only for --compress int4",
    );
    folder.fails("compile m.onnx --compress int4 --block 7 --output saved", 1, "length is 7");
    folder.fails("compile m.onnx --block 8 --output saved", 2, "--compress");
}
