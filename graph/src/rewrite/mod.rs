//! Turns a graph into a faster one.
//!
//! *Numeric* rewrites change bits, so they depend on the model and the options alone. *Silent* ones keep
//! every bit. A rewrite never changes a node: it adds new ones, and the old vanish once nothing reads them.
//! So a value that has another reader, or is an output, stays right whatever is fused.

mod activations;
mod affine;
mod attention;
mod blocks;
mod chains;
mod dynamic;
mod finite;
mod fuse;
mod int8;
mod matrices;
mod norms;
mod pack;
mod rewriter;
mod widen;

use isolane::Backend;
pub(crate) use pack::{pack_products, unpack_products};
use rewriter::{Rewriter, Rule, rewrite};

use crate::error::{Quoted, ensure};
use crate::graph::{Decodes, Kind};
use crate::{Compression, Graph, Numerics, Options, Result};

/// All rewrites up to the form in which a model is saved.
pub(crate) fn settle(mut graph: Graph, options: &Options, backend: Backend) -> Result<Graph> {
    assume_usual_shapes(&mut graph, options)?;
    options.compression.map_or(Ok(()), Compression::check)?;
    graph = rewrite(graph, &[matrices::constant_product])?;
    if options.numerics == Numerics::Fast {
        let patterns: [Rule; 5] = [
            activations::power,
            activations::gated,
            norms::spelled,
            norms::as_in_tensorflow,
            attention::spelled,
        ];
        graph = rewrite(rewrite(graph, &patterns)?, &[widen::to_f32])?;
        let folds: [Rule; 7] = [
            int8::layer,
            int8::requantized,
            norms::affine,
            affine::after_layer,
            affine::after_stored_codes,
            affine::before_layer,
            affine::padded_layer,
        ];
        graph = rewrite(graph, &folds)?;
    }
    graph.decodes = Decodes::Lists;
    let silent: &[Rule] = &[
        fuse::into_layer,
        dynamic::scaled_product,
        dynamic::depthwise,
        dynamic::biased_layer,
        dynamic::deep_layer,
        int8::round_trip,
    ];
    graph = rewrite(graph, if options.silent_rewrites { silent } else { &[] })?;
    graph = pack::pack_stored_codes(graph, backend)?;
    graph.decodes = Decodes::All;
    // Arithmetic on compressed weights has only now become constant.
    graph = pack::pack_layers(rewrite(graph, &[matrices::constant_product])?, options, backend)?;
    rewrite(pack_products(graph, backend)?, &[])
}

/// The silent rewrites that are made anew whenever a model is loaded.
pub(crate) fn finish(mut graph: Graph, options: &Options, backend: Backend) -> Result<Graph> {
    if options.blocks {
        graph = rewrite(graph, &[blocks::block])?;
    }
    if options.silent_rewrites {
        pack::pack_dynamic_layers(&mut graph, options, backend)?;
        pack::pack_usual_layers(&mut graph, backend);
        chains::form(&mut graph);
    }
    Ok(graph)
}

fn assume_usual_shapes(graph: &mut Graph, options: &Options) -> Result<()> {
    for name in options.usual_shapes.keys() {
        let is_known = graph.inputs.iter().any(|port| port.name == *name);
        ensure!(
            is_known,
            Invalid,
            "a shape is given for {}, but the model has no such input",
            Quoted(name)
        );
    }
    for entry in &mut graph.entries {
        if let Kind::Input(index) = entry.kind {
            let port = &graph.inputs[index];
            entry.outline =
                port.outline(options.usual_shapes.get(&port.name).map(Vec::as_slice))?;
        }
    }
    Ok(())
}
