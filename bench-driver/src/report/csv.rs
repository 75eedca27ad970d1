//! A row for each case and a column for each parameter.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::metrics::{METRICS, Metric};
use crate::results::Results;

/// The parameters follow this many metrics.
const BEFORE_PARAMS: usize = 3;
/// The last column, if cases may be missing. No parameter can have this name.
const GAPS: &str = "run.incomplete";

pub(crate) fn csv(results: &Results) -> String {
    let missing = Vec::from_iter(results.missing_records());
    let cases = || results.cases.iter().chain(&missing);
    let params = IndexSet::<_>::from_iter(cases().flat_map(|case| case.params.keys()));
    let gaps = results.gaps().join("; ");
    let mut writer = csv::Writer::from_writer(vec![]);
    let mut write = |metric: &dyn Fn(&Metric) -> Value,
                     param: &dyn Fn(&str) -> Value,
                     last: &str| {
        let mut values = Vec::from_iter(METRICS.iter().filter(|it| it.name.is_some()).map(metric));
        values.splice(BEFORE_PARAMS..BEFORE_PARAMS, params.iter().map(|name| param(name)));
        values.extend((!gaps.is_empty()).then(|| json!(last)));
        writer.write_record(values.into_iter().map(field)).expect("all rows have one length");
    };
    write(&|metric| json!(metric.name), &|name| json!(param_title(name)), GAPS);
    for case in cases() {
        write(&|metric| (metric.value)(case, results), &|name| json!(case.params.get(name)), &gaps);
    }
    String::from_utf8(writer.into_inner().expect("it writes to memory")).expect("fields are text")
}

fn param_title(name: &str) -> String {
    if METRICS.iter().any(|metric| metric.name == Some(name)) {
        format!("param.{name}")
    } else {
        name.to_owned()
    }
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
