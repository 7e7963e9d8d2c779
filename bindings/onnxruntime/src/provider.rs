//! The execution provider of one `InferenceSession`.

use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use isolane_graph::Model;
use ort_sys::{OrtGraph, OrtNode, OrtStatusPtr};

use crate::claims::{Claim, claims};
use crate::kernel::Kernel;
use crate::runtime::{
    Failure, Graph, Logger, Node, Result, abi, check, guard, provider_api, slice_of,
};
use crate::settings::Settings;

const NAME: &CStr = c"IsolaneExecutionProvider";

#[repr(C)]
pub(crate) struct Provider {
    /// First, so that a pointer to it is one to the whole.
    callbacks: abi::Provider,
    settings: Settings,
    logger: Logger,
    /// The models of the latest claims, by each of their outputs. The runtime compiles a graph's claims
    /// before it shows another.
    planned: Mutex<HashMap<String, Model>>,
}

impl Provider {
    pub(crate) fn new(settings: Settings, logger: Logger) -> Self {
        let callbacks = abi::Provider {
            version: abi::VERSION,
            name,
            capability,
            compile,
            release_kernels,
            optional: [None; 8],
        };
        Self { callbacks, settings, logger, planned: Mutex::default() }
    }

    fn planned(&self) -> MutexGuard<'_, HashMap<String, Model>> {
        self.planned.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn claim<'a>(&self, graph: Graph<'a>) -> Result<Vec<Vec<Node<'a>>>> {
        self.planned().clear();
        let all = claims(graph, &self.settings, &self.logger)?;
        let keep = |Claim { nodes, model }: Claim<'a>| {
            self.logger.info(format_args!(
                "{} nodes form a group on {}",
                nodes.len(),
                model.backend()
            ));
            self.planned()
                .extend(model.outputs().map(|port| (port.name().to_owned(), model.clone())));
            nodes
        };
        Ok(all.into_iter().map(keep).collect())
    }

    fn kernel(&self, fused: Node<'_>) -> Result<Box<Kernel>> {
        let output = fused.writes()?.first().map(|value| value.name()).transpose()?;
        let model = output.and_then(|name| self.planned().remove(&name));
        let model =
            model.ok_or_else(|| Failure::new("a fused node is none of the claimed groups"))?;
        Ok(Box::new(Kernel::new(model, fused, &self.settings)?))
    }
}

pub(crate) extern "system" fn name<T>(_: *const T) -> *const c_char {
    NAME.as_ptr()
}

/// Drops what was handed to the runtime. A panic meanwhile can only leak.
///
/// # Safety
///
/// `pointer` must be null or come from `Box::into_raw`, and must not be used again.
pub(crate) unsafe fn release<T>(pointer: *mut T) {
    if !pointer.is_null() {
        // SAFETY: the caller vouches for it.
        let owned = unsafe { Box::from_raw(pointer) };
        let _leaked = catch_unwind(AssertUnwindSafe(|| drop(owned)));
    }
}

unsafe extern "system" fn capability(
    this: *mut abi::Provider,
    graph: *const OrtGraph,
    support: *mut c_void,
) -> OrtStatusPtr {
    // SAFETY: `this` starts a `Provider`, and the graph lasts for this call.
    let (provider, graph) = unsafe { (&*this.cast::<Provider>(), Graph::new(graph)) };
    let options = abi::FusionOptions { version: abi::VERSION, drop_constant_initializers: true };
    guard(|| {
        provider.claim(graph)?.into_iter().try_for_each(|group| {
            let nodes: Vec<_> = group.into_iter().map(Node::as_ptr).collect();
            let add = provider_api().add_nodes_to_fuse;
            // SAFETY: the nodes are of the graph that `support` is about.
            unsafe { check(add(support, nodes.as_ptr(), nodes.len(), &raw const options)) }
        })
    })
}

unsafe extern "system" fn compile(
    this: *mut abi::Provider,
    _: *const *const OrtGraph,
    fused: *const *const OrtNode,
    count: usize,
    kernels: *mut *mut abi::Kernel,
    _: *mut *mut OrtNode,
) -> OrtStatusPtr {
    // SAFETY: `this` starts a `Provider`, and there are `count` nodes, which last for this call.
    let (provider, fused) = unsafe {
        (&*this.cast::<Provider>(), slice_of(fused, count).iter().map(|&it| Node::new(it)))
    };
    guard(|| {
        let made: Result<Vec<_>> = fused.map(|node| provider.kernel(node)).collect();
        provider.planned().clear();
        for (index, kernel) in made?.into_iter().enumerate() {
            // SAFETY: the runtime gives room for one kernel for each node.
            unsafe { kernels.add(index).write(Box::into_raw(kernel).cast()) };
        }
        Ok(())
    })
}

unsafe extern "system" fn release_kernels(
    _: *mut abi::Provider,
    kernels: *const *mut abi::Kernel,
    count: usize,
) {
    // SAFETY: the runtime hands back, once, what `compile` gave it.
    unsafe { slice_of(kernels, count).iter().for_each(|kernel| release(kernel.cast::<Kernel>())) }
}
