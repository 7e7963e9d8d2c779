//! Runs a group's model for the node that the runtime has fused it into.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use isolane::Context;
use isolane_graph::{Model, Port, Runner};
use ort_sys::{OrtKernelContext, OrtStatusPtr};

use crate::runtime::{Failure, KernelContext, Node, Result, Value, abi, guard};
use crate::settings::Settings;
use crate::threads::{self, LentThreads};

#[repr(C)]
pub(crate) struct Kernel {
    /// First, so that a pointer to it is one to the whole.
    callbacks: abi::Kernel,
    model: Model,
    /// For each of the model's inputs, its place among the node's.
    inputs: Vec<usize>,
    /// For each of the node's outputs, its place among the model's.
    outputs: Vec<usize>,
    threads: usize,
    seed: u64,
    /// Each concurrent run takes one.
    idle: Mutex<Vec<(Runner, Context<'static>)>>,
}

impl Kernel {
    pub(crate) fn new(model: Model, fused: Node<'_>, settings: &Settings) -> Result<Self> {
        let inputs = places(&port_names(model.inputs()), &value_names(fused.inputs()?)?)?;
        let outputs = places(&value_names(fused.outputs()?)?, &port_names(model.outputs()))?;
        let callbacks = abi::Kernel { version: abi::VERSION, create_state, compute, release_state };
        let (threads, seed) = (settings.threads, settings.seed);
        Ok(Self { callbacks, model, inputs, outputs, threads, seed, idle: Mutex::default() })
    }

    fn run(&self, call: KernelContext<'_>) -> Result<()> {
        let inputs = self.model.inputs().zip(&self.inputs);
        let inputs = inputs.map(|(port, &place)| Ok((port.name(), call.input(place)?)));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;

        let idle = self.idle().pop();
        let (mut runner, mut context) =
            idle.unwrap_or_else(|| (self.model.runner(), Context::new().threads(&LentThreads)));
        runner.set_seed(self.seed);
        let outputs = threads::lend(call, self.threads, || runner.run(&inputs, &mut context));
        self.idle().push((runner, context));

        let mut outputs = outputs?;
        self.outputs.iter().enumerate().try_for_each(|(index, &place)| {
            outputs[place].make_nans_alike();
            call.set_output(index, &outputs[place])
        })
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Runner, Context<'static>)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn port_names<'a>(ports: impl Iterator<Item = &'a Port>) -> Vec<String> {
    ports.map(|port| port.name().to_owned()).collect()
}

fn value_names(values: Vec<Option<Value<'_>>>) -> Result<Vec<String>> {
    values.into_iter().map(|value| value.map_or(Ok(String::new()), Value::name)).collect()
}

/// Where each of `names` is in `all`.
fn places(names: &[String], all: &[String]) -> Result<Vec<usize>> {
    let place = |name: &String| {
        let missing =
            || Failure::new(format_args!("a fused node and its group disagree on `{name}`"));
        all.iter().position(|other| other == name).ok_or_else(missing)
    };
    names.iter().map(place).collect()
}

unsafe extern "system" fn create_state(
    _: *mut abi::Kernel,
    _: *mut c_void,
    state: *mut *mut c_void,
) -> OrtStatusPtr {
    // SAFETY: the runtime gives room for the pointer.
    unsafe { state.write(ptr::null_mut()) };
    OrtStatusPtr(ptr::null_mut())
}

unsafe extern "system" fn compute(
    this: *mut abi::Kernel,
    _: *mut c_void,
    context: *mut OrtKernelContext,
) -> OrtStatusPtr {
    // SAFETY: `this` starts a `Kernel`, which concurrent runs only share. The context lasts for this call.
    let (kernel, context) = unsafe { (&*this.cast::<Kernel>(), KernelContext::new(context)) };
    guard(|| kernel.run(context))
}

extern "system" fn release_state(_: *mut abi::Kernel, _: *mut c_void) {}
