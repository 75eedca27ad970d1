//! What a run prints while it goes on.

use std::io::{IsTerminal, stdout};

use super::args::Args;
use super::progress::ProgressLine;
use crate::base::say;
use crate::report::{self, Style, heading};
use crate::results::{Record, Results, Status};

const PIPED_WIDTH: usize = 100;

pub(crate) struct Console {
    style: Style,
    progress: ProgressLine,
    cases: usize,
    is_test: bool,
    is_quiet: bool,
    is_strict: bool,
    has_card: bool,
    /// How many of the run's records are printed.
    shown: usize,
}

impl Args {
    pub(crate) fn style(&self) -> Style {
        let size = console::Term::stdout().size_checked().filter(|_| stdout().is_terminal());
        let color = match self.libtest.color.as_deref() {
            Some("always") => true,
            Some("never") => false,
            _ => console::colors_enabled(),
        };
        Style { width: size.map_or(PIPED_WIDTH, |(_, columns)| columns.into()), color }
    }
}

impl Console {
    pub(crate) fn start(args: &Args, results: &Results, cases: usize) -> Self {
        let is_test = args.is_test() && args.merge.is_empty();
        say(if is_test { format!("\nrunning {cases} tests\n") } else { heading(results) + "\n" });
        Self {
            style: args.style(),
            progress: ProgressLine::new(),
            cases,
            is_test,
            is_strict: args.strict,
            is_quiet: args.libtest.quiet,
            has_card: results.machine.gpu.is_some(),
            shown: 0,
        }
    }

    pub(crate) fn working_on(&mut self, id: &str, done: usize) {
        if !self.is_test {
            let message = format!("{done}/{} {id}", self.cases);
            self.progress.show(done as f64 / self.cases as f64, &message);
        }
    }

    /// The cases that are skipped for lack of a card share one line at the end.
    fn lacks_card(&self, record: &Record) -> bool {
        !self.has_card && record.device == "cuda" && record.status == Status::Skipped
    }

    /// Prints what is new. A table waits until its op is complete.
    pub(crate) fn show(&mut self, records: &[Record], is_op_complete: bool) {
        let new = &records[self.shown..];
        if self.is_test {
            let is_shown = |it: &&Record| {
                !self.is_quiet || it.status != Status::Ok || it.has_failed(self.is_strict)
            };
            new.iter().filter(is_shown).for_each(|record| say(test_line(record, self.is_strict)));
        } else if is_op_complete {
            let ran = Vec::from_iter(new.iter().filter(|it| !self.lacks_card(it)).cloned());
            self.progress.clear();
            say(report::table(&ran, &self.style) + &report::explanations(&ran, &self.style));
        } else {
            return;
        }
        self.shown = records.len();
    }

    pub(crate) fn finish(mut self, results: &Results) {
        self.progress.clear();
        self.show(&results.cases, true);
        if !self.is_test {
            say(report::skips(results.cases.iter().filter(|record| self.lacks_card(record))));
        }
        let count =
            |test: &dyn Fn(&Record) -> bool| results.cases.iter().filter(|it| test(it)).count();
        let failed = count(&|record| record.has_failed(self.is_strict));
        let ignored = count(&|record| record.status == Status::Skipped);
        let passed = results.cases.len() - failed - ignored;
        if !self.is_test || count(&|it| it.has_failed(true) || !it.leaves.is_empty()) > 0 {
            say(report::summary(results, &self.style));
        }
        if self.is_test {
            let verdict = if failed > 0 { "FAILED" } else { "ok" };
            let counts = format!("{passed} passed; {failed} failed; {ignored} ignored; 0 measured");
            say(format!("\ntest result: {verdict}. {counts}\n\n"));
        }
    }
}

fn test_line(record: &Record, is_strict: bool) -> String {
    let outcome = match record.status {
        Status::Ok if !record.has_failed(is_strict) => "ok".to_owned(),
        Status::Ok | Status::Failed => "FAILED".to_owned(),
        Status::Skipped => format!("ignored, {}", record.reason.as_deref().unwrap_or_default()),
    };
    format!("test {} ... {outcome}\n", record.id)
}
