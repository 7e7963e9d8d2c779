//! The module's functions. Each takes a tuple of arguments.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::num::NonZero;
use std::path::PathBuf;
use std::thread::available_parallelism;

use isolane::Backend;
use isolane_graph::{Dimension, Model, Numerics, Options, Port};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCFunction, PyCapsule, PyTuple};

use crate::arrays::{self, Lent};
use crate::exception;
use crate::shared_model::SharedModel;

const MODEL: &CStr = c"isolane.Model";
const NUMERICS: [(&str, Numerics); 2] = [("fast", Numerics::Fast), ("literal", Numerics::Literal)];

type Arguments<'py> = Bound<'py, PyTuple>;
type Function = fn(Python<'_>, &Arguments<'_>) -> PyResult<Py<PyAny>>;

pub(crate) fn add_all(module: &Bound<'_, PyAny>) -> PyResult<()> {
    let functions: [(&CStr, Function); 6] = [
        (c"load", load),
        (c"describe", describe),
        (c"run", run),
        (c"save", save),
        (c"digest", digest),
        (c"backends", backends),
    ];
    for (name, function) in functions {
        let object = PyCFunction::new_closure(module.py(), Some(name), None, move |given, _| {
            function(given.py(), given)
        })?;
        module.setattr(name.to_string_lossy(), object)?;
    }
    module.setattr("VERSION", env!("CARGO_PKG_VERSION"))
}

fn model_in<'a>(handle: &'a Bound<'_, PyCapsule>) -> PyResult<&'a SharedModel> {
    let pointer = handle.pointer_checked(Some(MODEL))?;
    // SAFETY: only `load` makes capsules of that name, and each owns its model until it is freed.
    Ok(unsafe { pointer.cast().as_ref() })
}

/// Without a name, the default.
fn numerics_named(name: Option<&str>) -> PyResult<Numerics> {
    let Some(name) = name else { return Ok(Numerics::default()) };
    let found = NUMERICS.iter().find(|(known, _)| *known == name).map(|(_, numerics)| *numerics);
    let message = || format!("numerics is `{name}`, but must be `fast` or `literal`");
    found.ok_or_else(|| PyValueError::new_err(message()))
}

fn options_of(given: &Bound<'_, PyAny>) -> PyResult<Options> {
    let text = |key| given.get_item(key)?.extract::<Option<String>>();
    let limit = |key| given.get_item(key)?.extract::<Option<u64>>();
    let mut options = Options::new()
        .numerics(numerics_named(text("numerics")?.as_deref())?)
        .winograd(given.get_item("winograd")?.is_truthy()?);
    if let Some(name) = text("backend")? {
        options = options.backend(Backend::by_name(&name).map_err(exception)?);
    }
    if let Some(bytes) = limit("memory_limit")? {
        options = options.memory_limit(bytes);
    }
    if let Some(trips) = limit("trip_limit")? {
        options = options.trip_limit(trips);
    }
    let shapes: BTreeMap<String, Vec<usize>> = given.get_item("shapes")?.extract()?;
    Ok(shapes.iter().fold(options, |options, (name, shape)| options.usual_shape(name, shape)))
}

fn load(py: Python<'_>, arguments: &Arguments<'_>) -> PyResult<Py<PyAny>> {
    let (source, threads, options): (Bound<'_, PyAny>, Option<usize>, Bound<'_, PyAny>) =
        arguments.extract()?;
    let options = options_of(&options)?;
    let model = if let Ok(bytes) = source.cast::<PyBytes>() {
        let bytes = bytes.as_bytes();
        py.detach(|| Model::from_bytes(bytes, &options))
    } else {
        let path: PathBuf = source.extract()?;
        py.detach(|| Model::open(path, &options))
    };
    let threads = threads.unwrap_or_else(|| available_parallelism().map_or(1, NonZero::get));
    let shared = model.and_then(|model| SharedModel::new(model, threads)).map_err(exception)?;
    PyCapsule::new_with_value(py, shared, MODEL)?.into_py_any(py)
}

fn describe_port(py: Python<'_>, port: &Port) -> PyResult<Py<PyAny>> {
    let length = |dimension: &Dimension| match dimension {
        Dimension::Fixed(len) => len.into_py_any(py),
        Dimension::Open(name) => Some(name).filter(|name| !name.is_empty()).into_py_any(py),
    };
    let shape = port.shape().map(|shape| shape.iter().map(length).collect::<PyResult<Vec<_>>>());
    (port.name(), arrays::code_of(port.element_type())?, shape.transpose()?).into_py_any(py)
}

fn describe(py: Python<'_>, arguments: &Arguments<'_>) -> PyResult<Py<PyAny>> {
    let (handle,) = arguments.extract()?;
    let model = &model_in(&handle)?.model;
    let inputs: PyResult<Vec<_>> = model.inputs().map(|port| describe_port(py, port)).collect();
    let outputs: PyResult<Vec<_>> = model.outputs().map(|port| describe_port(py, port)).collect();
    let numerics = NUMERICS.iter().find(|(_, known)| *known == model.numerics()).map(|it| it.0);
    (inputs?, outputs?, model.backend().name(), numerics, model.was_saved()).into_py_any(py)
}

fn run(py: Python<'_>, arguments: &Arguments<'_>) -> PyResult<Py<PyAny>> {
    let (handle, inputs, seed) = arguments.extract()?;
    let lent = Lent::all(inputs)?;
    let inputs: PyResult<Vec<_>> = lent.iter().map(|it| Ok((&*it.name, it.view()?))).collect();
    let outputs = model_in(&handle)?.run(py, &inputs?, seed).map_err(exception)?;
    let given = outputs.into_iter().map(|output| arrays::give(py, output));
    given.collect::<PyResult<Vec<_>>>()?.into_py_any(py)
}

fn save(py: Python<'_>, arguments: &Arguments<'_>) -> PyResult<Py<PyAny>> {
    let (handle,) = arguments.extract()?;
    let model = &model_in(&handle)?.model;
    PyBytes::new(py, &py.detach(|| model.save()).map_err(exception)?).into_py_any(py)
}

fn digest(py: Python<'_>, arguments: &Arguments<'_>) -> PyResult<Py<PyAny>> {
    let (arrays,) = arguments.extract()?;
    let lent = Lent::all(arrays)?;
    let views = lent.iter().map(Lent::view).collect::<PyResult<Vec<_>>>()?;
    py.detach(|| isolane_graph::digest(views)).into_py_any(py)
}

fn backends(py: Python<'_>, _: &Arguments<'_>) -> PyResult<Py<PyAny>> {
    Backend::available().map(Backend::name).collect::<Vec<_>>().into_py_any(py)
}
