//! `RNN`, `GRU` and `LSTM`, as loops. The inputs of all positions are multiplied at once, before the loop.

use isolane::Activation;

use super::flow::end;
use super::{Call, Expression, microsoft};
use crate::error::Quoted;
use crate::graph::Control;
use crate::onnx::proto::AttributeKind;
use crate::ops::Concat;
use crate::{Graph, Type};

/// How a layer's weights are stored.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// With a row for each gate's unit.
    Floats,
    /// With a column for each, and with scales and zero points in the inputs from 8 on.
    Bytes,
}

/// One direction of a layer.
struct Direction<'a> {
    call: &'a Call,
    index: i64,
    hidden: Expression<'a>,
    form: Form,
    /// For the input, and for the hidden state.
    biases: Option<[Expression<'a>; 2]>,
    activations: &'a [Activation],
}

/// The states after a position, from that position's gates and the states before it.
type Cell = for<'a> fn(&Direction<'a>, Expression<'a>, &[Expression<'a>]) -> Vec<Expression<'a>>;

impl<'a> Direction<'a> {
    /// Gates `first..end`, which lie along this axis.
    fn gates(&self, all: Expression<'a>, axis: i64, [first, end]: [i64; 2]) -> Expression<'a> {
        all.part(axis, self.hidden * first, self.hidden * end)
    }

    fn gate(&self, all: Expression<'a>, index: i64) -> Expression<'a> {
        self.gates(all, -1, [index, index + 1])
    }

    /// A product with some gates of the weights in this input, or with all.
    fn multiply(&self, x: Expression<'a>, input: usize, gates: Option<[i64; 2]>) -> Expression<'a> {
        let own = |input: usize| self.call.input(input).pick(0, self.index);
        match self.form {
            Form::Floats => x.matmul(
                gates.map_or(own(input), |gates| self.gates(own(input), 0, gates)).transposed(),
            ),
            // Only an LSTM has them, which takes all gates at once.
            Form::Bytes => {
                microsoft::dynamic_product(x, [input, 6 + 2 * input, 7 + 2 * input].map(own))
            }
        }
    }

    /// A state times the weights of some gates, plus their bias.
    fn recur(&self, state: Expression<'a>, gates: [i64; 2]) -> Expression<'a> {
        let sums = self.multiply(state, 2, Some(gates));
        self.biases.map_or(sums, |[_, bias]| sums + self.gates(bias, 0, gates))
    }

    fn activate(&self, index: usize, sums: Expression<'a>) -> Expression<'a> {
        let clip = self.call.float("clip", f32::INFINITY);
        let clipped =
            if clip.is_finite() { sums.activate(Activation::Clamp(-clip, clip)) } else { sums };
        clipped.activate(self.activations[index])
    }

    /// The hidden state at every position, and then the last of each state.
    fn run(
        &self,
        x: Expression<'a>,
        initial: &[Expression<'a>],
        is_reverse: bool,
        cell: Cell,
    ) -> Vec<Expression<'a>> {
        let (call, len) = (self.call, x.length(0));
        let gates = self.multiply(x, 1, None);
        let gates = self.biases.map_or(gates, |[bias, _]| gates + bias);
        let variables = [&[len.above(0), call.index(0)], initial].concat();
        let variables: Vec<_> =
            variables.iter().map(|value| value.control(Control::Variable, &[])).collect();
        let (trip, states, stack) = (variables[1], &variables[2..], call.build(Graph::stack));

        variables[0].control(Control::While, &[]);
        let position = if is_reverse { len - 1 - trip } else { trip }.lone();
        let mut next = cell(self, gates.pick(0, position), states);
        let mut shown = next[0];
        if let Some(lengths) = call.optional(4) {
            let is_within = position.below(lengths.cast(Type::I64).unsqueeze(&[1]));
            shown = is_within.select(shown, 0);
            next.iter_mut()
                .zip(states)
                .for_each(|(next, &old)| *next = is_within.select(*next, old));
        }
        call.build(|graph| graph.append(stack.node, shown.node));
        let next_trip = trip + 1;
        let next = [next_trip.below(len), next_trip].into_iter().chain(next);
        let pairs: Vec<_> =
            variables.iter().zip(next).flat_map(|(&variable, next)| [variable, next]).collect();
        pairs[0].control(Control::Assign, &pairs[1..]);
        end(call);

        // Reshaping changes nothing, but makes their ranks known again.
        let shape = [len, x.length(1), self.hidden];
        let all =
            if is_reverse { stack.reshape(&shape).reversed(0) } else { stack.reshape(&shape) };
        [all].into_iter().chain(states.iter().map(|state| state.reshape(&shape[1..]))).collect()
    }
}

fn activations(call: &Call, defaults: &[Activation], directions: usize) -> Vec<Activation> {
    let [mut alphas, mut betas] = ["activation_alpha", "activation_beta"]
        .map(|name| call.floats(name).unwrap_or_default().iter().copied());
    let names = call
        .attribute("activations", AttributeKind::Texts)
        .map(|it| &it.texts[..])
        .unwrap_or_default();
    let named = names.iter().map(|name| match &*name.to_ascii_lowercase() {
        b"sigmoid" => Activation::Sigmoid,
        b"tanh" => Activation::Tanh,
        b"relu" => Activation::Relu,
        b"leakyrelu" => Activation::LeakyRelu(alphas.next().unwrap_or(0.01)),
        b"hardsigmoid" => {
            Activation::HardSigmoid(alphas.next().unwrap_or(0.2), betas.next().unwrap_or(0.5))
        }
        _ => {
            call.supports(
                false,
                format_args!("the activation {}", Quoted(&String::from_utf8_lossy(name))),
            );
            Activation::None
        }
    });
    let (all, needed) =
        (named.chain(defaults.repeat(directions)).collect(), defaults.len() * directions);
    call.check(
        names.is_empty() || names.len() >= needed,
        format_args!("it needs {needed} activations"),
    );
    all
}

fn layer<'a>(
    call: &'a Call,
    (states, form): (usize, Form),
    defaults: &[Activation],
    cell: Cell,
) -> Vec<Expression<'a>> {
    let directions: [(&str, &[bool]); 3] =
        [("forward", &[false]), ("reverse", &[true]), ("bidirectional", &[false, true])];
    let (directions, is_batch_first) =
        (call.choice("direction", &directions), call.flag("layout", false));
    let swapped = |x: Expression<'a>| if is_batch_first { x.permute(&[1, 0, 2]) } else { x };
    let (x, activations) = (swapped(call.input(0)), activations(call, defaults, directions.len()));
    let hidden = call.input(2).length(if form == Form::Floats { 2 } else { 1 });
    let hidden = call.integer("hidden_size").map_or(hidden, |stated| {
        hidden.require(hidden.equals(stated), "`hidden_size` must be that of the weights")
    });
    let zeros = call.number(0, x.element()).broadcast(call.joined(&[x.length(1), hidden]));

    let results = directions.iter().zip(activations.chunks(defaults.len())).zip(0..).map(
        |((&is_reverse, activations), index)| {
            let biases = call.optional(3).map(|biases| {
                [0, 1].map(|half| biases.pick(0, index).reshape_to(&[2, -1]).pick(0, half))
            });
            let direction = Direction { call, index, hidden, form, biases, activations };
            let initial = (5..5 + states)
                .map(|input| call.optional(input).map_or(zeros, |all| swapped(all).pick(0, index)));
            let results = direction.run(x, &initial.collect::<Vec<_>>(), is_reverse, cell);
            results.iter().map(|result| result.node).collect::<Vec<_>>()
        },
    );
    let results: Vec<_> = results.collect();
    let joined = |output: usize, axis: i64| {
        let parts = results
            .iter()
            .map(|results| Expression { call, node: results[output] }.unsqueeze(&[axis]));
        call.apply(Concat(axis), &parts.collect::<Vec<_>>())
    };
    let all = if is_batch_first { joined(0, 1).permute(&[2, 0, 1, 3]) } else { joined(0, 1) };
    [all].into_iter().chain((1..=states).map(|state| swapped(joined(state, 0)))).collect()
}

pub(super) fn plain(call: &Call) -> Vec<Expression<'_>> {
    layer(call, (1, Form::Floats), &[Activation::Tanh], |it, gates, states| {
        vec![it.activate(0, it.recur(states[0], [0, 1]) + gates)]
    })
}

pub(super) fn gru(call: &Call) -> Vec<Expression<'_>> {
    layer(call, (1, Form::Floats), &[Activation::Sigmoid, Activation::Tanh], |it, gates, states| {
        let both = it.activate(0, it.recur(states[0], [0, 2]) + it.gates(gates, -1, [0, 2]));
        let (update, reset) = (it.gate(both, 0), it.gate(both, 1));
        let recurred = match it.call.flag("linear_before_reset", false) {
            true => reset * it.recur(states[0], [2, 3]),
            false => it.recur(reset * states[0], [2, 3]),
        };
        vec![(-update + 1.0) * it.activate(1, recurred + it.gate(gates, 2)) + update * states[0]]
    })
}

pub(super) fn lstm(call: &Call, form: Form) -> Vec<Expression<'_>> {
    call.supports(!call.flag("input_forget", false), "`input_forget`");
    let activations = [Activation::Sigmoid, Activation::Tanh, Activation::Tanh];
    layer(call, (2, form), &activations, |it, gates, states| {
        let (gates, peepholes) = (
            it.recur(states[0], [0, 4]) + gates,
            it.call.optional(7).map(|all| all.pick(0, it.index)),
        );
        let gate = |index: i64, cell| {
            let sums = it.gate(gates, index);
            it.activate(
                0,
                peepholes.map_or(sums, |peepholes| sums + it.gate(peepholes, index) * cell),
            )
        };
        let cell =
            gate(2, states[1]) * states[1] + gate(0, states[1]) * it.activate(1, it.gate(gates, 3));
        vec![gate(1, cell) * cell.activate(it.activations[2]), cell]
    })
}
