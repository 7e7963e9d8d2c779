//! `If` and `Loop`.

use super::call::Call;
use super::expression::Expression;
use super::importer::Importer;
use super::proto::{self, AttributeKind, decode};
use crate::error::ensure;
use crate::graph::Control;
use crate::{Node, Result, Type};

/// Lets the importer add the graph that an attribute holds, and returns its outputs.
fn body<'a>(
    call: &'a Call,
    importer: &mut Importer<'_>,
    name: &str,
    inputs: &[Expression<'a>],
) -> Vec<Expression<'a>> {
    let bytes =
        call.needs(name, call.attribute(name, AttributeKind::Graph).map(|it| it.graph.clone()));
    let add = |importer: &mut Importer<'_>| -> Result<Vec<Node>> {
        let body: proto::Graph = decode(&bytes)?;
        let (got, needed) = (body.inputs.len(), inputs.len());
        ensure!(got == needed, Invalid, "`{name}` has {got} inputs, but must have {needed}");
        let named = body
            .inputs
            .iter()
            .zip(inputs)
            .map(|(info, input)| Ok((decode::<proto::ValueInfo>(info)?.name, input.node)));
        importer.body(&body, named.collect::<Result<_>>()?)
    };
    let Some(origin) = call.ask(|graph| Some(graph.origin.clone())) else { return Vec::new() };
    importer.graph = call.graph.take();
    let outputs = add(importer);
    importer.graph.origin = origin;
    call.graph.replace(std::mem::take(&mut importer.graph));
    call.keep(outputs).into_iter().flatten().map(|node| Expression { call, node }).collect()
}

pub(super) fn end(call: &Call) {
    call.build(|graph| graph.control(Control::End, &[]));
}

pub(super) fn branch<'a>(call: &'a Call, importer: &mut Importer<'_>) -> Vec<Expression<'a>> {
    let (condition, names) = (call.input(0).lone(), ["else_branch", "then_branch"]);
    if let Some(holds) = condition.scalar() {
        call.pass_over(&names);
        return body(call, importer, names[usize::from(holds.is_true())], &[]);
    }
    let [otherwise, then] =
        [(condition.equals(0), names[0]), (condition, names[1])].map(|(condition, name)| {
            condition.control(Control::If, &[]);
            let outputs = body(call, importer, name, &[]);
            end(call);
            outputs
        });
    call.check(then.len() == otherwise.len(), "its branches must have equally many outputs");
    then.into_iter()
        .zip(otherwise)
        .map(|(a, b)| condition.control(Control::Choose, &[a, b]))
        .collect()
}

/// As in ONNX Runtime, the body's condition counts even if the loop has none to start from.
pub(super) fn repeat<'a>(call: &'a Call, importer: &mut Importer<'_>) -> Vec<Expression<'a>> {
    let most = call.optional(0).map_or(call.index(i64::MAX), Expression::lone);
    let condition = call.optional(1).unwrap_or(call.number(1, Type::Bool));
    let initial = [most.above(0) & condition.lone(), call.index(0), condition];
    let initial = initial.into_iter().chain((2..call.inputs.len()).map(|index| call.input(index)));
    let variables: Vec<_> = initial.map(|value| value.control(Control::Variable, &[])).collect();
    let (goes_on, trip, carried) = (variables[0], variables[1], &variables[3..]);
    let stacks: Vec<_> =
        (carried.len()..call.wanted.len()).map(|_| call.build(crate::Graph::stack)).collect();

    goes_on.control(Control::While, &[]);
    let trip = trip.lone();
    importer.trips.push(trip.node);
    let outputs = body(call, importer, "body", &[&[trip], &variables[2..]].concat());
    importer.trips.pop();
    call.check(
        outputs.len() > carried.len(),
        "its body must give a condition and every carried value",
    );
    let Some((next, scanned)) = outputs.split_at_checked(1 + carried.len()) else {
        return Vec::new();
    };
    call.check(scanned.len() >= stacks.len(), "it has more outputs than its body");
    for (stack, item) in stacks.iter().zip(scanned) {
        call.build(|graph| graph.append(stack.node, item.node));
    }
    let next_trip = trip + 1;
    let next = [&[next_trip.below(most) & next[0].lone(), next_trip], next].concat();
    let pairs: Vec<_> =
        variables.iter().zip(next).flat_map(|(&variable, next)| [variable, next]).collect();
    pairs[0].control(Control::Assign, &pairs[1..]);
    end(call);
    [carried, &stacks].concat()
}
