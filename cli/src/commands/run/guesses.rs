//! A classifier's best five classes.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use isolane::f16;
use isolane_graph::{ArrayBuf, Type};
use serde_json::{Value, json};

use crate::files::labels::Labels;
use crate::memory::array;
use crate::text::printable;

/// The best first. Ties go to the lower class.
pub(super) struct Guesses(Vec<Guess>);

struct Guess {
    class: usize,
    logit: f32,
    probability: f32,
    label: Option<String>,
}

impl Guesses {
    /// The softmax uses the platform's `exp`, and is only for display.
    pub(super) fn of_logits(logits: &[f32], labels: Option<&Path>) -> Result<Self> {
        let labels = labels.map(|path| Labels::read(path, logits.len())).transpose()?;
        let mut classes = array("the classes", &[logits.len()], |class| class)?;
        classes.sort_unstable_by(|&a, &b| logits[b].total_cmp(&logits[a]).then(a.cmp(&b)));
        let weight =
            |class: usize| (f64::from(logits[class]) - f64::from(logits[classes[0]])).exp();
        let total: f64 = (0..logits.len()).map(weight).sum();
        let guess = |&class: &usize| Guess {
            class,
            logit: logits[class],
            probability: (weight(class) / total) as f32,
            label: labels.as_ref().and_then(|labels| labels.names().nth(class)).map(String::from),
        };
        Ok(Self(classes.iter().take(5).map(guess).collect()))
    }

    /// For a model that may end in a softmax of its own, which must not be applied again.
    pub(super) fn of_scores(scores: &[f32], labels: Option<&Path>) -> Result<Self> {
        let mut guesses = Self::of_logits(scores, labels)?;
        let total: f64 = scores.iter().copied().map(f64::from).sum();
        if (total - 1.0).abs() < 0.01 && scores.iter().all(|&score| score >= 0.0) {
            guesses.0.iter_mut().for_each(|guess| guess.probability = guess.logit);
        }
        Ok(guesses)
    }

    pub(super) fn to_json(&self) -> Value {
        let entry = |Guess { class, logit, probability, label }: &Guess| json!({ "class": class, "score": probability, "logit": logit, "label": label });
        self.0.iter().map(entry).collect()
    }

    pub(super) fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "\nclass   score")?;
        for Guess { class, probability, label, .. } in &self.0 {
            // Lists often have a tab between a class's code and its name.
            let cells = |label: &str| label.split('\t').map(printable).collect::<Vec<_>>();
            let label = label
                .as_ref()
                .map_or(String::new(), |label| format!("  {}", cells(label).join("\t")));
            writeln!(out, "{class:5}  {:5.1}%{label}", 100.0 * probability)?;
        }
        Ok(())
    }
}

/// The score of each class, from a model's first output.
pub(super) fn scores(outputs: &[ArrayBuf]) -> Result<Vec<f32>> {
    let Some(output) = outputs.first() else { bail!("it has no output to take classes from") };
    let classes = output.shape().iter().product();
    let refusal =
        format!("its first output is {output:?}, but a classifier's has one float for each class");
    ensure!(classes > 0 && output.shape().contains(&classes), refusal);
    fn widen<T: Copy>(values: &[T], convert: fn(T) -> f32) -> Result<Vec<f32>> {
        array("the scores", &[values.len()], |class| convert(values[class]))
    }
    match output.element_type() {
        Type::F16 => widen(output.values()?, f16::to_f32),
        Type::F32 => widen(output.values()?, |score: f32| score),
        Type::F64 => widen(output.values()?, |score: f64| score as f32),
        _ => bail!(refusal),
    }
}
