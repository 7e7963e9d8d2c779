//! A progress bar that shows only on a terminal, and only once the work has proved long.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const PATIENCE: Duration = Duration::from_millis(500);
const STEPS: u64 = 1000;

/// Dropping it clears it.
pub(super) struct Progress {
    bar: ProgressBar,
    revealed: bool,
}

impl Progress {
    pub(super) fn new() -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%, {eta} left");
        let bar = ProgressBar::with_draw_target(Some(STEPS), ProgressDrawTarget::hidden());
        Self { bar: bar.with_style(style.expect("the template is valid")), revealed: false }
    }

    pub(super) fn set(&mut self, fraction: f64) {
        if !self.revealed && self.bar.elapsed() > PATIENCE {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
            self.revealed = true;
        }
        self.bar.set_position((fraction * STEPS as f64) as u64);
    }
}
