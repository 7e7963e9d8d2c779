//! Any file is refused, or gives the same values however it is read.

use std::fs;
use std::path::Path;

use isolane::codec::Rounding;
use isolane::pvp::{Conversion, Encoding, Frame, Geometry, Grid, Options, Part, WeightFile};
use isolane::ranks::{self, Communicator};

use crate::draw::Draw;
use crate::run::MOST_ELEMENTS;
use crate::values::assert_same;

/// The bytes at the start that make the choices. The rest are the file.
pub(crate) const CHOICES: usize = 16;

pub fn check(bytes: &[u8]) {
    let (choices, contents) = bytes.split_at(CHOICES.min(bytes.len()));
    let (draw, folder) = (&mut Draw(choices), tempfile::tempdir().unwrap());
    let path = &folder.path().join("weights.pvp");
    fs::write(path, contents).unwrap();
    let [pre, post] = [(); 2].map(|()| [draw.size(8), draw.size(8)]);
    let Ok(file) = Options::new().backend(draw.backend()).open(path) else { return };

    let frames: Vec<_> = file.frames().map(Result::unwrap).collect();
    let whole: u64 = frames.iter().map(Frame::bytes).sum();
    assert_eq!(whole + file.torn_tail().unwrap_or(0), contents.len() as u64);
    let index = draw.byte().cast_signed().into();
    if let (Ok(frame), Ok(values)) = (file.frame(index), file.decode(index)) {
        assert_eq!(values.len() as u64, frame.value_count());
        let start = draw.below(values.len());
        let mut rest = vec![0.0; values.len() - start];
        file.decode_into(index, start as u64, &mut rest).unwrap();
        assert_same(&rest, &values[start..], &frame);
        if let Ok(geometry) = frame.geometry(pre, post) {
            read(draw, (path, &file), (frame, &values), geometry);
        }
    }
    match draw.below(4) {
        1 => convert(draw, (path, &file), [pre, post]),
        2 => {
            WeightFile::edit(path).unwrap().trim().unwrap();
            assert_eq!(fs::read(path).unwrap(), contents[..whole as usize]);
        }
        _ => {}
    }
}

/// Reads a frame with these `values` as a filter, whole, and divided among ranks.
fn read(
    draw: &mut Draw<'_>,
    (path, file): (&Path, &WeightFile),
    (frame, values): (Frame, &[f32]),
    geometry: Geometry,
) -> Option<()> {
    let (index, arbor) = (frame.index().cast_signed(), draw.below(3));
    if let Ok(filter) = file.read_filter(index, geometry, arbor) {
        let kernels = filter.to_kernels().unwrap();
        assert_same(&kernels, &values[arbor * kernels.len()..][..kernels.len()], &frame);
        let _ = filter.plan();
    }

    // A shared frame also fits non-shared weights.
    let [nxp, nyp, _] = geometry.patch();
    let spread = Geometry::non_shared(geometry.pre(), geometry.post(), [nxp, nyp]).ok();
    let geometry = spread.filter(|_| draw.one_in(2)).unwrap_or(geometry);
    let part = Part::whole(geometry).ok().filter(|part| part.value_count() <= MOST_ELEMENTS)?;
    let mut whole = part.zeros().unwrap();
    file.read(index, &part, &mut whole).ok()?;
    if geometry.is_shared() == frame.is_shared() {
        assert_same(&whole, &values[..whole.len()], &frame);
    }

    let [rows, columns] = draw.pick(&[[1, 1], [1, 1], [1, 1], [1, 2], [2, 1]]);
    let grid = Grid::new(rows, columns, 1).ok().filter(|grid| grid.size() > 1)?;
    Part::new(geometry, grid, 0).ok()?;
    let [_, ny, nx, nf, nyp, nxp, nfp] = geometry.shape();
    ranks::on_threads(grid.size(), |ranks| {
        let part = Part::new(geometry, grid, ranks.rank()).unwrap();
        let mut ours = part.zeros().unwrap();
        Options::new().ranks(ranks).open(path).unwrap().read(index, &part, &mut ours).unwrap();
        let expected = part.values_from(|at| {
            let patch = ((at.arbor * ny + at.y) * nx + at.x) * nf + at.feature;
            whole[patch * nyp * nxp * nfp + at.element]
        });
        assert_same(&ours, &expected.unwrap(), &frame);
    });
    Some(())
}

fn convert(draw: &mut Draw<'_>, (path, file): (&Path, &WeightFile), [pre, post]: [[usize; 2]; 2]) {
    let encoding = draw.pick(&[Encoding::F32, Encoding::U8(Rounding::Nearest)]);
    let plain = Conversion::to(encoding);
    let conversion = if draw.one_in(2) { plain.layers(pre, post) } else { plain };
    let output = &path.with_file_name("converted.pvp");
    if Options::new().convert(path, output, conversion, |_| {}).is_err() {
        return assert!(!output.exists());
    }
    let converted = WeightFile::open(output).unwrap();
    assert_eq!(converted.frame_count(), file.frame_count());
    let (frame, values) = (converted.frame(-1).unwrap(), converted.decode(-1).unwrap());
    if frame.is_shared() && encoding == Encoding::F32 {
        assert_same(&values, &file.decode(-1).unwrap(), &frame);
    }
}
