//! Gathers a model's inputs from files, a picture and a seed.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use isolane_graph::{ArrayBuf, ArrayView, Dimension, Model, Port};

use super::image;
use crate::files::picture::Picture;
use crate::files::{self, npy, npz};
use crate::text::quoted;

/// The values of `--inputs`, `--input`, `--image`, `--size`, `--shape` and `--seed`.
#[derive(Default)]
pub(crate) struct Sources<'a> {
    pub(crate) archive: Option<&'a Path>,
    pub(crate) files: &'a [String],
    pub(crate) image: Option<&'a Path>,
    pub(crate) size: Option<u16>,
    pub(crate) shapes: &'a [(String, Vec<usize>)],
    pub(crate) seed: u64,
}

/// An array for each of a model's inputs, in its order.
pub(crate) struct Inputs<'a>(pub(super) Vec<Input<'a>>);

pub(super) struct Input<'a> {
    pub(super) name: &'a str,
    pub(super) array: ArrayBuf,
    pub(super) is_seeded: bool,
}

/// A model's inputs, by name.
struct Ports<'a> {
    model: &'a Model,
    by_name: BTreeMap<&'a str, &'a Port>,
}

type Arrays<'a> = BTreeMap<&'a str, ArrayBuf>;
type Shapes<'a> = BTreeMap<&'a str, &'a [usize]>;

/// Where the name ends is known only with the model, since it may hold `=` itself.
pub(super) fn named_file(text: &str) -> Result<String> {
    ensure!(text.contains('='), "must be a name, `=`, and a file");
    Ok(text.to_owned())
}

/// The name and the file of an `--input`. The longest name that the model has wins.
pub(super) fn split<'a>(text: &'a str, model: &Model) -> (&'a str, &'a Path) {
    let mut ends = text.rmatch_indices('=').map(|(end, _)| end);
    let known = ends.find(|&end| model.inputs().any(|port| port.name() == &text[..end]));
    let (name, rest) = text.split_at(known.or(text.find('=')).unwrap_or(0));
    (name, Path::new(rest.strip_prefix('=').unwrap_or(rest)))
}

impl<'a> Inputs<'a> {
    pub(crate) fn gather(sources: &Sources<'_>, (path, model): (&Path, &'a Model)) -> Result<Self> {
        let ports =
            Ports { model, by_name: model.inputs().map(|port| (port.name(), port)).collect() };
        let mut arrays = ports.read(sources)?;
        let picture = sources.image.map(Picture::read).transpose()?;

        let complete = || {
            let mut shapes = Shapes::new();
            for (name, shape) in sources.shapes {
                let port = ports.find(name).context("--shape")?;
                let name = quoted(name);
                ensure!(allows(port, shape), "--shape is {shape:?}, but input {name} is {port}");
                ensure!(
                    !model.was_saved() || !arrays.contains_key(port.name()),
                    "it is planned already and {name} is given, so --shape would do nothing"
                );
                shapes.insert(port.name(), shape);
            }
            if let Some(picture) = &picture {
                let port = ports.for_image(&arrays)?;
                let (shape, size) =
                    (shapes.get(port.name()).copied(), sources.size.map(usize::from));
                let array =
                    image::as_input(picture, port, shape, size).with_context(|| named(port))?;
                arrays.insert(port.name(), array);
            }
            Self::with_the_rest_seeded(model, arrays, &shapes, sources.seed)
        };
        complete().with_context(|| path.display().to_string())
    }

    fn with_the_rest_seeded(
        model: &'a Model,
        mut arrays: Arrays<'_>,
        shapes: &Shapes<'_>,
        seed: u64,
    ) -> Result<Self> {
        let given = arrays.iter().map(|(&name, array)| (name, array.shape())).collect();
        let mut seeded = Arrays::from_iter(model.seeded_inputs(&given, shapes, seed)?);
        let inputs = model.inputs().map(Port::name).filter_map(|name| {
            let is_seeded = seeded.contains_key(name);
            let array = seeded.remove(name).or_else(|| arrays.remove(name))?;
            Some(Input { name, array, is_seeded })
        });
        Ok(Self(inputs.collect()))
    }

    pub(crate) fn views(&self) -> Vec<(&str, ArrayView<'_>)> {
        self.0.iter().map(|input| (input.name, input.array.view())).collect()
    }

    pub(crate) fn seeded(&self) -> impl Iterator<Item = (&str, &ArrayBuf)> {
        self.0.iter().filter(|input| input.is_seeded).map(|input| (input.name, &input.array))
    }
}

impl<'a> Ports<'a> {
    /// The arrays of `--inputs` and `--input`.
    fn read(&self, sources: &Sources<'_>) -> Result<Arrays<'a>> {
        let mut arrays = Arrays::new();
        let mut take = |name: &str, array: ArrayBuf| {
            let (port, name) = (self.find(name)?, quoted(name));
            if array.element_type() != port.element_type() || !allows(port, array.shape()) {
                return Err(self.refusal(format!("{name} is {array:?}, but must be {port}")));
            }
            match arrays.insert(port.name(), array) {
                Some(_) => Err(self.refusal(format!("{name} is given twice"))),
                None => Ok(()),
            }
        };
        if let Some(path) = sources.archive {
            npz::read(path, |name| self.find(name).map(drop), &mut take)?;
        }
        for (name, path) in sources.files.iter().map(|text| split(text, self.model)) {
            self.find(name).with_context(|| path.display().to_string())?;
            files::read(path, |bytes| take(name, npy::read_array(bytes, bytes.len() as u64)?))?;
        }
        Ok(arrays)
    }

    fn find(&self, name: &str) -> Result<&'a Port> {
        let port = self.by_name.get(name).copied();
        port.ok_or_else(|| self.refusal(format!("{} is not an input", quoted(name))))
    }

    /// The one input that is left, or else the one of them with four axes.
    fn for_image(&self, arrays: &Arrays<'_>) -> Result<&'a Port> {
        let mut left: Vec<_> =
            self.model.inputs().filter(|port| !arrays.contains_key(port.name())).collect();
        if left.len() > 1 {
            left.retain(|port| port.shape().is_some_and(|shape| shape.len() == 4));
        }
        let [port] = left[..] else {
            bail!(self.refusal(
                "--image needs exactly one image among the inputs that are not given".into()
            ))
        };
        Ok(port)
    }

    fn refusal(&self, fault: String) -> anyhow::Error {
        const MOST_LISTED: usize = 16;
        let ports = self.model.inputs().take(MOST_LISTED);
        let mut list: Vec<_> =
            ports.map(|port| format!("{} ({port})", quoted(port.name()))).collect();
        match self.model.inputs().len() {
            0 => list.push("no input".to_owned()),
            1..=MOST_LISTED => {}
            count => list.push(format!("and {} more", count - MOST_LISTED)),
        }
        anyhow!("{fault}; the model takes {}", list.join(", "))
    }
}

/// A model may fail only because the shapes or values that were made up do not suit it.
pub(crate) fn blame_seeded(error: anyhow::Error, inputs: &Inputs<'_>) -> anyhow::Error {
    const MOST_LISTED: usize = 8;
    let seeded = inputs.seeded().take(MOST_LISTED);
    let seeded: Vec<_> =
        seeded.map(|(name, array)| format!("{} {:?}", quoted(name), array.shape())).collect();
    if seeded.is_empty() {
        error
    } else {
        error.context(format!("with seeded {}", seeded.join(", ")))
    }
}

fn named(port: &Port) -> String {
    format!("input {}", quoted(port.name()))
}

fn allows(port: &Port, shape: &[usize]) -> bool {
    let fits =
        |(own, len): (&Dimension, &usize)| !matches!(own, Dimension::Fixed(own) if own != len);
    port.shape().is_none_or(|own| own.len() == shape.len() && own.iter().zip(shape).all(fits))
}
