//! Takes a tile of the output through every layer of a block.
//!
//! ```text
//! for each strip of columns, usually just one:
//!     for each band of its rows, from the top:
//!         expand the input rows that the window lacks
//!         filter the window into the band
//!         project the band into the output
//! ```

use isolane_kernels::transpose::Transpose;
use isolane_kernels::{Matrix, MatrixMut};

use super::layers::Layers;
use super::room::Room;
use super::window::{Held, Window};
use crate::exec::Scratch;
use crate::geometry::{Axis, Geometry, Phases, Stretch};
use crate::operand::{OutputTile, PixelRun};
use crate::{Conv2d, Element, Input, PadMode, Tensor, TensorMut};

/// One run of a block.
pub(super) struct Sweep<'a, T> {
    pub(super) layers: &'a Layers<T>,
    pub(super) room: Room,
    /// Of the depthwise layer.
    pub(super) geometry: Geometry,
    pub(super) input: Input<'a, T>,
    pub(super) residual: Option<Input<'a, T>>,
}

/// What a step of the sweep works in.
struct Spare<'a> {
    /// For the layer.
    workspace: &'a mut [u8],
    /// For operands that it cannot take where they lie.
    scratch: Scratch<'a>,
}

impl<T: Element> Sweep<'_, T> {
    pub(super) fn compute(&self, mut tile: OutputTile<'_, T>, mut scratch: Scratch<'_>) {
        let (Geometry { y, x, .. }, depthwise) = (&self.geometry, &self.layers.depthwise);
        let (hidden, filtered) = (depthwise.layer.inputs, depthwise.layer.outputs);
        let window = scratch.take(self.room.window * hidden);
        let band = scratch.take(self.room.band * filtered);
        let spare =
            &mut Spare { workspace: scratch.take(Room::workspace_bytes(self.layers)), scratch };
        let phases = [y, x].map(Phases::of);

        for rectangle in self.geometry.rectangles(tile.pixels.clone()) {
            let (image, height) =
                (rectangle.image, rectangle.rows.len().div_ceil(phases[0].period));
            for across in
                phases[1].stretches(x, rectangle.columns, self.room.columns(phases, height))
            {
                let columns = Held::new(x, &across);
                let mut window = Window::new(window, columns.len(), hidden);
                let most = self.room.rows(phases[0], across.count, columns.len().max(1));
                for down in phases[0].stretches(y, rectangle.rows.clone(), most) {
                    let (source, y, x) = if let Some(source) = self.unexpanded(image) {
                        (source, down.axis(y, phases[0]), across.axis(x, phases[1]))
                    } else {
                        let rows = Held::new(y, &down);
                        let source = window.advance(&rows, |rows, target| {
                            self.expand(image, [&rows, &columns], target, spare);
                        });
                        (source, rows.dense_axis(phases[0]), columns.dense_axis(phases[1]))
                    };
                    let band = &mut band[..down.count * across.count * filtered];
                    let target = dense_mut(band, [1, down.count, across.count, filtered]);
                    let geometry = Geometry { batch: 1, y, x };
                    depthwise.run_part(geometry, source, None, target, spare.workspace);
                    self.project(
                        band,
                        self.grid(image, phases, [&down, &across]),
                        &mut tile,
                        spare,
                    );
                }
            }
        }
    }

    /// An image of the input, if the depthwise layer can read it where it lies.
    fn unexpanded(&self, image: usize) -> Option<Tensor<'_, T>> {
        let [_, height, width, _] = self.input.shape();
        let input = single(self.input).filter(|_| self.layers.expand.is_none())?;
        Some(part(input, image * height * width, [height, width]))
    }

    /// Fills `target` with these rows and columns of the depthwise layer's input.
    fn expand(
        &self,
        image: usize,
        held @ [rows, columns]: [&Held<'_>; 2],
        target: &mut [T],
        spare: &mut Spare<'_>,
    ) {
        let Some(expand) = &self.layers.expand else { return self.gather(image, held, target) };
        let ([_, height, width, channels], count) =
            (self.input.shape(), rows.len() * columns.len());
        let source = match (single(self.input), rows.contiguous(), columns.contiguous()) {
            (Some(input), Some(y), Some(x)) if rows.len() == 1 || columns.len() == width => {
                part(input, (image * height + y) * width + x, [1, count])
            }
            _ => {
                let gathered = spare.scratch.reborrow().take(count * channels);
                self.gather(image, held, gathered);
                row_of_pixels(gathered, channels)
            }
        };
        let target = dense_mut(target, [1, 1, count, expand.layer.outputs]);
        run_pointwise(expand, source, None, target, spare.workspace);
    }

    /// Copies these rows and columns of the input.
    fn gather(&self, image: usize, [rows, columns]: [&Held<'_>; 2], mut target: &mut [T]) {
        let [_, height, width, channels] = self.input.shape();
        for y in rows.sources() {
            for (x, len) in columns.runs() {
                let first = (image * height + y) * width + x;
                let run = PixelRun { first, step: columns.spacing() };
                let pixels = target.split_off_mut(..len * channels).expect("it has all of them");
                self.input.gather(
                    self.copier(),
                    run,
                    0,
                    MatrixMut::new(pixels, len, channels, channels),
                );
            }
        }
    }

    /// Where the pixels of a band lie in the output.
    fn grid(&self, image: usize, phases: [Phases; 2], [down, across]: [&Stretch; 2]) -> Grid {
        let first = self.geometry.output_index(image, down.first, across.first);
        let pitch = phases[0].period.saturating_mul(self.geometry.x.output);
        let run = PixelRun { first, step: phases[1].period };
        match pitch == across.count.saturating_mul(run.step) {
            true => Grid { run, len: down.count * across.count, runs: 1, pitch },
            false => Grid { run, len: across.count, runs: down.count, pitch },
        }
    }

    fn project(&self, band: &[T], grid: Grid, tile: &mut OutputTile<'_, T>, spare: &mut Spare<'_>) {
        let (project, mut scratch) = (&self.layers.project, spare.scratch.reborrow());
        let (count, channels) = (grid.runs * grid.len, project.layer.outputs);
        let residual = self.residual.map(|residual| match single(residual) {
            Some(residual) if grid.runs == 1 && grid.run.step == 1 => {
                part(residual, grid.run.first, [1, count])
            }
            _ => {
                let gathered = scratch.take(count * channels);
                for (run, pixels) in grid.iter().zip(gathered.chunks_mut(grid.len * channels)) {
                    let pixels = MatrixMut::new(pixels, grid.len, channels, channels);
                    residual.gather(self.copier(), run, 0, pixels);
                }
                row_of_pixels(gathered, channels)
            }
        });

        let (band, results) =
            (row_of_pixels(band, project.layer.inputs), scratch.take(count * channels));
        if grid.runs == 1 {
            return tile.write(self.copier(), (grid.run, count), scratch, |pixels, _| {
                let mut target = dense_mut(results, [1, 1, count, channels]);
                target.pixels = pixels;
                run_pointwise(project, band, residual, target, spare.workspace);
            });
        }
        // One call for all rows reads the weights once, and copying narrow results costs little.
        let target = dense_mut(results, [1, 1, count, channels]);
        run_pointwise(project, band, residual, target, spare.workspace);
        for (run, pixels) in grid.iter().zip(results.chunks(grid.len * channels)) {
            tile.write(self.copier(), (run, grid.len), scratch.reborrow(), |target, _| {
                self.copier().copy(Matrix::new(pixels, grid.len, channels, channels), target);
            });
        }
    }

    fn copier(&self) -> &'static Transpose {
        &self.layers.project.backend().kernels().transpose
    }
}

/// `runs` runs of `len` pixels, `pitch` pixels apart.
#[derive(Clone, Copy)]
struct Grid {
    /// The first.
    run: PixelRun,
    len: usize,
    runs: usize,
    pitch: usize,
}

impl Grid {
    fn iter(self) -> impl Iterator<Item = PixelRun> {
        (0..self.runs)
            .map(move |run| PixelRun { first: self.run.first + run * self.pitch, ..self.run })
    }
}

/// Runs a pointwise layer on one row of pixels.
fn run_pointwise<T: Element>(
    conv: &Conv2d<T>,
    input: Tensor<'_, T>,
    residual: Option<Tensor<'_, T>>,
    output: TensorMut<'_, T>,
    workspace: &mut [u8],
) {
    let [y, x] = [1, input.shape()[2]].map(|len| Axis {
        input: len,
        output: len,
        taps: 1,
        origin: 0,
        stride: 1,
        dilation: 1,
        mode: PadMode::Constant,
    });
    conv.run_part(Geometry { batch: 1, y, x }, input, residual, output, workspace);
}

fn single<T: Copy>(input: Input<'_, T>) -> Option<Tensor<'_, T>> {
    input.parts()?.single()
}

/// The pixels from `first` on, as an image of this size.
fn part<T: Copy>(
    tensor: Tensor<'_, T>,
    first: usize,
    [height, width]: [usize; 2],
) -> Tensor<'_, T> {
    let (shape, stride) = ([1, height, width, tensor.shape()[3]], tensor.pixel_stride());
    Tensor::from_valid(&tensor.data[first * stride..], shape, stride)
}

fn row_of_pixels<T: Copy>(values: &[T], channels: usize) -> Tensor<'_, T> {
    Tensor::from_valid(values, [1, 1, values.len() / channels, channels], channels)
}

fn dense_mut<T: Copy>(values: &mut [T], shape: [usize; 4]) -> TensorMut<'_, T> {
    TensorMut::nhwc(values, shape).expect("the values were cut to the shape")
}
