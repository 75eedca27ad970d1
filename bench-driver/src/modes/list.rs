//! `--list`.

use opbench_runtime::plan::Plan;

use super::header::{header, unlisted};
use crate::base::{Result, say, tell};
use crate::cli::{Args, Exit, Outputs};
use crate::program::Target;
use crate::report::counted;
use crate::results::Record;

pub(super) fn list(plan: &Plan, args: &Args, target: &Target) -> Result<Exit> {
    let outputs = Outputs::new(args, target, plan, !plan.groups.is_empty())?;
    let cases = || plan.cases().filter(|case| !args.libtest.ignored || case.is_unavailable());
    let is_terse = args.libtest.format.as_deref() == Some("terse");
    let kind = if args.libtest.bench { "benchmark" } else { "test" };
    let mut text = String::from_iter(cases().map(|case| format!("{}: {kind}\n", case.id)));
    if !is_terse {
        text += &format!("\n{}\n{}", counted(cases().count(), "case"), plan.notes);
    }
    say(text);
    if !is_terse && plan.groups.is_empty() && plan.failures.is_empty() {
        say(args.selection.no_match_message());
    }
    for (case, failure) in &plan.failures {
        tell(format_args!("error: {}: {}", case.id, failure.reason));
    }
    if outputs.is_asked_for() {
        let mut results = header(plan, args, target)?;
        results.cases = cases()
            .map(|case| Record::of(case.info(), &Default::default()))
            .chain(unlisted(plan))
            .collect();
        outputs.finish(&results)?;
    }
    Ok(Exit::Fine.unless_failed(&unlisted(plan), false))
}
