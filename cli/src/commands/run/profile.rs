//! Where a model's time goes.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use isolane_graph::{Model, StepInfo};
use serde_json::Value;

use crate::commands::inspect::step_json;
use crate::text::print_table;
use crate::timing::milliseconds;

/// Each step with its time, in the order that they run.
pub(super) struct Profile(Vec<(StepInfo, Duration)>);

impl Profile {
    pub(super) fn new(model: &Model, times: Vec<Duration>) -> Self {
        Self(model.steps().zip(times).collect())
    }

    pub(super) fn to_json(&self) -> Value {
        let entry = |(step, time): &(StepInfo, Duration)| {
            let mut entry = step_json(step);
            entry["milliseconds"] = milliseconds(*time).into();
            entry
        };
        self.0.iter().map(entry).collect()
    }

    /// The operations and then the nodes, slowest first, without steps that were skipped.
    pub(super) fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let is_skipped =
            |(step, time): &&(StepInfo, Duration)| step.follows_from_shapes && time.is_zero();
        let mut steps: Vec<_> = self.0.iter().filter(|entry| !is_skipped(entry)).collect();
        steps.sort_by_key(|(_, time)| Reverse(*time));
        let total = milliseconds(steps.iter().map(|(_, time)| time).sum()).max(f64::MIN_POSITIVE);
        let cells = |time| {
            let time = milliseconds(time);
            (format!("{time:.3}"), format!("{:.1}%", 100.0 * time / total))
        };

        let mut operations = BTreeMap::<&str, (usize, Duration)>::new();
        for (step, time) in &steps {
            let (count, sum) = operations.entry(&step.operation).or_default();
            (*count, *sum) = (*count + 1, *sum + *time);
        }
        let mut operations = Vec::from_iter(operations);
        operations.sort_by_key(|&(_, (_, time))| Reverse(time));
        let rows = operations.into_iter().map(|(operation, (count, time))| {
            let (time, share) = cells(time);
            [time, share, count.to_string(), operation.to_owned()]
        });
        print_table(out, (["ms", "share", "steps", "operation"], 3), rows)?;

        let rows = steps.into_iter().map(|(step, time)| {
            let (time, share) = cells(*time);
            let shape =
                step.usual_shape.as_ref().map_or("?".to_owned(), |shape| format!("{shape:?}"));
            [time, share, step.operation.clone(), shape, step.node.clone(), step.detail.clone()]
        });
        print_table(out, (["ms", "share", "operation", "usual shape", "node", "detail"], 2), rows)
    }
}
