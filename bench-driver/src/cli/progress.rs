//! The line at the bottom of a terminal that shows how far a run has come.

use std::time::Instant;

use console::{Term, truncate_str};

const BAR_WIDTH: usize = 24;

pub(crate) struct ProgressLine {
    start: Instant,
    /// What the terminal shows now.
    shown: String,
}

impl ProgressLine {
    pub(crate) fn new() -> Self {
        Self { start: Instant::now(), shown: String::new() }
    }

    pub(crate) fn show(&mut self, fraction: f64, message: &str) {
        let bar = "=".repeat((fraction.clamp(0.0, 1.0) * BAR_WIDTH as f64) as usize);
        let seconds = self.start.elapsed().as_secs();
        self.replace(format!("[{bar:BAR_WIDTH$}] {seconds}s {message}"));
    }

    /// Makes room for other output.
    pub(crate) fn clear(&mut self) {
        self.replace(String::new());
    }

    fn replace(&mut self, line: String) {
        let term = Term::stderr();
        if line != self.shown && term.is_term() {
            let fitted = truncate_str(&line, usize::from(term.size().1).saturating_sub(1), "");
            // A terminal that has gone is no reason to stop.
            let _ = term.clear_line().and_then(|()| term.write_str(&fitted));
            self.shown = line;
        }
    }
}
