//! Damaged files, wrong geometries, and interrupted writing.

use std::fs;
use std::path::PathBuf;

use isolane::pvp::{Conversion, Encoding, Error, Geometry, Grid, Options, Part, WeightFile};
use tempfile::TempDir;

use crate::{F32, FLOOR, NEAREST, assert_refused};

/// A file whose frame `n` has the timestamp `n` and the weights `n + element`.
pub(crate) struct Sample {
    pub(crate) folder: TempDir,
    pub(crate) path: PathBuf,
    pub(crate) part: Part,
    pub(crate) bytes: Vec<u8>,
}

impl Sample {
    pub(crate) fn of(geometry: Geometry, frames: usize, encoding: Encoding) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (path, part) = (folder.path().join("sample.pvp"), Part::whole(geometry).unwrap());
        let mut sample = Self { folder, path, part, bytes: Vec::new() };
        let mut draft = WeightFile::create(&sample.path).unwrap();
        for frame in 0..frames {
            draft.append(&part, &sample.values(frame), frame as f64, encoding).unwrap();
        }
        draft.commit().unwrap();
        sample.bytes = fs::read(&sample.path).unwrap();
        sample
    }

    /// Each frame has 2 records of 9 values, so as f32 it is 192 bytes long.
    pub(crate) fn new(frames: usize, encoding: Encoding) -> Self {
        Self::of(Geometry::shared([4, 4, 2], [4, 4, 1], [3, 3]).unwrap(), frames, encoding)
    }

    pub(crate) fn values(&self, frame: usize) -> Vec<f32> {
        self.part.values_from(|at| (frame + at.element) as f32).unwrap()
    }

    pub(crate) fn open_as(&self, bytes: &[u8]) -> Result<WeightFile, Error> {
        fs::write(&self.path, bytes).unwrap();
        WeightFile::open(&self.path)
    }

    /// Opens it with other values in the 32-bit words at some offsets.
    pub(crate) fn open_with(&self, words: &[(usize, i32)]) -> Result<WeightFile, Error> {
        let mut bytes = self.bytes.clone();
        words
            .iter()
            .for_each(|&(offset, word)| bytes[offset..][..4].copy_from_slice(&word.to_le_bytes()));
        self.open_as(&bytes)
    }

    #[track_caller]
    pub(crate) fn assert_untouched(&self) {
        assert!(fs::read(&self.path).unwrap() == self.bytes, "the file has changed");
        assert_eq!(fs::read_dir(self.folder.path()).unwrap().count(), 1, "a file is left behind");
    }
}

#[test]
fn a_bad_header_is_refused_with_the_file_the_field_and_both_values() {
    let sample = Sample::new(1, F32);
    let cases: [(&[_], _); 11] = [
        (&[(0, 80)], "sample.pvp: not a weight file: headerSize is 80, but must be 104"),
        (&[(4, 20)], "numParams is 20, but must be 26"),
        (&[(8, 7)], "fileType is 7, but must be 3 or 5"),
        (
            &[(0, 80), (4, 20), (8, 4)],
            "fileType is 4, but must be 3 or 5; this file holds activity",
        ),
        (&[(36, 2)], "sample.pvp: frame 0: dataType is 2, but must be 3 for f32 or 1"),
        (&[(32, 1)], "dataSize is 1, but must be 4"),
        (&[(68, 0)], "nBands is 0, but must be at least 1"),
        (&[(84, -3)], "nyp is -3, but must be at least 1"),
        (&[(100, 0)], "numPatches is 0"),
        (
            &[(100, i32::MAX)],
            "sample.pvp: truncated: the file's length is 192 bytes, but frame 0 needs 94489280572",
        ),
        (&[68, 80, 84, 88, 100].map(|offset| (offset, i32::MAX)), "truncated"),
    ];
    for (words, message) in cases {
        assert_refused(sample.open_with(words), message);
    }
    assert_refused(sample.open_as(b"\x89PNG\r\n"), "not a weight file: headerSize");
    assert_refused(WeightFile::open(sample.folder.path()), "not a regular file");
    assert_refused(WeightFile::create(sample.folder.path()), "not a regular file");
}

#[test]
fn no_damage_to_a_header_panics_or_reads_past_the_file() {
    let sample = Sample::of(Geometry::non_shared([2, 2, 1], [2, 2, 1], [3, 1]).unwrap(), 2, FLOOR);
    let second = sample.bytes.len() / 2;
    for offset in (0..104).chain(second..second + 104).step_by(4) {
        for word in [i32::MIN, -1, 0, 1, 3, 5, i32::MAX] {
            let Ok(file) = sample.open_with(&[(offset, word)]) else { continue };
            for index in [0, -1] {
                let geometry = file.frame(index).unwrap().geometry([2, 2], [2, 2]).map(drop);
                let read = file.read(index, &sample.part, &mut sample.values(0)).map(drop);
                for outcome in [geometry, read, file.decode(index).map(drop)] {
                    assert!(!matches!(outcome, Err(Error::Io { .. })), "{word} at {offset}");
                }
            }
        }
    }
}

#[test]
fn a_cut_in_the_first_frame_refuses_the_file_and_a_later_one_is_a_torn_tail() {
    let sample = Sample::new(2, F32);
    for len in 0..192 {
        assert!(
            matches!(sample.open_as(&sample.bytes[..len]), Err(Error::Truncated { .. })),
            "{len}"
        );
    }
    for len in 193..384 {
        let file = sample.open_as(&sample.bytes[..len]).unwrap();
        assert_eq!((file.frame_count(), file.torn_tail()), (1, Some(len as u64 - 192)));
        assert_eq!(file.decode(-1).unwrap(), sample.values(0));
    }
}

#[test]
fn a_torn_tail_stays_until_it_is_trimmed() {
    let sample = Sample::new(2, F32);
    assert_refused(sample.open_as(&sample.bytes[..300]).unwrap().trim(), "opened for reading");
    let message = "a torn tail of 108 bytes follows frame 0";
    assert_refused(
        Options::new().convert(&sample.path, &sample.path, Conversion::to(F32), |_| {}),
        message,
    );
    let mut file = WeightFile::edit(&sample.path).unwrap();
    assert_refused(file.append(&sample.part, &sample.values(1), 1.0, F32), message);
    assert_eq!(fs::read(&sample.path).unwrap(), sample.bytes[..300]);
    file.trim().unwrap();
    assert_eq!(file.torn_tail(), None);
    file.append(&sample.part, &sample.values(1), 1.0, F32).unwrap();
    sample.assert_untouched();
}

#[test]
fn an_interrupted_append_to_an_old_writers_file_is_a_torn_tail() {
    let mut sample = Sample::new(2, F32);
    sample.bytes.truncate(350);
    let file = sample.open_with(&[(12, 16), (28, 88), (40, 2), (48, 16), (64, 4)]).unwrap();
    assert_eq!(file.torn_tail(), Some(158));
}

#[test]
fn any_other_leftover_refuses_the_file() {
    let sample = Sample::new(1, F32);
    let with_tail = |tail: &[u8]| sample.open_as(&[&sample.bytes, tail].concat());
    assert_refused(
        with_tail(&[0]),
        "the 1 bytes after frame 0 are not a frame: headerSize is 0, but must be 104",
    );
    assert_refused(with_tail(&[0; 500]), "are not a frame");
    let other = Sample::new(1, FLOOR).bytes;
    assert_refused(with_tail(&other[..60]), "dataSize is 1, but must be 4");
    assert_refused(with_tail(&other[..120]), "frame 1 needs 330");
}

#[test]
fn the_obsolete_layout_is_refused() {
    let sample = Sample::new(1, F32);
    let records =
        sample.bytes[104..].chunks(44).flat_map(|record| [&record[..4], &record[8..]].concat());
    let frame: Vec<_> = sample.bytes[..104].iter().copied().chain(records).collect();
    assert_refused(sample.open_as(&frame), "the length fits the obsolete layout");
    assert_refused(sample.open_as(&frame.repeat(3)), "in an obsolete layout");
}

#[test]
fn a_frame_of_another_geometry_is_refused() {
    let sample = Sample::of(Geometry::non_shared([8, 4, 2], [8, 4, 3], [3, 3]).unwrap(), 1, F32);
    let cases = [
        (
            Geometry::shared([8, 4, 2], [8, 4, 3], [3, 3]),
            "sample.pvp: frame 0: fileType is 3, but must be 5",
        ),
        (Geometry::non_shared([8, 4, 2], [8, 4, 3], [3, 5]), "nyp is 3, but must be 5"),
        (Geometry::non_shared([8, 4, 2], [8, 4, 1], [3, 3]), "nfp is 3, but must be 1"),
        (Geometry::non_shared([8, 4, 1], [8, 4, 3], [3, 3]), "nf is 2, but must be 1"),
        (Geometry::non_shared([4, 4, 2], [4, 4, 3], [3, 3]), "numPatches is 120, but must be 72"),
        (Geometry::non_shared([4, 8, 2], [4, 8, 3], [3, 3]), "nxExtended is 10, but must be 6"),
        (Geometry::non_shared([6, 4, 2], [3, 4, 3], [3, 3]), "nx is 8, but must be 6"),
    ];
    let mut file = WeightFile::edit(&sample.path).unwrap();
    for (geometry, message) in cases {
        let part = Part::whole(geometry.unwrap()).unwrap();
        let mut values = part.values_from(|_| 9.0).unwrap();
        assert_refused(file.read(0, &part, &mut values), message);
        assert_refused(file.append(&part, &values, 0.0, F32), message);
        assert_refused(file.rewrite(0, &part, &values, 0.0, F32), message);
        assert!(values.iter().all(|&value| value == 9.0));
    }
    assert_refused(
        file.append(&sample.part, &sample.values(0), 0.0, FLOOR),
        "dataSize is 4, but must be 1",
    );
    assert_refused(
        file.rewrite(1, &sample.part, &sample.values(0), 0.0, F32),
        "number is 1, but must be below 1",
    );
    assert_refused(file.decode_into(0, u64::MAX, &mut [0.0]), "must be below 3240");
    assert_refused(
        Options::new().convert(&sample.path, &sample.path, Conversion::to(F32), |_| {}),
        "non-shared",
    );
    sample.assert_untouched();
}

#[test]
fn an_impossible_geometry_is_refused() {
    let along_x = |pre, post, patch| Geometry::non_shared([pre, 4, 1], [post, 4, 1], [patch, 1]);
    assert_refused(along_x(4, 4, 2), "nxp is 2, but must be odd");
    assert_refused(
        along_x(12, 4, 3),
        "the post layer's nx is 4, but must be the pre layer's, 12, multiplied",
    );
    assert_refused(along_x(5, 2, 3), "power of two");
    assert_refused(along_x(4, 16, 6), "nxp is 6, but must be a multiple of the layers' ratio, 4");
    assert_refused(along_x(0, 4, 1), "the pre layer's nx is 0");
    assert_refused(along_x(usize::MAX, 4, 1), "must be from 1 to 2147483647");
    assert_refused(along_x(1 << 30, 1 << 30, 1), "the number of patches is 4294967296");
    assert_refused(Part::kernels([1 << 30, 1, 1, 1, 1 << 30, 1 << 30, 1 << 30]), "below 2^63");
    assert_refused(
        Part::kernels([1 << 20, 1, 1, 1 << 20, 1, 1, 1 << 20]).and_then(|part| part.zeros()),
        if usize::BITS == 64 { "out of memory" } else { "more than this machine can address" },
    );

    let geometry = along_x(8, 2, 3).unwrap();
    assert_refused(geometry.with_arbors(0), "the arbor count is 0");
    assert_refused(Grid::new(1, 0, 1), "the grid's column count is 0");
    assert_refused(
        Part::new(geometry, Grid::new(1, 4, 1).unwrap(), 0),
        "the post layer's nx is 2, but must be a multiple",
    );
    assert_refused(Part::new(geometry, Grid::ONE, 1), "the rank is 1");
    assert_refused(
        Part::whole(geometry).unwrap().with_halo([4, 3, 0, 0]),
        "the right halo is 3, but must be at least the margin, 4",
    );

    let (folder, wide) =
        (tempfile::tempdir().unwrap(), Part::kernels([1, 1, 1, 1, 1, 65536, 1]).unwrap());
    let mut draft = WeightFile::create(folder.path().join("wide.pvp")).unwrap();
    assert_refused(
        draft.append(&wide, &wide.zeros().unwrap(), 0.0, F32),
        "nxp is 65536, but must be at most 65535",
    );
}

#[test]
fn what_8_bits_cannot_hold_is_refused_before_the_file_is_touched() {
    let sample = Sample::new(1, NEAREST);
    let mut file = WeightFile::edit(&sample.path).unwrap();
    let cases = [
        ([0.0, f32::NAN], "weight 11 is NaN"),
        ([f32::INFINITY, 0.0], "weight 10 is inf"),
        ([f32::MIN, f32::MAX], "the range is"),
    ];
    for (bad, message) in cases {
        let mut values = sample.values(0);
        values[10..12].copy_from_slice(&bad);
        assert_refused(file.append(&sample.part, &values, 0.0, NEAREST), message);
        assert_refused(file.rewrite(0, &sample.part, &values, 0.0, NEAREST), message);
    }
    sample.assert_untouched();
    let infinite = sample.open_with(&[(96, f32::INFINITY.to_bits().cast_signed())]).unwrap();
    assert_refused(infinite.decode(0), "minVal and maxVal: the range is [0.0, inf]");
}

#[test]
fn converting_a_nan_to_8_bits_blames_the_input_and_leaves_no_output() {
    let sample = Sample::new(2, F32);
    sample.open_with(&[(192 + 116, -1)]).unwrap();
    let output = sample.folder.path().join("output.pvp");
    let converted = Options::new().convert(&sample.path, output, Conversion::to(FLOOR), |_| {});
    assert_refused(converted, "sample.pvp: frame 1: weight 1 is NaN");
    assert_eq!(fs::read_dir(sample.folder.path()).unwrap().count(), 1);
}

#[test]
fn a_draft_changes_nothing_until_it_is_committed() {
    let sample = Sample::new(2, F32);
    for start in [Options::create, Options::edit_copy] {
        let mut draft = start(Options::new(), &sample.path).unwrap();
        draft.append(&sample.part, &sample.values(5), 5.0, F32).unwrap();
        draft.rewrite(0, &sample.part, &sample.values(6), 6.0, F32).unwrap();
        assert!(fs::read(&sample.path).unwrap() == sample.bytes);
    }
    assert_refused(WeightFile::create(&sample.path).unwrap().commit(), "the frame count is 0");
    sample.assert_untouched();
}

#[test]
fn a_source_that_fails_while_it_is_written_leaves_no_trace() {
    let (sample, mut calls) = (Sample::new(1, F32), 0);
    let mut file = WeightFile::edit(&sample.path).unwrap();
    let source = |_, _: &mut [f32]| {
        calls += 1;
        if calls == 1 { Ok(()) } else { Err(std::io::Error::other("unplugged")) }
    };
    assert_refused(file.append_from(&sample.part, 0.0, F32, source), "unplugged");
    sample.assert_untouched();
}

#[test]
fn a_second_editor_is_refused() {
    let sample = Sample::new(1, F32);
    let first = WeightFile::edit(&sample.path).unwrap();
    assert_refused(WeightFile::edit(&sample.path), "already being edited");
    drop(first);
    WeightFile::edit(&sample.path).unwrap();
}
