//! What the reports say of tuned functions, and the dispatch table.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use opbench_runtime::measure::Verdict;
use opbench_runtime::plan::CaseKey;
use serde::Serialize;
use serde_json::Value;

use super::accuracy::weaknesses;
use super::text::counted;
use crate::base::{join, sort_by};
use crate::results::{Choice, Machine, Rank, Record, Results, Sweep};

/// A table has room for this many variants of one function in one group, and otherwise shows the best few.
const MOST_ROWS: usize = 8;
const BEST_FEW: usize = 4;

/// Removes the variants that a table has no room for, and says how many. One with a fault always stays.
pub(super) fn keep_the_best_few(rows: &mut Vec<&Record>) -> Vec<String> {
    let mut functions = HashMap::<_, Vec<&Record>>::new();
    for (record, variant) in rows.iter().filter_map(|it| Some((*it, it.variant.as_ref()?))) {
        functions.entry((&variant.of, record.id.group())).or_default().push(record);
    }
    let mut hidden = HashSet::new();
    for mut variants in functions.into_values() {
        sort_by(&mut variants, |a, b| a.by_rank(b));
        let rows = variants.iter().filter(|it| it.rank() != Some(Rank::Dropped)).count();
        let shown = if rows > MOST_ROWS { BEST_FEW } else { MOST_ROWS };
        let is_spare = |(at, it): &(usize, &Record)| {
            let has_changed = it.output_mismatch().is_some()
                || it.change.is_some_and(|change| change.verdict == Verdict::Slower);
            let is_notable = it.baseline || it.impossible || it.has_failed(true) || has_changed;
            !is_notable && (*at >= shown || it.rank() == Some(Rank::Dropped))
        };
        hidden.extend(variants.into_iter().enumerate().filter(is_spare).map(|(_, it)| &it.id));
    }
    let mut counts = IndexMap::<_, usize>::new();
    for record in rows.extract_if(.., |record| hidden.contains(&record.id)) {
        let why = match record.rank() {
            Some(Rank::Dropped) => "checked, and dropped early as slower",
            Some(_) => "slower",
            None => "without a fault",
        };
        *counts.entry((record.variant.as_ref().map_or("", |it| &it.of), why)).or_default() += 1;
    }
    let line = |((of, why), count)| format!("not shown: {} of {of}, {why}", counted(count, "case"));
    counts.into_iter().map(line).collect()
}

/// The best variant of each function at each config, and then overall. `config` words a record's config.
pub(super) fn best_variants(sweep: &Sweep<'_>, config: &dyn Fn(&Record) -> String) -> Vec<String> {
    let at = |record: &Record| match config(record) {
        text if text.is_empty() => text,
        text => format!(" at {text}"),
    };
    let best = |variants: &Vec<&Record>| {
        let count = counted(variants.len(), "variant");
        format!("best of {count}{}: {}", at(variants[0]), variants[0].contender)
    };
    let mut lines = Vec::from_iter(sweep.configs.iter().map(best));
    if sweep.configs.len() == 1 {
        return lines;
    }
    let configs = counted(sweep.configs.len(), "config");
    lines.push(match sweep.overall() {
        None => format!("no variant of {} runs at all {configs}", sweep.function),
        Some(Choice { worst, mean_ratio, is_measured }) => {
            let percent = |ratio: f64| 100.0 * (ratio - 1.0).max(0.0);
            let [mean, most] = [mean_ratio, worst.over_best().unwrap_or(1.0)].map(percent);
            let roughly = if is_measured { "" } else { "roughly " };
            let over =
                if worst.weight.is_some() { "of its total in the model" } else { "on average" };
            let loss = match most {
                ..0.05 => "nothing".to_owned(),
                _ => format!("{roughly}{mean:.1}% {over}, and {most:.1}%{}", at(worst)),
            };
            format!("best for all {configs}: {}, which loses {loss}", worst.contender)
        }
    });
    lines
}

/// As [`best_variants`], for every tuned function of a run, under its op's name.
pub(super) fn all_best_variants(results: &Results) -> Vec<(&str, String)> {
    let lines = |sweep: &Sweep<'_>| join(best_variants(sweep, &|it| it.id.config()), "\n");
    Sweep::each(&results.cases).iter().map(|it| (&it.configs[0][0].op[..], lines(it))).collect()
}

type Values = IndexMap<String, Value>;

#[derive(Serialize)]
struct DispatchTable<'a> {
    format: u32,
    machine: &'a Machine,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    incomplete: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unmeasured: Vec<String>,
    functions: Vec<TunedFunction<'a>>,
}

#[derive(Serialize)]
struct TunedFunction<'a> {
    op: &'a str,
    function: &'a str,
    device: &'a str,
    dtype: Option<&'a Value>,
    overall: Option<Overall<'a>>,
    configs: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Overall<'a> {
    values: Option<&'a Values>,
    mean_ratio: f64,
    worst_ratio: Option<f64>,
    worst_params: &'a Values,
    measured: bool,
}

#[derive(Serialize)]
struct Entry<'a> {
    params: &'a Values,
    values: Option<&'a Values>,
    id: &'a CaseKey,
    time_ns: Option<f64>,
    variants: usize,
    overall_ratio: Option<f64>,
    #[serde(skip_serializing_if = "String::is_empty")]
    fragile: String,
}

/// `--dispatch`.
pub(crate) fn dispatch_table(results: &Results) -> String {
    let functions = Sweep::each(&results.cases).iter().map(tuned_function).collect();
    let table = DispatchTable {
        format: 1,
        machine: &results.machine,
        incomplete: results.gaps(),
        unmeasured: results.unmeasured().iter().map(|it| it.text()).collect(),
        functions,
    };
    serde_json::to_string_pretty(&table).expect("it is plain data") + "\n"
}

fn tuned_function<'a>(sweep: &Sweep<'a>) -> TunedFunction<'a> {
    let values = |record: &'a Record| record.variant.as_ref().map(|variant| &variant.values);
    let overall = sweep.overall();
    let entry = |variants: &Vec<&'a Record>| {
        let best = variants[0];
        let name = overall.as_ref().map(|choice| &choice.worst.contender);
        let chosen = variants.iter().find(|record| Some(&record.contender) == name);
        Entry {
            params: &best.params,
            values: values(best),
            id: &best.id,
            time_ns: best.sound_time().map(|time| time.median),
            variants: variants.len(),
            overall_ratio: chosen.and_then(|record| record.over_best()),
            fragile: weaknesses(best),
        }
    };
    let first = sweep.configs[0][0];
    TunedFunction {
        op: &first.op,
        function: sweep.function,
        device: &first.device,
        dtype: first.params.get("dtype"),
        configs: sweep.configs.iter().map(entry).collect(),
        overall: overall.map(|Choice { worst, mean_ratio, is_measured }| Overall {
            values: values(worst),
            mean_ratio,
            worst_ratio: worst.over_best(),
            worst_params: &worst.params,
            measured: is_measured,
        }),
    }
}
