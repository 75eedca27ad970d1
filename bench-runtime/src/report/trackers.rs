//! The formats of services that track times from commit to commit.

use indexmap::IndexMap;
use serde::Serialize;

use super::accuracy::{error_text, notable_error, weaknesses};
use super::summary::with_status;
use crate::results::{Cache, Record, Results, Status, Time};

#[derive(Serialize)]
struct Metrics {
    latency: Latency,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Metric>,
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

/// Bencher Metric Format. Its built-in measure `latency` is in nanoseconds.
pub(crate) fn bencher(results: &Results) -> String {
    let metrics = timed(results).map(|(name, case, time)| {
        let latency = Latency { value: time.median, lower_value: time.low, upper_value: time.high };
        let error = notable_error(case).and_then(|error| error.norm).map(|value| Metric { value });
        (name, Metrics { latency, error })
    });
    serde_json::to_string_pretty(&IndexMap::<_, _>::from_iter(metrics)).expect("it is plain data")
        + "\n"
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
    let entries = timed(results).map(|(name, case, time)| {
        let mut extra = format!("{} samples", case.samples);
        extra.extend(case.gbps().map(|rate| format!("\n{rate:.2} GB/s")));
        extra.extend(case.gflops().map(|rate| format!("\n{rate:.2} GFLOP/s")));
        extra.extend(notable_error(case).map(|error| {
            format!("\nerror {}, worst {}", error_text(error.norm), error_text(error.worst))
        }));
        extra
            .extend((!case.fragile.is_empty()).then(|| format!("\nfragile: {}", weaknesses(case))));
        let range = format!("± {:.2}", (time.high - time.low) / 2.0);
        ActionEntry { name, unit: "ns", value: time.median, range, extra }
    });
    serde_json::to_string_pretty(&Vec::from_iter(entries)).expect("it is plain data") + "\n"
}

/// A tracker keeps one history for each name, so cold times get a name of their own.
fn timed(results: &Results) -> impl Iterator<Item = (String, &Record, Time)> {
    with_status(results, Status::Ok).filter_map(|case| {
        let suffix = if case.cache == Cache::Cold { " (cold)" } else { "" };
        Some((format!("{}{suffix}", case.id), case, case.time_ns?))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::results::examples::run;

    #[test]
    fn only_sound_times_are_tracked() {
        let mut results = run(&["op/a/n=1", "op/failed/n=1", "op/untimed/n=1"]);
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
}
