//! One caller's runs of a model.

use isolane_graph::{ArrayBuf, ArrayView};

use super::dense::{PerPort, RawList, lend, readable, view_all, writable};
use super::model::Model;
use crate::call::{Call, destroy, handle, handle_mut};
use crate::context::{KeptWorkspace, RawContext};
use crate::fields::{entry, store};
use crate::operators::array::RawArray;
use crate::status::{Failure, Result, Status, enter};

pub(crate) struct Runner {
    /// Apart from the runner's own, so that the inputs' names can be borrowed during a run.
    model: isolane_graph::Model,
    runner: isolane_graph::Runner,
    workspace: KeptWorkspace,
    /// They are replaced only after a run, whose inputs they may be.
    outputs: Option<Vec<ArrayBuf>>,
}

fn check_count(name: &str, got: usize, needed: usize) -> Result<()> {
    if got == needed {
        return Ok(());
    }
    Err(Failure::argument(name, got, format_args!("{needed}, as in the model")))
}

/// The caller's inputs, each with the name that its position has in the model.
unsafe fn named_inputs<'a>(
    call: &mut Call,
    model: &'a isolane_graph::Model,
    inputs @ (_, count): RawList,
) -> Result<PerPort<(&'a str, ArrayView<'a>)>> {
    check_count("input_count", count, model.inputs().len())?;
    // SAFETY: the caller keeps the header's rules for pointers.
    let arrays = unsafe { view_all(call, "inputs", inputs, readable) }?;
    Ok(model.inputs().map(|port| port.name()).zip(arrays).collect())
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_runner_create(
    model: *const Model,
    runner: *mut *mut Runner,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let place = call.out_handle("runner", runner)?;
        let model = handle("model", model)?.planned.clone();
        let runner = model.runner();
        place.give(Runner { model, runner, workspace: KeptWorkspace::default(), outputs: None });
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_runner_destroy(runner: *mut Runner) {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe { destroy(runner) }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_runner_set_seed(runner: *mut Runner, seed: u64) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|_| unsafe { handle_mut("runner", runner) }.map(|it| it.runner.set_seed(seed)))
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_runner_run(
    runner: *mut Runner,
    inputs: *const *const RawArray,
    input_count: usize,
    context: *const RawContext,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let Runner { model, runner, workspace, outputs } = handle_mut("runner", runner)?;
        *outputs = Some(workspace.with_context(call, context, |call, context| {
            Ok(runner.run(&named_inputs(call, model, (inputs, input_count))?, context)?)
        })?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_runner_get_output(
    runner: *const Runner,
    index: usize,
    output: *mut RawArray,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let outputs = handle("runner", runner)?.outputs.as_ref().ok_or_else(|| {
            Failure::argument("runner", "without outputs", "holding those of isolane_runner_run")
        })?;
        store(call, "output", output, lend(entry(outputs, index)?.view()))
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_runner_run_into(
    runner: *mut Runner,
    inputs: *const *const RawArray,
    input_count: usize,
    outputs: *const *const RawArray,
    output_count: usize,
    context: *const RawContext,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let Runner { model, runner, workspace, outputs: held } = handle_mut("runner", runner)?;
        check_count("output_count", output_count, model.outputs().len())?;
        let mut outputs = view_all(call, "outputs", (outputs, output_count), writable)?;
        workspace.with_context(call, context, |call, context| {
            let inputs = named_inputs(call, model, (inputs, input_count))?;
            Ok(runner.run_into(&inputs, &mut outputs, context)?)
        })?;
        *held = None;
        Ok(())
    })
}
