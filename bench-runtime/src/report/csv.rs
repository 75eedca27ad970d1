//! A row for each case and a column for each parameter.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::accuracy::weaknesses;
use crate::results::{Record, Results};

type CsvColumn = (&'static str, fn(&Record) -> Value);

const BEFORE_PARAMS: &[CsvColumn] = &[
    ("id", |case| json!(case.id)),
    ("op", |case| json!(case.op)),
    ("contender", |case| json!(case.contender)),
];

const AFTER_PARAMS: &[CsvColumn] = &[
    ("device", |case| json!(case.device)),
    ("tags", |case| json!(case.tags.join(" "))),
    ("baseline", |case| json!(case.baseline)),
    ("status", |case| json!(case.status)),
    ("check", |case| json!(case.check)),
    ("cache", |case| json!(case.cache)),
    ("samples", |case| json!(case.samples)),
    ("median_ns", |case| json!(case.time_ns.map(|time| time.median))),
    ("low_ns", |case| json!(case.time_ns.map(|time| time.low))),
    ("high_ns", |case| json!(case.time_ns.map(|time| time.high))),
    ("mean_ns", |case| json!(case.time_ns.map(|time| time.mean))),
    ("std_ns", |case| json!(case.time_ns.map(|time| time.std))),
    ("min_ns", |case| json!(case.time_ns.map(|time| time.min))),
    ("max_ns", |case| json!(case.time_ns.map(|time| time.max))),
    ("bytes", |case| json!(case.bytes)),
    ("flops", |case| json!(case.flops)),
    ("gbps", |case| json!(case.gbps())),
    ("gflops", |case| json!(case.gflops())),
    ("limit_gbps", |case| json!(case.limit.map(|limit| limit.gbps))),
    ("limit_share", |case| json!(case.limit.map(|limit| limit.share))),
    ("versus_id", |case| json!(case.versus.as_ref().map(|versus| &versus.id))),
    ("versus_ratio", |case| json!(case.versus.as_ref().map(|versus| versus.comparison.ratio))),
    ("versus_low", |case| json!(case.versus.as_ref().map(|versus| versus.comparison.low))),
    ("versus_high", |case| json!(case.versus.as_ref().map(|versus| versus.comparison.high))),
    ("versus_verdict", |case| json!(case.versus.as_ref().map(|versus| versus.comparison.verdict))),
    ("change_ratio", |case| json!(case.change.map(|change| change.ratio))),
    ("change_low", |case| json!(case.change.map(|change| change.low))),
    ("change_high", |case| json!(case.change.map(|change| change.high))),
    ("change_verdict", |case| json!(case.change.map(|change| change.verdict))),
    ("reason", |case| json!(case.reason)),
    ("notes", |case| json!(case.notes.join("; "))),
    ("error_norm", |case| json!(case.error.as_ref().map(|error| error.norm))),
    ("error_worst", |case| json!(case.error.as_ref().map(|error| error.worst))),
    ("error_against", |case| json!(case.error.as_ref().map(|error| &error.against))),
    ("fragile_causes", |case| json!(weaknesses(case))),
    ("output_change_norm", |case| json!(case.output_change.as_ref().map(|it| it.norm))),
    ("output_change_worst", |case| json!(case.output_change.as_ref().map(|it| it.worst))),
    ("output_mismatch", |case| json!(case.output_mismatch())),
    ("mean_call_ns", |case| json!(case.mean_call_ns)),
    ("cores_used", |case| json!(case.cores)),
    ("allocation_count", |case| json!(case.allocations.map(|it| it.count))),
    ("allocation_bytes", |case| json!(case.allocations.map(|it| it.bytes))),
    ("roof_name", |case| json!(case.roof.as_ref().map(|roof| &roof.name))),
    ("roof_share", |case| json!(case.roof.as_ref().map(|roof| roof.share))),
    ("impossible_time", |case| json!(case.impossible)),
    ("versus_placement", |case| json!(case.versus.as_ref().map(|it| it.comparison.placement))),
    ("change_placement", |case| json!(case.change.map(|change| change.placement))),
    ("lead_id", |case| json!(case.lead.as_ref().map(|lead| &lead.id))),
    ("lead_ratio", |case| json!(case.lead.as_ref().map(|lead| lead.comparison.ratio))),
    ("lead_verdict", |case| json!(case.lead.as_ref().map(|lead| lead.comparison.verdict))),
    ("variant_of", |case| json!(case.variant.as_ref().map(|variant| &variant.of))),
    ("variant_rank", |case| json!(case.rank())),
    ("variant_over_best", |case| json!(case.over_best())),
    ("scaling_speed_up", |case| json!(case.scaling.map(|it| it.speed_up))),
    ("scaling_efficiency", |case| json!(case.scaling.map(|it| it.efficiency))),
];

/// The last column, if cases may be missing. No parameter can have this name.
const GAPS: &str = "run.incomplete";

pub(crate) fn csv(results: &Results) -> String {
    let params: IndexSet<_> = results.cases.iter().flat_map(|case| case.params.keys()).collect();
    let gaps = results.gaps().join("; ");
    let mut writer = csv::Writer::from_writer(vec![]);
    let mut write =
        |fixed: &dyn Fn(&CsvColumn) -> Value, param: &dyn Fn(&str) -> Value, last: &str| {
            let values = (BEFORE_PARAMS.iter().map(fixed))
                .chain(params.iter().map(|name| param(name)))
                .chain(AFTER_PARAMS.iter().map(fixed))
                .chain((!gaps.is_empty()).then(|| json!(last)));
            writer.write_record(values.map(field)).expect("all rows have one length");
        };
    write(&|(title, _)| json!(title), &|name| json!(param_title(name)), GAPS);
    for case in &results.cases {
        write(&|(_, value)| value(case), &|name| json!(case.params.get(name)), &gaps);
    }
    String::from_utf8(writer.into_inner().expect("it writes to memory")).expect("fields are text")
}

fn param_title(name: &str) -> String {
    let is_taken = BEFORE_PARAMS.iter().chain(AFTER_PARAMS).any(|(title, _)| *title == name);
    if is_taken { format!("param.{name}") } else { name.to_owned() }
}

fn field(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        // A spreadsheet would run it as a formula.
        Value::String(it) if it.trim_start().starts_with(['=', '+', '-', '@']) => format!("'{it}"),
        Value::String(text) => text,
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::examples::{fixture, run};

    #[test]
    fn every_field_lands_in_its_column() {
        insta::assert_snapshot!(csv(&fixture()));
    }

    #[test]
    fn names_and_values_stay_text() {
        let text = csv(&run(&[r#"op/@a/id==1+1,dim=-1,s="a,\"b\"""#, "op/b/other=-x"]));
        let reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
        let rows: Vec<_> = reader.into_records().map(Result::unwrap).collect();
        let row = |i: usize| rows[i].iter().skip(2).take(5).collect::<Vec<_>>();
        assert_eq!(row(0), ["contender", "param.id", "dim", "s", "other"]);
        assert_eq!(row(1), ["'@a", "'=1+1", "-1", "a,\"b\"", ""]);
        assert_eq!(row(2), ["b", "", "", "", "'-x"]);
    }
}
