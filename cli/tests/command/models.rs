//! `run`, `inspect` and `compile` on saved models.

use std::io::{Cursor, Read, Write};

use isolane::{Binary, Padding, Reduction, f16};
use isolane_graph::{ArrayView, Conv, Dimension, Graph, Model, Node, Numerics, Options, Type};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::Folder;
use crate::arrays::{npy, npy_bytes};

const ODD_NAME: &str = "a/b:0=é,c";

impl Folder {
    #[track_caller]
    pub(crate) fn report(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.succeeds(&format!("{arguments} --json"))).unwrap()
    }

    fn save(&self, graph: Graph, options: &Options) {
        self.write("model", Model::new(graph, options).unwrap().save().unwrap());
    }

    /// The type string, shape and data of an array in `y.npz`.
    pub(crate) fn output(&self, name: &str) -> (String, Vec<u64>, Vec<u8>) {
        let (mut archive, mut file) =
            (ZipArchive::new(Cursor::new(self.read("y.npz"))).unwrap(), Vec::new());
        archive.by_name(&format!("{name}.npy")).unwrap().read_to_end(&mut file).unwrap();
        let mut data = &file[..];
        let header = npyz::NpyHeader::from_reader(&mut data).unwrap();
        (header.dtype().descr().replace('\'', ""), header.shape().to_vec(), data.to_vec())
    }
}

pub(crate) fn floats(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// Such as `batch,3`.
fn input(graph: &mut Graph, name: &str, element: Type, shape: &str) -> Node {
    let dimension = |len: &str| len.parse().map_or(Dimension::Open(len.into()), Dimension::Fixed);
    let shape: Vec<_> = shape.split_terminator(',').map(dimension).collect();
    graph.input(name, element, Some(&shape)).unwrap()
}

/// A folder with a model whose outputs are its inputs.
fn echo(inputs: &[(&str, Type, &str)]) -> Folder {
    let (folder, mut graph) = (Folder::new(), Graph::new());
    for &(name, element, shape) in inputs {
        let node = input(&mut graph, name, element, shape);
        graph.output(name, node).unwrap();
    }
    folder.save(graph, &Options::new());
    folder
}

/// With ZIP64's fields throughout.
fn archive(members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default()
        .compression_method(zip::CompressionMethod::Stored)
        .large_file(true);
    for (name, bytes) in members {
        archive.start_file(name, options).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn hexadecimal_sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn every_type_passes_through_numpys_archives() {
    use Type::*;
    let codes = "b1 u1 i1 u2 i2 u4 i4 u8 i8 f2 f4 f8".split(' ');
    let types: Vec<_> =
        codes.zip([Bool, U8, I8, U16, I16, U32, I32, U64, I64, F16, F32, F64]).collect();
    let mut inputs: Vec<_> = types.iter().map(|&(code, element)| (code, element, "2,3")).collect();
    inputs.extend([(ODD_NAME, I16, "2,n"), ("scalar", F64, ""), ("empty", F32, "rows,3")]);
    let folder = echo(&inputs);
    folder.write("plain.npz", include_bytes!("../archives/plain.npz"));
    folder.write("compressed.npz", include_bytes!("../archives/compressed.npz"));

    let report = folder.report("run model --inputs plain.npz --outputs y.npz --once");
    assert_eq!(report["seeded"], json!([]));
    assert_eq!(report["outputs"][12], json!({ "name": ODD_NAME, "type": "i16", "shape": [2, 3] }));
    for (code, element) in types {
        let bytes = |value: u8| match element {
            Bool => vec![value.min(1)],
            F16 => f16::from(value).to_le_bytes().into(),
            F32 => f32::from(value).to_le_bytes().into(),
            F64 => f64::from(value).to_le_bytes().into(),
            _ => u64::from(value).to_le_bytes()[..element.size()].into(),
        };
        let order = if element.size() == 1 { '|' } else { '<' };
        assert_eq!(
            folder.output(code),
            (format!("{order}{code}"), vec![2, 3], (0..6).flat_map(bytes).collect())
        );
    }
    assert_eq!(folder.output(ODD_NAME), folder.output("i2"));
    assert_eq!(folder.output("scalar"), ("<f8".into(), vec![], 2.5_f64.to_le_bytes().into()));
    assert_eq!(folder.output("empty"), ("<f4".into(), vec![0, 3], vec![]));

    for source in ["compressed.npz", "y.npz"] {
        folder.succeeds(&format!(
            "run model --inputs {source} --outputs z.npz --once --backend portable"
        ));
        assert!(folder.read("z.npz") == folder.read("y.npz"), "{source}");
    }
}

#[test]
fn the_outputs_are_the_same_bytes_on_every_machine() {
    let folder = echo(&[("x", Type::F32, "2")]);
    folder.write(
        "x.npz",
        archive(&[("x.npy", npy_bytes(1, "<f4", "False", &[2], &floats(&[-f32::NAN, 1.0])))]),
    );
    let report = folder.report("run model --inputs x.npz --outputs y.npz --threads 2");
    let data = floats(&[f32::from_bits(0x7fc0_0000), 1.0]);
    assert_eq!(folder.output("x").2, data);
    assert_eq!(report["digest"], hexadecimal_sha256(&data));
    assert_eq!(hexadecimal_sha256(&folder.read("y.npz"))[..16], *"b52f25254f6ab83b");
    assert_eq!((&report["threads"], &report["numerics"]), (&json!(2), &json!("fast")));
    for key in ["milliseconds", "first_milliseconds", "load_milliseconds"] {
        assert!(report[key].is_f64(), "{report}");
    }
}

#[test]
fn a_name_and_its_file_may_both_hold_an_equals_sign() {
    let folder = echo(&[(ODD_NAME, Type::F32, "n"), ("a/b:0", Type::F32, "m")]);
    folder.write("x=1.npy", npy(&[2], &[3, 4]));
    let report =
        folder.report(&format!("run model --input {ODD_NAME}=x=1.npy --outputs y.npz --once"));
    assert_eq!(folder.output(ODD_NAME).2, floats(&[3.0, 4.0]));
    assert_eq!(report["seeded"][0]["name"], "a/b:0");
    let report =
        folder.report(&format!("run model --input a/b:0=x=1.npy --shape {ODD_NAME}=5 --once"));
    assert_eq!(report["seeded"], json!([{ "name": ODD_NAME, "type": "f32", "shape": [5] }]));
}

#[test]
fn missing_inputs_are_seeded_and_it_says_so() {
    let folder = echo(&[
        ("ids", Type::I64, "batch,len"),
        ("mask", Type::Bool, "batch,len"),
        ("x", Type::F32, "n,3,w"),
    ]);
    let report = folder.report("run model --once --outputs y.npz");
    assert_eq!(folder.output("ids").2, 1_i64.to_le_bytes().repeat(64));
    assert_eq!(folder.output("mask").2, [1; 64]);
    assert_eq!(folder.output("x").1, [1, 3, 64]);
    assert_eq!(report["digest"], folder.report("run model --once --seed 0")["digest"]);
    assert_ne!(report["digest"], folder.report("run model --once --seed 1")["digest"]);
    assert_eq!(folder.succeeds("run model --once").matches("not given: seeded").count(), 3);

    let before = folder.output("x");
    folder.write("ids.npy", npy_bytes(1, "<i8", "False", &[2, 1], &[0; 16]));
    folder.succeeds("run model --once --input ids=ids.npy --outputs y.npz");
    assert_eq!((folder.output("mask").1, folder.output("x")), (vec![2, 1], before));
    assert_eq!(
        folder.report("run model --once --shape mask=3,5")["seeded"][0]["shape"],
        json!([3, 5])
    );
}

#[test]
fn a_recurrent_state_is_seeded_for_one_sample() {
    let report = echo(&[("state", Type::F32, "2,,8")]).report("run model --once");
    assert_eq!(report["seeded"][0]["shape"], json!([2, 1, 8]));
}

#[test]
fn a_bad_input_is_named() {
    let (folder, good) = (echo(&[("x", Type::F32, "n,2")]), npy(&[1, 2], &[1, 2]));
    let takes = "; the model takes `x` (f32 [n, 2])";
    let mut damaged = archive(&[("x.npy", good.clone())]);
    let data = damaged.windows(4).position(|bytes| bytes == 2.0_f32.to_le_bytes()).unwrap();
    damaged[data] ^= 1;
    let doubles = npy_bytes(1, "<f8", "False", &[1, 2], &[0; 16]);
    for (file, message) in [
        (archive(&[("y\n.npy", good.clone())]), format!("`y\\n` is not an input{takes}")),
        (
            archive(&[("x.npy", doubles)]),
            format!("`x` is f64 of shape [1, 2], but must be f32 [n, 2]{takes}"),
        ),
        (archive(&[("x.npy", npy(&[2], &[1, 2]))]), "`x` is f32 of shape [2], but must be".into()),
        (archive(&[("x.npy", good.clone()), ("x", good.clone())]), "`x` is given twice".into()),
        (archive(&[("x.npy", npy(&[1 << 30, 2], &[]))]), "`x`: it has 0 bytes of data".into()),
        (
            archive(&[("x.npy", npy_bytes(1, "<U1", "False", &[1], &[0; 4]))]),
            "`x`: it holds '<U1'".into(),
        ),
        (damaged[..100].to_vec(), "not a whole .npz file".into()),
        (damaged, "`x`: Invalid checksum".into()),
        (good.clone(), "it is one array without a name".into()),
    ] {
        folder.write("x.npz", file);
        folder.fails(
            "run model --inputs x.npz --outputs y.npz",
            1,
            &format!("error: x.npz: {message}"),
        );
    }
    folder.write("x.npy", good);
    for (arguments, message) in [
        ("--input x=x.npy --input x=x.npy", "x.npy: `x` is given twice"),
        ("--input z=x.npy", "x.npy: `z` is not an input"),
        ("--input x=absent", "absent: "),
        ("--shape z=1", "model: --shape: `z` is not an input"),
        ("--shape x=1,3", "--shape is [1, 3], but input `x` is f32 [n, 2]"),
        ("--shape x=1,2 --shape x=1,2", "--shape is given twice for `x`"),
        ("--shape x=99999999999,2", "model: input `x`: "),
        ("--input x=x.npy --outputs x.npy", "is the same file as --input"),
        ("--inputs x.npz --outputs ./x.npz", "is the same file as --inputs"),
        ("--outputs model", "is the same file as the model"),
    ] {
        folder.fails(&format!("run model {arguments}"), 1, message);
    }
    for command in ["run", "inspect", "compile --output saved"] {
        folder.fails(&format!("{command} absent"), 1, "error: absent: ");
        folder.fails(&format!("{command} x.npy"), 1, "error: x.npy: ");
    }
    #[cfg(target_os = "linux")]
    folder.fails("run model --shape x=9000,2 --once --outputs /dev/full", 1, "error: /dev/full: ");
}

#[test]
fn options_that_cannot_apply_are_refused() {
    let folder = echo(&[("x", Type::F32, "n")]);
    for option in
        ["--dtype f32", "--model resnet-18", "--weights w", "--save-input x", "--save-logits y"]
    {
        folder.fails(&format!("run model {option}"), 2, option.split(' ').next().unwrap());
    }
    let options = "--inputs x;--input x=x;--outputs y;--seed 0;--once;--profile;--numerics fast;--shape x=1;--no-winograd";
    for option in options.split(';') {
        folder.fails(&format!("run {option}"), 2, "<MODEL>");
        folder.fails(&format!("run --dtype f16 {option}"), 2, "--dtype");
    }
    folder.fails("run model --input x.npy", 2, "must be a name, `=`, and a file");
    folder.fails("run model --shape x=1x2", 2, "whole numbers between commas");
    folder.fails("run model --size 8", 1, "--size is only for --image");
    folder.fails("run model --numerics literal", 1, "model: it was saved with fast numerics");
    folder.write("x.npy", npy(&[1], &[1]));
    folder.fails("run model --input x=x.npy --shape x=1", 1, "--shape would do nothing");
    folder.fails("inspect model --shape x=1", 1, "model: it is planned already");
    folder.fails("compile model --output model", 1, "is the same file as the model");
    folder.succeeds("run model --numerics fast --no-winograd --once");
}

fn convolution(options: &Options) -> Folder {
    let (folder, mut graph) = (Folder::new(), Graph::new());
    let x = input(&mut graph, "x\u{1b}[2J", Type::F32, "1,64,32,32");
    let weights = graph
        .constant(ArrayView::new(&vec![0.5_f32; 64 * 64 * 9], &[64, 64, 3, 3]).unwrap())
        .unwrap();
    graph.name_next("first\u{1b}layer");
    let y = graph.conv(x, weights, None, Conv::new(2).padding(Padding::Same)).unwrap();
    graph.output("y\nz", y).unwrap();
    folder.save(graph, options);
    folder
}

#[test]
fn a_saved_model_keeps_its_algorithms() {
    convolution(&Options::new()).fails("run model --no-winograd", 1, "saved with Winograd's");
    let folder = convolution(&Options::new().numerics(Numerics::Literal));
    assert_eq!(folder.report("run model --no-winograd --once")["numerics"], "literal");
}

#[test]
fn reports_name_each_node_and_stay_text() {
    let folder = convolution(&Options::new());
    for (command, key) in [
        ("run model --profile", "profile"),
        ("run model --profile --once", "profile"),
        ("inspect model", "plan"),
    ] {
        let report = folder.report(command);
        let layer = report[key]
            .as_array()
            .unwrap()
            .iter()
            .find(|step| step["operation"] == "Layer")
            .unwrap();
        assert!(layer["node"].as_str().unwrap().contains("first"), "{layer}");
        assert_eq!(layer["milliseconds"].as_f64() > Some(0.0), key == "profile");
        assert_eq!(report["outputs"][0]["name"], "y\nz");
        let text = folder.succeeds(command);
        assert!(
            text.contains("first") && text.contains("y\\nz") && !text.contains('\u{1b}'),
            "{text}"
        );
    }
}

/// Its three classes are the mean of each colour, doubled or as probabilities.
fn colour_classifier(shape: &str, pixel_axes: [i64; 2], softmax_axis: Option<i64>) -> Folder {
    let (folder, mut graph) = (Folder::new(), Graph::new());
    let x = input(&mut graph, "image", Type::F32, shape);
    let mean = graph.reduce(Reduction::Mean, x, &pixel_axes).unwrap();
    let mut scores = graph.binary(Binary::Add, mean, mean).unwrap();
    if let Some(axis) = softmax_axis {
        scores = graph.softmax(scores, axis).unwrap();
    }
    graph.output("scores", scores).unwrap();
    graph.output("image", x).unwrap();
    folder.save(graph, &Options::new());
    folder.write("photo.jpg", include_bytes!("../pictures/plain.jpg"));
    folder.write("names", "red\ngreen\nblue\n");
    folder
}

#[test]
fn a_classifier_takes_a_picture_in_its_own_layout() {
    let classify = "run model --image photo.jpg --labels names --once --outputs y.npz";
    let planar = colour_classifier("batch,3,8,8", [2, 3], None);
    let best = planar.report(classify)["top5"].clone();
    assert_eq!((&best[0]["label"], &best[2]["label"]), (&json!("blue"), &json!("green")));
    planar.fails(&format!("{classify} --size 9"), 1, "it is 8 high and 8 wide, but --size is 9");

    let interleaved = colour_classifier("1,h,w,3", [1, 2], Some(3));
    let score = interleaved.report(&format!("{classify} --size 8"))["top5"][0]["score"].clone();
    assert!((score.as_f64().unwrap() - best[0]["score"].as_f64().unwrap()).abs() < 1e-4, "{score}");
    interleaved.succeeds("run --size 8 --image photo.jpg --save-input x.npy");
    assert!(interleaved.read("x.npy").ends_with(&interleaved.output("image").2));
    assert!(
        interleaved.succeeds(&format!("{classify} --shape image=1,4,12,3")).contains("%  blue")
    );
    assert_eq!(interleaved.output("image").1, [1, 4, 12, 3]);

    let other = echo(&[("x", Type::F32, "2,3")]);
    other.write("photo.jpg", planar.read("photo.jpg"));
    other.fails(
        "run model --image photo.jpg",
        1,
        "model: input `x`: it is f32 [2, 3], but --image needs",
    );
    other.fails("run model --labels photo.jpg --once", 1, "one float for each class");
}
