//! The lines that open and close a run.

use opbench_runtime::measure::{Comparison, Verdict};
use opbench_runtime::protocol::Leftover;

use super::text::{Style, Tone, counted, printable};
use super::troubles::failures;
use super::uncompared::uncompared;
use super::verdicts::{change, tone};
use super::winners::winners;
use super::workload::workload;
use crate::base::{join, sort_by, unique};
use crate::results::{Record, Results, Status};

const REGRESSIONS_NAMED: usize = 10;
const LEFTOVERS: [(Leftover, &str); 3] = [
    (Leftover::FloatMode, "Leaves the floating-point mode changed"),
    (Leftover::Thread, "Leaves a thread running"),
    (Leftover::Memory, "Leaks memory"),
];

/// Two lines: the machine, then the build and the seed.
pub(crate) fn heading(results: &Results) -> String {
    let machine = &results.machine;
    let threads =
        format!("{} on {}", counted(machine.threads, "thread"), counted(machine.cores, "core"));
    let hardware =
        [Some(machine.cpu.clone()), Some(machine.simd.clone()), Some(threads), machine.gpu.clone()];
    let run = [
        machine.compiler.split(" (").next().map(str::to_owned),
        Some(machine.profile.clone()),
        machine.nvrtc.clone(),
        machine.allocator.as_ref().map(|state| format!("{state} allocator")),
        machine.commit.as_ref().map(|commit| format!("commit {commit}")),
        Some(format!("seed {}", results.seed)),
        results.shard.map(|[shard, count]| format!("shard {shard}/{count}")),
    ];
    let line = |facts: &[Option<String>]| {
        printable(&join(facts.iter().flatten().filter(|fact| !fact.is_empty()), ", ")) + "\n"
    };
    line(&hardware) + &line(&run)
}

/// What a reader came for. The gravest comes last, as a terminal is read from its end.
pub(crate) fn summary(results: &Results, style: &Style) -> String {
    let block = |title: &str, lines: Vec<String>| {
        let lines = String::from_iter(lines.iter().map(|it| style.wrap(it, 4, Tone::Plain)));
        if lines.is_empty() { lines } else { style.wrap(title, 0, Tone::Strong) + &lines + "\n" }
    };
    let winners = winners(results).into_iter().map(|(op, line)| format!("  {op}: {line}"));
    let slower = with_change(results, Verdict::Slower);
    let mut regressions = Vec::new();
    for (case, it) in slower.iter().take(REGRESSIONS_NAMED) {
        let [percent, interval, _] = change(*it);
        regressions.push(format!("  {} {} {}", percent.text, interval.text, case.id));
        regressions.extend(case.likeliest_cause.iter().map(|cause| format!("    {cause}")));
    }
    if let more @ 1.. = slower.len().saturating_sub(REGRESSIONS_NAMED) {
        regressions.push(format!("  and {more} more"));
    }
    block("Winners", winners.collect())
        + &workload(results, style)
        + &uncompared(results, style)
        + &block("Regressions", regressions)
        + &failures(&results.cases, style)
        + &counts(results, style)
}

/// The cases whose change has this verdict, the largest change first.
pub(super) fn with_change(results: &Results, verdict: Verdict) -> Vec<(&Record, Comparison)> {
    let changes = results.cases.iter().filter_map(|case| Some((case, case.judged_change()?)));
    let mut found = Vec::from_iter(changes.filter(|(_, change)| change.verdict == verdict));
    sort_by(&mut found, |(_, a), (_, b)| b.ratio.ln().abs().total_cmp(&a.ratio.ln().abs()));
    found
}

/// One line for cases that were skipped for one reason.
pub(crate) fn skips<'a>(records: impl Iterator<Item = &'a Record>) -> String {
    let records = Vec::from_iter(records);
    let Some(reason) = records.first().and_then(|first| first.reason.as_ref()) else {
        return String::new();
    };
    let ops = unique(records.iter().map(|it| &it.op[..])).join(", ");
    printable(&format!("{} of {ops} skipped: {reason}", counted(records.len(), "case"))) + "\n"
}

/// How many cases have each status, and each verdict on their change.
pub(super) fn counts(results: &Results, style: &Style) -> String {
    let count = |count: usize, what: &dyn std::fmt::Display, tone| {
        style.paint(&format!("{count} {what}"), if count == 0 { Tone::Plain } else { tone })
    };
    let statuses =
        [(Status::Ok, Tone::Good), (Status::Skipped, Tone::Plain), (Status::Failed, Tone::Bad)]
            .map(|(status, tone)| count(with_status(results, status).count(), &status, tone));
    let mut text = format!("{}: {}\n", counted(results.cases.len(), "case"), statuses.join(", "));
    let cases_where =
        |test: fn(&Record) -> bool| results.cases.iter().filter(|it| test(it)).count();
    if let fragile @ 1.. = cases_where(|it| !it.fragile.is_empty()) {
        let line = format!("{fragile} fragile: right on the timed data, and wrong on other data");
        text += &style.wrap(&line, 2, Tone::Doubtful);
    }
    if let unprobed @ 1.. = cases_where(|it| !it.unprobed.is_empty()) {
        let line =
            format!("{unprobed} not probed in full; the JSON names the causes in `unprobed`");
        text += &style.wrap(&line, 2, Tone::Faint);
    }
    if let impossible @ 1.. = cases_where(|it| it.impossible) {
        let line = format!("{impossible} impossible: quicker than this machine can do the work");
        text += &style.wrap(&line, 2, Tone::Bad);
    }
    for (leftover, what) in LEFTOVERS {
        let culprits = results.cases.iter().filter(|it| it.leaves.contains(&leftover));
        let names = unique(culprits.map(|it| format!("{}/{}", it.op, it.contender)));
        if !names.is_empty() {
            text += &style.wrap(&format!("{what}: {}", names.join(", ")), 2, Tone::Doubtful);
        }
    }
    if let Some(other) = &results.compared_with {
        let changes = || results.cases.iter().filter_map(Record::judged_change);
        let mut verdicts = [Verdict::Faster, Verdict::Slower, Verdict::Same, Verdict::Unclear]
            .map(|v| count(changes().filter(|change| change.verdict == v).count(), &v, tone(v)))
            .to_vec();
        if changes().next().is_none() && cases_where(|it| it.output_change.is_some()) > 0 {
            verdicts = vec![count(
                cases_where(|it| it.output_change.as_ref().is_some_and(|it| it.mismatch.is_none())),
                &"with the same output",
                Tone::Good,
            )];
        }
        let (waived, unmeasured): (Vec<_>, Vec<_>) =
            results.unmeasured().into_iter().partition(|it| it.is_waived);
        let others = [
            (results.added().count(), "added", Tone::Plain),
            (unmeasured.len(), "not measured", Tone::Bad),
            (waived.len(), "waived", Tone::Doubtful),
            (changes().filter(|it| it.coarse).count(), "only coarsely", Tone::Doubtful),
        ];
        verdicts.extend(
            others
                .into_iter()
                .filter(|(cases, ..)| *cases > 0)
                .map(|(cases, what, tone)| count(cases, &what, tone)),
        );
        let changed = cases_where(|it| it.output_mismatch().is_some());
        verdicts.extend((changed > 0).then(|| count(changed, &"with another output", Tone::Bad)));
        text += &format!("Compared with {}: {}\n", printable(other), verdicts.join(", "));
    }
    for gap in results.gaps() {
        text += &style.wrap(&format!("Incomplete: {gap}"), 2, Tone::Bad);
    }
    text
}

fn with_status(results: &Results, status: Status) -> impl Iterator<Item = &Record> {
    results.cases.iter().filter(move |record| record.status == status)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::examples::{fixture, run};

    #[test]
    fn the_heading_names_the_machine_and_the_run() {
        let expected = "Example CPU, AVX2, 4 threads on 8 cores, Example GPU\n\
                        rustc 1.89.0, release -O3, commit 0123456789ab-dirty, seed 7, shard 1/2\n";
        assert_eq!(heading(&fixture()), expected);
    }

    #[test]
    fn the_summary_lists_failures_and_counts() {
        let style = Style { width: 60, color: false };
        insta::assert_snapshot!(summary(&fixture(), &style));
        assert_eq!(summary(&run(&["a/b/"]), &style), "1 case: 1 ok, 0 skipped, 0 failed\n");
    }
}
