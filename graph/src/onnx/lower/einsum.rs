//! `Gemm` and `Einsum`, as matrix products.

use isolane::Reduction;

use super::{Call, Expression};
use crate::error::Quoted;
use crate::limits::AXES;
use crate::onnx::proto::AttributeKind;
use crate::ops::Diagonal;

/// The first two inputs, each transposed if its attribute says so.
pub(super) fn factors(call: &Call) -> [Expression<'_>; 2] {
    [(0, "transA"), (1, "transB")].map(|(index, name)| match call.input(index) {
        matrix if call.flag(name, false) && matrix.rank() != Some(1) => matrix.transposed(),
        matrix => matrix,
    })
}

pub(super) fn gemm(call: &Call) -> Expression<'_> {
    let [a, b] = factors(call);
    let [alpha, beta] = ["alpha", "beta"].map(|name| f64::from(call.float(name, 1.0)));
    call.supports(
        a.element().is_float() || alpha.fract() == 0.0 && beta.fract() == 0.0,
        "scaling integers by a fraction",
    );
    let scaled = |x, factor: f64| if factor == 1.0 { x } else { x * factor };
    let product = scaled(a.matmul(b), alpha);
    call.optional(2).filter(|_| beta != 0.0).map_or(product, |bias| product + scaled(bias, beta))
}

/// A letter, or below those an axis of the ellipsis, counted from its end.
type Label = u8;

/// An operand, and a label for each of its axes.
#[derive(Clone)]
struct Labelled<'a>(Expression<'a>, Vec<Label>);

fn labels(term: &str, elided: usize) -> Vec<Label> {
    let (before, after) =
        term.split_once("...").map_or((term, None), |(before, after)| (before, Some(after)));
    let middle = (0..if after.is_some() { elided as Label } else { 0 }).rev();
    before.bytes().chain(middle).chain(after.unwrap_or_default().bytes()).collect()
}

impl<'a> Labelled<'a> {
    /// With the diagonal of any axes that share a label.
    fn new(mut x: Expression<'a>, mut labels: Vec<Label>) -> Self {
        for second in (0..labels.len()).rev() {
            if let Some(first) = labels[..second].iter().position(|&label| label == labels[second])
            {
                x = x.call.apply(Diagonal([first as i64, second as i64]), &[x]);
                labels.remove(second);
            }
        }
        Self(x, labels)
    }

    fn those(&self, keeps: impl Fn(&Label) -> bool) -> Vec<Label> {
        self.1.iter().copied().filter(keeps).collect()
    }

    fn axes(&self, labels: &[Label]) -> Vec<i64> {
        labels
            .iter()
            .filter_map(|label| self.1.iter().position(|own| own == label))
            .map(|axis| axis as i64)
            .collect()
    }

    /// Summed over all other labels.
    fn keeping(self, keeps: impl Fn(&Label) -> bool) -> Self {
        match &*self.axes(&self.those(|label| !keeps(label))) {
            [] => self,
            axes => Self(
                self.0.reduce(Reduction::Sum, self.0.call.list(axes)).squeeze(axes),
                self.those(keeps),
            ),
        }
    }

    /// As a stack of matrices, and the lengths of the axes that make its rows and its columns.
    fn stacked(&self, [batch, rows, columns]: [&[Label]; 3]) -> [Expression<'a>; 3] {
        let x = self.0.permute(&self.axes(&[batch, rows, columns].concat()));
        let (first, second) = (batch.len() as i64, (batch.len() + rows.len()) as i64);
        let matrices = x.flatten(second, None).flatten(first, Some(second));
        [matrices, x.shape().part(0, first, second), x.shape().part(0, second, i64::MAX)]
    }

    /// Their product, summed over the labels that are not needed later.
    fn times(self, other: Self, is_needed: impl Fn(&Label) -> bool) -> Self {
        let left = self.keeping(|label| is_needed(label) || other.1.contains(label));
        let right = other.keeping(|label| is_needed(label) || left.1.contains(label));
        let batch = left.those(|label| right.1.contains(label) && is_needed(label));
        let summed = left.those(|label| !is_needed(label));
        let (rows, columns) = (
            left.those(|label| !right.1.contains(label)),
            right.those(|label| !left.1.contains(label)),
        );
        let ([a, down, _], [b, _, across]) =
            (left.stacked([&batch, &rows, &summed]), right.stacked([&batch, &summed, &columns]));
        let product = a.matmul(b);
        Self(
            product.reshape(&[product.shape().part(0, 0, -2), down, across]),
            [batch, rows, columns].concat(),
        )
    }
}

pub(super) fn einsum(call: &Call) -> Expression<'_> {
    const MOST_OPERANDS: usize = 16;
    let text = call
        .needs("equation", call.attribute("equation", AttributeKind::Text).map(|it| &it.text[..]));
    let (equation, inputs) = (String::from_utf8_lossy(text).replace(' ', ""), call.all());
    let (terms, result) = equation
        .split_once("->")
        .map_or((&*equation, None), |(terms, result)| (terms, Some(result)));
    let letters = |term: &str| {
        Some(term.replacen("...", "", 1))
            .filter(|it| it.len() <= AXES && it.bytes().all(|it| it.is_ascii_alphabetic()))
    };
    let elided = terms.split(',').zip(&inputs).map(|(term, input)| {
        match (letters(term)?.len(), term.contains("...")) {
            (named, true) => input.known_rank().checked_sub(named),
            (named, false) => input.rank().is_none_or(|rank| rank == named).then_some(0),
        }
    });
    let elided = elided
        .collect::<Option<Vec<_>>>()
        .filter(|_| terms.split(',').count() == inputs.len() && inputs.len() <= MOST_OPERANDS);
    let misfit = || {
        call.check(
            false,
            format_args!("the equation {} does not fit its inputs", Quoted(&equation)),
        )
    };
    let Some(elided) = elided.filter(|_| result.is_none_or(|result| letters(result).is_some()))
    else {
        misfit();
        return inputs[0];
    };

    let all: Vec<_> =
        terms.split(',').zip(&elided).map(|(term, &elided)| labels(term, elided)).collect();
    let (every, widest) = (all.concat(), elided.iter().copied().max().unwrap_or(0));
    let once =
        (b'A'..=b'z').filter(|letter| every.iter().filter(|&label| label == letter).count() == 1);
    let result = result.map_or_else(
        || labels("...", widest).into_iter().chain(once).collect(),
        |result| labels(result, widest),
    );
    if !result.iter().all(|label| every.contains(label)) {
        misfit();
    }
    let product =
        (1..all.len()).fold(Labelled::new(inputs[0], all[0].clone()), |product, index| {
            let is_needed = |label: &Label| {
                result.contains(label) || all[index + 1..].iter().any(|later| later.contains(label))
            };
            product.times(Labelled::new(inputs[index], all[index].clone()), is_needed)
        });
    let sum = product.keeping(|label| result.contains(label));
    sum.0.permute(&sum.axes(&result))
}
