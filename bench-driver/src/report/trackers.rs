//! The formats of services that track times from commit to commit.

use indexmap::IndexMap;
use opbench_runtime::plan::Cache;
use serde::Serialize;
use serde_json::Value;

use super::accuracy::{error_text, notable_error, weaknesses};
use crate::results::{Gap, Record, Results};

/// The most parameters of a variant, and the most bytes in a name or a value of one.
const BENCHER_PARAMETERS: usize = 8;
const BENCHER_TEXT: usize = 64;

#[derive(Serialize)]
struct Metrics {
    #[serde(skip_serializing_if = "Option::is_none")]
    latency: Option<Latency>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Metric>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unmeasured: Option<Metric>,
}

#[derive(Serialize)]
struct Metric {
    value: f64,
}

#[derive(Serialize)]
struct Latency {
    value: f64,
    lower_value: f64,
    upper_value: f64,
}

impl Metrics {
    /// Bencher's built-in measure `latency` is in nanoseconds.
    fn of(case: &Record) -> Option<Self> {
        let latency = case.sound_time().map(|time| Latency {
            value: time.median,
            lower_value: time.low,
            upper_value: time.high,
        });
        let error = latency
            .as_ref()
            .and(notable_error(case))
            .and_then(|error| error.norm)
            .map(|value| Metric { value });
        let unmeasured = case
            .uncompared
            .as_ref()
            .filter(|it| it.cause != Gap::Added)
            .map(|_| Metric { value: 1.0 });
        (latency.is_some() || unmeasured.is_some()).then_some(Self { latency, error, unmeasured })
    }
}

fn pretty(data: &impl Serialize) -> String {
    serde_json::to_string_pretty(data).expect("it is plain data") + "\n"
}

/// Bencher Metric Format, version 0.
pub(crate) fn bencher(results: &Results) -> String {
    let missing = Vec::from_iter(results.missing_records());
    let metrics = results
        .cases
        .iter()
        .chain(&missing)
        .filter_map(|case| Some((tracked_name(case), Metrics::of(case)?)));
    pretty(&IndexMap::<_, _>::from_iter(metrics))
}

#[derive(Serialize)]
struct BencherVariant<'a> {
    parameters: IndexMap<&'a str, Value>,
    measures: Metrics,
}

/// Version 1, in which a benchmark has a variant for each set of parameters. Bencher refuses a whole
/// file for one parameter past its limits, so such a parameter goes into the name.
pub(crate) fn bencher_v1(results: &Results) -> String {
    let missing = Vec::from_iter(results.missing_records());
    let mut benchmarks = IndexMap::<_, Vec<_>>::new();
    for (case, measures) in
        results.cases.iter().chain(&missing).filter_map(|case| Some((case, Metrics::of(case)?)))
    {
        let (mut parameters, mut in_name) = (IndexMap::new(), vec![]);
        for (name, text) in &case.id.params {
            let value = bencher_value(case.params.get(name), text).filter(|_| fits_bencher(name));
            match value.filter(|_| parameters.len() < BENCHER_PARAMETERS) {
                Some(value) => drop(parameters.insert(&name[..], value)),
                None => in_name.push(format!("{name}={text}")),
            }
        }
        let mut name = format!("{}/{}", case.op, case.contender);
        name.extend((!in_name.is_empty()).then(|| format!("/{}", in_name.join(","))));
        let variant = BencherVariant { parameters, measures };
        benchmarks.entry(name + suffix(case)).or_default().push(variant);
    }
    pretty(&benchmarks)
}

/// Bencher takes scalars alone, and holds numbers as `f64`.
fn bencher_value(value: Option<&Value>, text: &str) -> Option<Value> {
    match value {
        Some(Value::Bool(it)) => Some((*it).into()),
        Some(Value::Number(it))
            if it.is_f64() || it.as_i64().is_some_and(|it| it.unsigned_abs() <= 1 << 53) =>
        {
            Some(it.clone().into())
        }
        _ => fits_bencher(text).then(|| text.into()),
    }
}

fn fits_bencher(text: &str) -> bool {
    (1..=BENCHER_TEXT).contains(&text.len())
}

#[derive(Serialize)]
struct ActionEntry {
    name: String,
    unit: &'static str,
    value: f64,
    range: String,
    extra: String,
}

/// github-action-benchmark's `customSmallerIsBetter`. It compares bare values, so the unit is fixed.
pub(crate) fn github_action(results: &Results) -> String {
    let gaps = results.gaps();
    // The format has no place for a case without a time, so the first entry lists those that were not measured.
    let mut unmeasured = results.unmeasured();
    let timed = results.cases.iter().filter_map(|case| Some((case, case.sound_time()?)));
    let entries = timed.map(|(case, time)| {
        let mut extra = format!("{} samples", case.samples);
        extra.extend(case.gbps().map(|rate| format!("\n{rate:.2} GB/s")));
        extra.extend(case.gflops().map(|rate| format!("\n{rate:.2} GFLOP/s")));
        extra.extend(notable_error(case).map(|error| {
            format!("\nerror {}, worst {}", error_text(error.norm), error_text(error.worst))
        }));
        extra
            .extend((!case.fragile.is_empty()).then(|| format!("\nfragile: {}", weaknesses(case))));
        extra.extend(gaps.iter().map(|gap| format!("\nincomplete: {gap}")));
        extra.extend(unmeasured.drain(..).map(|it| format!("\nnot measured: {}", it.text())));
        let range = format!("± {:.2}", (time.high - time.low) / 2.0);
        ActionEntry { name: tracked_name(case), unit: "ns", value: time.median, range, extra }
    });
    pretty(&Vec::from_iter(entries))
}

/// A tracker keeps one history for each name, so cold times get a name of their own.
fn suffix(case: &Record) -> &'static str {
    if case.cache == Cache::Cold { " (cold)" } else { "" }
}

fn tracked_name(case: &Record) -> String {
    format!("{}{}", case.id, suffix(case))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::results::Status;
    use crate::results::examples::run;

    #[test]
    fn only_sound_times_are_tracked() {
        let mut results =
            run(&["op/a/n=1", "op/failed/n=1", "op/untimed/n=1", "op/impossible/n=1"]);
        results.cases[3].impossible = true;
        (results.cases[0].cache, results.cases[0].bytes) = (Cache::Cold, Some(250));
        results.cases[1].status = Status::Failed;
        results.cases[2].time_ns = None;
        let parse = |text: String| serde_json::from_str::<Value>(&text).unwrap();
        let latency = json!({"value": 100.0, "lower_value": 99.0, "upper_value": 101.0});
        assert_eq!(parse(bencher(&results)), json!({"op/a/n=1 (cold)": {"latency": latency}}));
        assert_eq!(
            parse(github_action(&results)),
            json!([{"name": "op/a/n=1 (cold)", "unit": "ns", "value": 100.0, "range": "± 1.00",
                    "extra": "0 samples\n2.50 GB/s"}])
        );
        assert_eq!([bencher(&run(&[])), github_action(&run(&[]))], ["{}\n", "[]\n"]);
    }

    #[test]
    fn version_1_has_parameters_within_benchers_limits() {
        let long = format!("op/a/file={},n=1", "x".repeat(65));
        let results = run(&[
            "op/a/n=1,shape=[2,3],sorted=true,dtype=f32",
            "op/a/n=9007199254740993",
            "op/a/a=1,b=1,c=1,d=1,e=1,f=1,g=1,h=1,i=2",
            &long,
        ]);
        let file: Value = serde_json::from_str(&bencher_v1(&results)).unwrap();
        let latency = json!({"value": 100.0, "lower_value": 99.0, "upper_value": 101.0});
        let parameters = json!({"n": 1, "shape": "[2,3]", "sorted": true, "dtype": "f32"});
        assert_eq!(
            file["op/a"][0],
            json!({"parameters": parameters, "measures": {"latency": latency}})
        );
        assert_eq!(file["op/a"][1]["parameters"], json!({"n": "9007199254740993"}));
        assert_eq!(file["op/a/i=2"][0]["parameters"].as_object().unwrap().len(), 8);
        assert_eq!(file[long.trim_end_matches(",n=1")][0]["parameters"], json!({"n": 1}));
    }
}
