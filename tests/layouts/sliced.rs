use bytemuck::cast_slice;
use isolane::sliced::{Layout, MASKED, Sliced, SlicedMut};
use isolane::{Error, Nchw, Result, f16};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::guarded::{Edge, Guarded};
use crate::{refused, seeded};

/// A layout as the widths of each region's slices.
#[derive(Debug)]
struct Model {
    rows: usize,
    regions: Vec<Vec<usize>>,
    gap: usize,
}

impl Model {
    fn any(most_rows: usize) -> impl Strategy<Value = Self> {
        (0..=most_rows, vec(vec(1..40_usize, 1..4), 1..4), 0..3_usize)
            .prop_map(|(rows, regions, gap)| Self { rows, regions, gap })
    }

    fn layout(&self) -> Result<Layout> {
        let sizes: Vec<_> = self.regions.iter().map(Vec::len).collect();
        Layout::new(self.rows, &self.regions.concat(), &sizes)?.with_gap(self.gap)
    }

    /// Stores each slice of `dense` whole, and each region in its own allocation.
    fn store<T: Copy>(&self, dense: &[T]) -> Vec<Vec<T>> {
        let (width, mut column) = (self.regions.concat().iter().sum(), 0);
        let mut allocations = vec![Vec::new(); self.regions.len()];
        for (allocation, widths) in allocations.iter_mut().zip(&self.regions) {
            for &slice in widths {
                allocation.extend(dense.chunks(width).flat_map(|row| &row[column..column + slice]));
                column += slice;
            }
        }
        allocations
    }

    fn buffer<T: Copy>(&self, dense: &[T], unused: T) -> Vec<T> {
        self.store(dense).join(&vec![unused; self.gap][..])
    }
}

#[test]
fn documented_example() -> Result<()> {
    let layout = Layout::new(3, &[10, 4, 2], &[1, 2])?;
    assert!(layout.slices().map(|slice| slice.start).eq([0, 31, 43]));
    assert_eq!((layout.buffer_len(), layout.gap(), layout.width()), (49, 1, 16));
    Ok(())
}

/// Compares select and update with their table, on the dense matrix and on the sliced one.
fn check_labels<T: isolane::FloatElement>(
    model: &Model,
    seeds: &[(u8, u32)],
    from_bits: fn(u32) -> T,
    nan: T,
    minus_one: fn(T) -> T,
) -> Result<()> {
    let layout = model.layout()?;
    let (rows, width) = (layout.rows(), layout.width());
    let bits = |values: &[T]| cast_slice::<T, u8>(values).to_vec();
    let dense: Vec<_> = (0..(rows * width) as u32)
        .map(|at| from_bits(at.wrapping_add(seeds[0].1).wrapping_mul(0x9e37_79b9)))
        .collect();
    let index = |&(kind, seed): &(u8, u32)| match kind {
        0 => MASKED,
        1 => [width as u32, MASKED - 1][seed as usize % 2],
        _ => seed % width as u32,
    };
    let indices: Vec<_> = seeds[..rows].iter().map(index).collect();

    let (mut selected, mut updated) = (Vec::new(), dense.clone());
    for (row, &index) in updated.chunks_mut(width).zip(&indices) {
        if let Some(element) = row.get_mut(index as usize) {
            selected.push(*element);
            *element = minus_one(*element);
        } else if index == MASKED {
            selected.push(T::zeroed());
        } else {
            selected.push(nan);
            row.fill(nan);
        }
    }

    let unused = from_bits(0x1234_5678);
    let (mut plain, mut buffer) = (dense.clone(), model.buffer(&dense, unused));
    for mut view in
        [SlicedMut::dense(&mut plain, [rows, width])?, SlicedMut::new(&mut buffer, &layout)?]
    {
        let mut output = vec![unused; rows];
        view.view().select(&indices, &mut output)?;
        assert_eq!(bits(&output), bits(&selected));
        view.update(&indices)?;
    }
    assert_eq!(bits(&plain), bits(&updated));
    assert_eq!(bits(&buffer), bits(&model.buffer(&updated, unused)));
    Ok(())
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn copies_equal_the_model(model in Model::any(100)) {
        let layout = model.layout()?;
        let dense: Vec<_> = (0..(layout.rows() * layout.width()) as i32).collect();
        let dense = Guarded::new(&dense, Edge::End);

        let mut buffer = Guarded::new(&vec![-1; layout.buffer_len()], Edge::End);
        SlicedMut::new(&mut buffer, &layout)?.copy_from_dense(&dense)?;
        prop_assert!(*buffer == *model.buffer(&dense, -1));
        for (at, &value) in dense.iter().enumerate() {
            prop_assert_eq!(buffer[layout.offset(at / layout.width(), at % layout.width())?], value);
        }

        let mut regions: Vec<_> = layout.regions().map(|range| vec![-1; range.len()]).collect();
        SlicedMut::from_regions(regions.iter_mut().map(Vec::as_mut_slice), &layout)?.copy_from_dense(&dense)?;
        prop_assert!(regions == model.store(&dense));

        let separate = Sliced::from_regions(regions.iter().map(Vec::as_slice), &layout)?;
        for view in [Sliced::new(&buffer, &layout)?, separate] {
            let mut back = Guarded::new(&vec![-1; dense.len()], Edge::End);
            view.copy_to_dense(&mut back)?;
            prop_assert!(*back == *dense);
        }
    }

    #[test]
    fn select_and_update_follow_their_table(model in Model::any(12), seeds in vec((0..6_u8, any::<u32>()), 12)) {
        check_labels(&model, &seeds, f32::from_bits, f32::from_bits(0x7fc0_0000), |x| x - 1.0)?;
        let half = |bits| f16::from_bits((bits >> 16) as u16);
        check_labels(&model, &seeds, half, f16::from_bits(0x7e00), |x| x - f16::ONE)?;
    }
}

#[test]
fn select_keeps_signed_zeros_and_nan_payloads() -> Result<()> {
    let bits = [0x8000_0000, 0xff80_0001, 1];
    let mut output = [0.0; 3];
    Sliced::dense(&bits.map(f32::from_bits), [3, 1])?.select(&[0; 3], &mut output)?;
    assert_eq!(output.map(f32::to_bits), bits);
    Ok(())
}

#[test]
fn slices_are_tensors() -> Result<()> {
    let layout = Layout::new(2, &[1, 2], &[1, 1])?;
    let mut buffer = [1, 2, -1, 0, 0, 0, 0];
    let mut sliced = SlicedMut::new(&mut buffer, &layout)?;
    Nchw::new(&[3, 5, 4, 6], [1, 2, 2, 1])?.copy_to_nhwc(sliced.tensor_mut(1, [1, 2, 1])?)?;
    let tensors = sliced.view().tensors([1, 2, 1])?;
    assert!(tensors[0].pixels().eq([[1], [2]]) && tensors[1].pixels().eq([[3, 4], [5, 6]]));
    Ok(())
}

#[test]
fn each_fault_has_its_own_error() -> Result<()> {
    refused(Layout::new(2, &[], &[]), "the number of slices is 0, but must be at least 1");
    refused(Layout::new(2, &[1, 0], &[2]), "slice 1 has width 0, but must have at least 1 column");
    refused(Layout::new(2, &[1], &[1, 0]), "region 1 has size 0, but must hold at least 1 slice");
    refused(
        Layout::new(2, &[1, 1], &[1, 2]),
        "the region sizes add up to 3, but must add up to the 2 slices",
    );
    let layout = Layout::new(2, &[1, 2], &[1, 1])?;
    for overflow in [
        Layout::new(0, &[usize::MAX, 2], &[2]),
        Layout::new(usize::MAX, &[2], &[1]),
        Layout::new(2, &[1], &[usize::MAX, 2]),
        layout.clone().with_gap(usize::MAX),
    ] {
        assert!(matches!(overflow, Err(Error::Overflow { .. })));
    }
    refused(layout.offset(2, 0), "the row is 2, but must be less than 2");
    refused(layout.offset(0, 3), "the column is 3, but must be less than 3");

    let (mut buffer, two) = ([0.0; 7], &[0.0; 2][..]);
    refused(Sliced::new(two, &layout), "the buffer has length 2, but must have length 7");
    refused(
        Sliced::from_regions([two], &layout),
        "the list of regions has length 1, but must have length 2",
    );
    refused(
        Sliced::from_regions([two, two], &layout),
        "region 1 has length 2, but must have length 4",
    );

    let mut sliced = SlicedMut::new(&mut buffer, &layout)?;
    refused(sliced.copy_from_dense(two), "the dense matrix has length 2, but must have length 6");
    refused(sliced.update(&[0]), "the list of indices has length 1, but must have length 2");
    let view = sliced.view();
    refused(view.select(&[0, 0], &mut [0.0]), "the output has length 1, but must have length 2");
    refused(view.tensor(2, [1, 1, 2]), "the slice is 2, but must be less than 2");
    refused(view.tensors([1, 2, 2]), "batch x height x width is 4, but must be 2");
    assert_eq!(buffer, [0.0; 7]);
    Ok(())
}
