//! `If`, `Loop` and `Scan`.

use super::{Bodies, Call, Expression};
use crate::error::ensure;
use crate::graph::Control;
use crate::onnx::proto::{self, AttributeKind, decode};
use crate::{Node, Result, Type};

/// Lets the importer add the graph that an attribute holds, and returns its outputs.
fn body<'a>(
    call: &'a Call,
    bodies: &mut dyn Bodies,
    name: &str,
    inputs: &[Expression<'a>],
    trip: Option<Node>,
) -> Vec<Expression<'a>> {
    let bytes =
        call.needs(name, call.attribute(name, AttributeKind::Graph).map(|it| it.graph.clone()));
    let mut add = || -> Result<Vec<Node>> {
        let body: proto::Graph = decode(&bytes)?;
        let (got, needed) = (body.inputs.len(), inputs.len());
        ensure!(got == needed, Invalid, "`{name}` has {got} inputs, but must have {needed}");
        let named = body
            .inputs
            .iter()
            .zip(inputs)
            .map(|(info, input)| Ok((decode::<proto::ValueInfo>(info)?.name, input.node)));
        bodies.add(&mut call.graph.borrow_mut(), &body, named.collect::<Result<_>>()?, trip)
    };
    let Some(origin) = call.ask(|graph| Some(graph.origin.clone())) else { return Vec::new() };
    let outputs = add();
    call.graph.borrow_mut().origin = origin;
    call.keep(outputs).into_iter().flatten().map(|node| Expression { call, node }).collect()
}

pub(super) fn end(call: &Call) {
    call.build(|graph| graph.control(Control::End, &[]));
}

pub(super) fn branch<'a>(call: &'a Call, bodies: &mut dyn Bodies) -> Vec<Expression<'a>> {
    let (condition, names) = (call.input(0).lone(), ["else_branch", "then_branch"]);
    if let Some(holds) = condition.scalar() {
        call.pass_over(&names);
        return body(call, bodies, names[usize::from(holds.is_true())], &[], None);
    }
    let [otherwise, then] =
        [(condition.equals(0), names[0]), (condition, names[1])].map(|(condition, name)| {
            condition.control(Control::If, &[]);
            let outputs = body(call, bodies, name, &[], None);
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
pub(super) fn repeat<'a>(call: &'a Call, bodies: &mut dyn Bodies) -> Vec<Expression<'a>> {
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
    let inputs = [&[trip], &variables[2..]].concat();
    let next = trip_of(call, bodies, trip, &inputs, (1 + carried.len(), &stacks));
    let next_trip = trip + 1;
    end_trip(
        call,
        &variables,
        &[&[next_trip.below(most) & next[0].lone(), next_trip], &*next].concat(),
    );
    [carried, &stacks].concat()
}

pub(super) fn scan<'a>(call: &'a Call, bodies: &mut dyn Bodies) -> Vec<Expression<'a>> {
    call.supports(call.opset >= 9, "the form of opset 8");
    let (inputs, count) = (call.all(), call.size("num_scan_inputs") as usize);
    call.check(count <= inputs.len(), "`num_scan_inputs` must be at most the number of its inputs");
    let (initial, sources) = inputs.split_at(inputs.len().saturating_sub(count));
    let setting = |name: &str, index: usize| {
        call.integers(name).and_then(|list| list.get(index).copied()).unwrap_or(0)
    };
    let length = |index: usize| sources[index].length(setting("scan_input_axes", index));
    let steps = (1..sources.len()).fold(length(0), |steps, index| {
        steps.require(length(index).equals(steps), "its scanned inputs must be equally long")
    });
    let variable = |value: Expression<'a>| value.control(Control::Variable, &[]);
    let variables: Vec<_> =
        [steps.above(0), call.index(0)].iter().chain(initial).copied().map(variable).collect();
    let (goes_on, trip, carried) = (variables[0], variables[1], &variables[2..]);
    let stacks: Vec<_> =
        (carried.len()..call.wanted.len()).map(|_| call.build(crate::Graph::stack)).collect();

    goes_on.control(Control::While, &[]);
    let trip = trip.lone();
    let items = sources.iter().enumerate().map(|(index, source)| {
        let is_reversed = setting("scan_input_directions", index) != 0;
        source.gather(
            setting("scan_input_axes", index),
            if is_reversed { steps - 1 - trip } else { trip },
        )
    });
    let inputs: Vec<_> = carried.iter().copied().chain(items).collect();
    let next = trip_of(call, bodies, trip, &inputs, (carried.len(), &stacks));
    end_trip(call, &variables, &[&[(trip + 1).below(steps), trip + 1], &*next].concat());

    let placed = stacks.iter().enumerate().map(|(index, &stack)| {
        let is_reversed = setting("scan_output_directions", index) != 0;
        let stack = if is_reversed { stack.reversed(0) } else { stack };
        match setting("scan_output_axes", index) {
            0 => stack,
            axis => first_axis_to(stack, axis),
        }
    });
    carried.iter().copied().chain(placed).collect()
}

/// The number of axes of a stack is not known until it is made.
fn first_axis_to(x: Expression<'_>, axis: i64) -> Expression<'_> {
    let end = if axis == -1 { i64::MAX } else { axis.saturating_add(1) };
    let (shape, before) = (x.shape(), x.flatten(1, (axis != -1).then_some(end)));
    let moved = before.flatten(2, None).permute(&[1, 0, 2]);
    moved.reshape(&[shape.part(0, 1, end), x.length(0), shape.part(0, end, i64::MAX)])
}

/// Adds a loop's body. So many of its outputs are returned, and the others go onto the stacks.
fn trip_of<'a>(
    call: &'a Call,
    bodies: &mut dyn Bodies,
    trip: Expression<'a>,
    inputs: &[Expression<'a>],
    (carried, stacks): (usize, &[Expression<'a>]),
) -> Vec<Expression<'a>> {
    let mut outputs = body(call, bodies, "body", inputs, Some(trip.node));
    let (got, needed) = (outputs.len(), carried + stacks.len());
    call.check(got >= needed, format_args!("its body has {got} outputs, but must have {needed}"));
    outputs.resize(needed, trip);
    for (stack, item) in stacks.iter().zip(outputs.split_off(carried)) {
        call.build(|graph| graph.append(stack.node, item.node));
    }
    outputs
}

fn end_trip<'a>(call: &'a Call, variables: &[Expression<'a>], next: &[Expression<'a>]) {
    let pairs: Vec<_> =
        variables.iter().zip(next).flat_map(|(&variable, &next)| [variable, next]).collect();
    pairs[0].control(Control::Assign, &pairs[1..]);
    end(call);
}
