//! `conv` and `pack`.

use crate::Folder;

const CONV: &str = "conv --input x.npy --weights w.npy --output y.npy";

/// Built by hand, so that the reader is not tested against its own crate.
pub(crate) fn npy_bytes(
    version: u8,
    descr: &str,
    fortran: &str,
    shape: &[usize],
    data: &[u8],
) -> Vec<u8> {
    let shape: String = shape.iter().map(|len| format!("{len},")).collect();
    let header =
        format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': ({shape})}}\n");
    let len = &header.len().to_le_bytes()[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], len, header.as_bytes(), data].concat()
}

pub(crate) fn npy(shape: &[usize], values: &[i8]) -> Vec<u8> {
    let data: Vec<_> = values.iter().flat_map(|&value| f32::from(value).to_le_bytes()).collect();
    npy_bytes(1, "<f4", "False", shape, &data)
}

#[track_caller]
fn assert_conv(folder: &Folder, options: &str, shape: &[u64], values: &[i16]) {
    folder.succeeds(&format!("{CONV} {options}"));
    let bytes = folder.read("y.npy");
    let file = npyz::NpyFile::new(&bytes[..]).unwrap();
    assert_eq!(file.shape(), shape, "{options}");
    let expected: Vec<f32> = values.iter().map(|&value| value.into()).collect();
    assert_eq!(file.into_vec::<f32>().unwrap(), expected, "{options}");
}

/// An image of one row, `1 2 3 4`, and the kernel `10 1`: each output spells its window.
fn digits() -> Folder {
    let folder = Folder::new();
    folder.write("x.npy", npy(&[1, 1, 4, 1], &[1, 2, 3, 4]));
    folder.write("w.npy", npy(&[1, 2, 1, 1], &[10, 1]));
    folder
}

#[test]
fn conv_follows_its_options() {
    let folder = digits();
    folder.write("b.npy", npy(&[1], &[100]));
    folder.write("r.npy", npy(&[1, 1, 3, 1], &[-50, 0, 50]));
    for (options, values) in [
        ("--algorithm direct --layout nhwc --threads 2", &[12, 23, 34][..]),
        ("--stride 1,2", &[12, 34]),
        ("--dilation 1,2 --backend portable", &[13, 24]),
        ("--pads same", &[12, 23, 34, 40]),
        ("--pads 0,1,0,0 --pad-value -7", &[-69, 12, 23, 34]),
        ("--pads same --pad-mode edge", &[12, 23, 34, 44]),
        ("--pads same --pad-mode reflect", &[12, 23, 34, 43]),
        ("--pads=0,-1,0,0", &[23, 34]),
        ("--transposed", &[10, 21, 32, 43, 4]),
        ("--transposed --stride 1,2 --pads 0,1,0,0", &[1, 20, 2, 30, 3, 40, 4]),
        ("--transposed --output-padding 0,1 --bias b.npy", &[110, 121, 132, 143, 104, 100]),
        ("--bias b.npy", &[112, 123, 134]),
        ("--residual r.npy --clamp=-30,inf", &[-30, 23, 84]),
        ("--residual r.npy --activation leaky-relu=0.5", &[-19, 23, 84]),
        ("--residual r.npy --activation hard-swish", &[0, 23, 84]),
        ("--residual r.npy --activation hard-sigmoid=1,-23", &[0, 0, 1]),
    ] {
        assert_conv(&folder, options, &[1, 1, values.len() as u64, 1], values);
    }
}

#[test]
fn conv_takes_an_empty_batch() {
    let folder = digits();
    folder.write("x.npy", npy(&[0, 1, 4, 1], &[]));
    assert_conv(&folder, "", &[0, 1, 3, 1], &[]);
    #[cfg(feature = "mpi")]
    assert_conv(&folder, "--split-rows", &[0, 1, 3, 1], &[]);
}

#[test]
fn conv_takes_winograd_for_3x3_kernels() {
    let folder = digits();
    folder.fails(
        &format!("{CONV} --algorithm winograd --transposed"),
        1,
        "in a layer that is transposed",
    );
    folder.write("w.npy", npy(&[3, 3, 1, 1], &[0, 0, 0, 100, 10, 1, 0, 0, 0]));
    assert_conv(
        &folder,
        "--pads same --algorithm winograd-2x2",
        &[1, 1, 4, 1],
        &[12, 123, 234, 340],
    );
}

#[test]
fn conv_reads_every_weight_layout() {
    let folder = Folder::new();
    folder.write("x.npy", npy(&[1, 2, 4], &[1, 2, 3, 4, 5, 6, 7, 8]));
    for (layout, shape, weights) in [
        ("hwio", [1, 2, 2, 2], [1, 5, 2, 6, 3, 7, 4, 8]),
        ("oihw", [2, 2, 1, 2], [1, 3, 2, 4, 5, 7, 6, 8]),
        ("ohwi", [2, 1, 2, 2], [1, 2, 3, 4, 5, 6, 7, 8]),
        ("iohw", [2, 2, 1, 2], [1, 3, 5, 7, 2, 4, 6, 8]),
    ] {
        folder.write("w.npy", npy(&shape, &weights));
        assert_conv(
            &folder,
            &format!("--groups 2 --weight-layout {layout}"),
            &[1, 1, 2],
            &[44, 152],
        );
    }
}

#[test]
fn a_transposed_conv_has_all_inputs_in_its_weights_and_one_groups_outputs() {
    let folder = Folder::new();
    folder.write("x.npy", npy(&[1, 1, 2], &[1, 10]));
    folder.write("w.npy", npy(&[2, 3, 1, 1], &[1, 2, 3, 4, 5, 6]));
    folder.write("b.npy", npy(&[6], &[0, 0, 0, 0, 0, 1]));
    let options = "--transposed --groups 2 --weight-layout iohw --bias b.npy";
    assert_conv(&folder, options, &[1, 1, 6], &[1, 2, 3, 40, 50, 61]);
    folder.fails(
        &format!("{CONV} --transposed --weight-layout oihw"),
        1,
        "3 input channel(s) in all",
    );
}

#[test]
fn conv_takes_and_gives_nchw() {
    let folder = Folder::new();
    folder.write("x.npy", npy(&[1, 2, 1, 3], &[1, 2, 3, 4, 5, 6]));
    folder.write("w.npy", npy(&[1, 1, 2, 2], &[10, 1, 1, 10]));
    assert_conv(&folder, "--layout nchw", &[1, 2, 1, 3], &[14, 25, 36, 41, 52, 63]);
    assert_conv(
        &folder,
        "--layout nchw --residual x.npy",
        &[1, 2, 1, 3],
        &[15, 27, 39, 45, 57, 69],
    );
}

#[test]
fn conv_reads_every_form_of_npy() {
    let folder = Folder::new();
    folder.write("w.npy", npy_bytes(1, "<f2", "False", &[1, 1, 1, 1], &[0x00, 0x40]));
    let values = [1_f32, 2.0, 3.0, 4.0, 5.0, 6.0];
    for (version, descr, fortran, data) in [
        (1, "<f4", "True", [0, 3, 1, 4, 2, 5].map(|i| values[i].to_le_bytes()).concat()),
        (2, ">f4", "False", values.map(f32::to_be_bytes).concat()),
        (3, "<f8", "False", values.map(|value| f64::from(value).to_le_bytes()).concat()),
        (3, ">f8", "True", [1_f64, 4.0, 2.0, 5.0, 3.0, 6.0].map(f64::to_be_bytes).concat()),
    ] {
        folder.write("x.npy", npy_bytes(version, descr, fortran, &[1, 2, 3, 1], &data));
        assert_conv(&folder, "", &[1, 2, 3, 1], &[2, 4, 6, 8, 10, 12]);
    }
}

/// The output's type string and data.
fn typed_conv(folder: &Folder, options: &str) -> (String, Vec<u8>) {
    folder.succeeds(&format!("{CONV} {options}"));
    let mut data = &folder.read("y.npy")[..];
    (npyz::NpyHeader::from_reader(&mut data).unwrap().dtype().descr(), data.to_vec())
}

#[test]
fn conv_keeps_float16() {
    let (folder, bytes) =
        (digits(), |bits: &[u16]| bits.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<_>>());
    folder.write(
        "x.npy",
        npy_bytes(1, "<f2", "False", &[1, 3, 1], &bytes(&[0x3c00, 0x4000, 0xfe01])),
    );
    folder.fails(CONV, 1, "w.npy: it holds float32, but must hold float16");
    folder.write("w.npy", npy_bytes(1, "<f2", "False", &[1, 2, 1, 1], &bytes(&[0x4000, 0x3c00])));
    assert_eq!(typed_conv(&folder, ""), ("'<f2'".to_owned(), bytes(&[0x4400, 0x7e00])));
    folder.fails(&format!("{CONV} --input-zero-point 1"), 1, "must hold uint8 or int8");
}

#[test]
fn conv_sums_and_requantizes_integers() {
    let folder = Folder::new();
    folder.write("x.npy", npy_bytes(1, "|u1", "False", &[1, 4, 1], &[201, 202, 203, 204]));
    folder.write("w.npy", npy_bytes(1, "|i1", "False", &[1, 2, 1, 1], &[8, 0xff]));
    folder.write("b.npy", npy_bytes(1, ">i4", "False", &[1], &(-20_i32).to_be_bytes()));
    folder.write("r.npy", npy_bytes(1, "|u1", "False", &[1, 3, 1], &[0, 10, 255]));
    folder.write("s.npy", npy(&[], &[2]));
    let zeros = "--input-zero-point=200 --weight-zero-point -2";
    for (options, sums) in [
        ("--bias b.npy", &[-8_i32, 3, 14][..]),
        ("--pads same", &[12, 23, 34, 40]),
        ("--pads same --pad-value 209", &[12, 23, 34, 49]),
    ] {
        let bytes = sums.iter().flat_map(|sum| sum.to_le_bytes()).collect();
        assert_eq!(typed_conv(&folder, &format!("{zeros} {options}")), ("'<i4'".to_owned(), bytes));
    }
    for (options, bytes) in [
        ("--output-zero-point=200", [224, 246, 255]),
        ("--clamp=30,inf", [30, 46, 68]),
        ("--residual r.npy --residual-scale 0.5 --residual-zero-point 9", [20, 46, 191]),
    ] {
        let got = typed_conv(&folder, &format!("{zeros} --scale s.npy {options}"));
        assert_eq!(got, ("'|u1'".to_owned(), bytes.to_vec()), "{options}");
    }
    for (options, message) in [
        ("--input-zero-point=-1", "is -1, but must lie in 0..=255"),
        ("--pad-value 0.5", "--pad-value has 0.5"),
        ("--clamp 0,6", "--scale is absent"),
        ("--scale x.npy", "x.npy: it holds uint8, but must hold floats"),
    ] {
        folder.fails(&format!("{CONV} {options}"), 1, message);
    }
    folder.write("x.npy", npy_bytes(1, "|i1", "False", &[1, 2, 1], &[0x80, 0]));
    assert_eq!(
        typed_conv(&folder, "--scale s.npy --clamp=-inf,0"),
        ("'|i1'".to_owned(), vec![0x80])
    );
}

#[test]
fn conv_takes_a_weight_zero_point_for_each_channel() {
    let (folder, option) = (Folder::new(), "--weight-zero-points z.npy");
    folder.write("x.npy", npy_bytes(1, "|u1", "False", &[1, 1, 1], &[10]));
    for (weights, descr, zeros, sums) in [
        ("|i1", "|i1", vec![0xfe, 3], [70, 20]),
        ("|u1", "|u1", vec![200, 3], [-1950, 20]),
        ("|i1", ">i4", [-2, 3].map(i32::to_be_bytes).concat(), [70, 20]),
    ] {
        folder.write("w.npy", npy_bytes(1, weights, "False", &[1, 1, 1, 2], &[5, 5]));
        folder.write("z.npy", npy_bytes(1, descr, "False", &[2], &zeros));
        assert_eq!(typed_conv(&folder, option).1, sums.map(i32::to_le_bytes).concat(), "{descr}");
    }
    folder.fails(&format!("{CONV} {option} --weight-zero-point 1"), 2, "cannot be used with");
    folder.write("z.npy", npy_bytes(1, "|i1", "False", &[3], &[0; 3]));
    folder.fails(&format!("{CONV} {option}"), 1, "zero point");
    folder.write("z.npy", npy(&[2], &[0; 2]));
    folder.fails(&format!("{CONV} {option}"), 1, "z.npy: it holds float32");
}

#[test]
fn a_refused_conv_keeps_the_old_output() {
    let folder = digits();
    folder.write("y.npy", "precious");
    for (options, message) in [
        ("--groups 0", "the group count is 0"),
        ("--transposed --groups 0", "the group count is 0"),
        ("--transposed --pad-mode edge", "the padding mode is Edge"),
        #[cfg(not(feature = "mpi"))]
        ("--split-rows", "--split-rows needs MPI"),
        ("--dilation 9", "the kernel's width is 10"),
        ("--clamp 2,1", "the clamp is [2, 1]"),
        ("--bias x.npy", "x.npy: it has shape [1, 1, 4, 1], but must have shape [1]"),
        ("--weight-layout oihw", "check --groups, --layout and --weight-layout"),
        ("--pads 4000000000", "overflows"),
    ] {
        folder.fails(&format!("{CONV} {options}"), 1, message);
    }
    folder.fails(&format!("{CONV} --output-padding 1"), 2, "--transposed");
    for (file, message) in [
        (b"1,2,3,4".to_vec(), "not a .npy file"),
        (Vec::new(), "not a .npy file"),
        (b"PK\x03\x04\x2d\0".to_vec(), "it is an archive, as from numpy.savez"),
        (
            npy(&[1, 1, 4, 1], &[1, 2, 3]),
            "it has 12 bytes of data, but shape [1, 1, 4, 1] needs 16",
        ),
        (npy(&[4], &[1, 2, 3, 4]), "it has shape [4]"),
        (npy(&[1, 0, 4, 1], &[]), "the height is 0"),
        (npy_bytes(1, "<i4", "False", &[1], &[0; 4]), "it holds int32, but must hold floats"),
        (npy_bytes(1, "<i8", "False", &[1], &[0; 8]), "it holds int64, but must hold floats"),
        (npy_bytes(1, "<c8", "False", &[1], &[0; 8]), "it holds '<c8'"),
        (npy_bytes(1, "<f8", "False", &[1, 1, 1], &1e99_f64.to_le_bytes()), "1e99 is too large"),
    ] {
        folder.write("x.npy", file);
        folder.fails(CONV, 1, &format!("x.npy: {message}"));
    }
}

#[test]
fn pack_interleaves_whole_lanes_and_appends_the_rest() {
    let (folder, pack) = (Folder::new(), "pack --weights w.npy --output packed");
    folder.write("w.npy", npy(&[1, 2, 5], &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]));
    folder.write("b.npy", npy(&[5], &[-1, -2, -3, -4, -5]));
    folder.succeeds(&format!("{pack} --bias b.npy"));
    let expected = [-1_i8, -2, -3, -4, 1, 2, 3, 4, 6, 7, 8, 9, -5, 5, 10];
    assert_eq!(
        folder.read("packed"),
        expected.map(|value| f32::from(value).to_le_bytes()).concat()
    );

    let halves: Vec<_> = (1..=5_u16).flat_map(u16::to_be_bytes).collect();
    folder.write("w.npy", npy_bytes(1, ">f2", "False", &[1, 1, 5], &halves));
    folder.succeeds(pack);
    assert_eq!(
        folder.read("packed"),
        [0, 1, 0, 2, 0, 3, 0, 4, 0, 5].map(u16::to_le_bytes).concat()
    );
    folder.fails(&format!("{pack} --bias b.npy"), 1, "b.npy: it holds F32, but the weights F16");
}

#[cfg(feature = "mpi")]
mod mpirun {
    use std::fs::File;
    use std::process::{Command, Output};
    use std::thread;

    use super::{CONV, Folder, npy, npy_bytes};

    fn split_among(ranks: usize, folder: &Folder, arguments: &str) -> Output {
        let mut mpirun = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../ci/mpirun.sh"));
        mpirun.arg(ranks.to_string()).arg(env!("CARGO_BIN_EXE_isolane"));
        mpirun.args(arguments.split_whitespace()).arg("--split-rows");
        mpirun.current_dir(&folder.0).output().unwrap()
    }

    /// Sevenths, so that the order of a sum shows.
    fn fractions(fortran: &str, shape: &[usize]) -> Vec<u8> {
        let values =
            (0..shape.iter().product()).map(|index: usize| (index * 37 % 101) as f32 / 7.0);
        npy_bytes(1, "<f4", fortran, shape, &values.flat_map(f32::to_le_bytes).collect::<Vec<_>>())
    }

    #[test]
    fn split_rows_writes_the_file_that_one_process_does() {
        let folder = Folder::new();
        folder.write("w.npy", fractions("False", &[5, 3, 2, 2]));
        for (ranks, fortran, shape, options) in [
            (1, "False", &[2, 9, 4, 2][..], "--pads same --threads 2"),
            (2, "False", &[1, 600, 500, 2], "--pads same --residual x.npy --threads 2"),
            (3, "True", &[2, 2, 7, 4], "--layout nchw --pads same --residual x.npy"),
            (3, "False", &[2, 11, 4], "--layout nchw --stride 2 --pads=-1,0,3,0"),
            (4, "True", &[6, 3, 2], "--dilation 2,1 --pads 5,1,5,1 --pad-mode reflect"),
            (5, "False", &[2, 2, 3, 3], "--layout nchw --transposed --stride 2 --output-padding 1"),
        ] {
            folder.write("x.npy", fractions(fortran, shape));
            folder.succeeds(&format!("{CONV} {options}"));
            let expected = folder.read("y.npy");
            folder.write("y.npy", "stale");
            let output = split_among(ranks, &folder, &format!("{CONV} {options}"));
            assert!(output.status.success(), "{output:?}");
            assert!(folder.read("y.npy") == expected, "{ranks} ranks, {options}");
        }
    }

    #[test]
    fn split_rows_takes_narrow_types() {
        let folder = Folder::new();
        let bytes = |len: usize| (0..len).map(|index| (index * 37 % 61) as u8).collect::<Vec<_>>();
        folder.write("s.npy", npy_bytes(1, "<f4", "False", &[], &0.004_f32.to_le_bytes()));
        for (descr, size, options) in [
            ("<f2", 2, "--pads same --residual x.npy"),
            ("|u1", 1, "--pads same --input-zero-point 9"),
            ("|i1", 1, "--pads same --scale s.npy --output-zero-point=-30 --layout nchw"),
        ] {
            folder.write("x.npy", npy_bytes(1, descr, "False", &[5, 5, 5], &bytes(125 * size)));
            folder.write("w.npy", npy_bytes(1, descr, "False", &[3, 1, 5, 5], &bytes(75 * size)));
            let expected = super::typed_conv(&folder, options).1;
            folder.write("y.npy", "stale");
            let output = split_among(3, &folder, &format!("{CONV} {options}"));
            assert!(output.status.success(), "{output:?}");
            assert!(folder.read("y.npy").ends_with(&expected), "{options}");
        }
    }

    #[test]
    fn a_failure_on_one_rank_is_told_once_and_changes_no_file() {
        let folder = Folder::new();
        let doubles = [1.0, 2.0, 1e99].map(f64::to_le_bytes).concat();
        folder.write("last_row.npy", npy_bytes(1, "<f8", "False", &[3, 1, 1], &doubles));
        folder.write("x.npy", fractions("False", &[3000, 100, 1]));
        folder.write("w.npy", npy(&[1, 1, 1, 1], &[2]));
        folder.write("y.npy", "precious");
        let before = folder.contents();

        // A pipe whose reader leaves fails in the middle of the output.
        let elsewhere = Folder::new();
        let pipe = elsewhere.0.path().join("pipe");
        assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
        let into_pipe = format!("--input x.npy --output {}", pipe.display());
        thread::spawn(|| drop(File::open(pipe)));

        for (arguments, message) in [
            ("--input last_row.npy --output y.npy", "rank 2: last_row.npy: 1e99 is too large"),
            ("--input x.npy --residual w.npy --output y.npy", "must have shape [3000, 100, 1]"),
            ("--input x.npy --output missing/y.npy", "there is no folder"),
            (&into_pipe, "Broken pipe"),
        ] {
            let output = split_among(3, &folder, &format!("conv --weights w.npy {arguments}"));
            let told = String::from_utf8_lossy(&output.stderr).matches(message).count();
            assert_eq!((output.status.code(), told), (Some(1), 1), "{output:?}");
        }
        assert!(folder.contents() == before);
    }
}
