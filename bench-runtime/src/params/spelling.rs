//! The one spelling of values that ids and `--set` share.

use std::fmt;

use opbench_kernels::sparse::Layout;

use super::config::Config;
use super::listed::rust_of_listed;
use super::value::{Device, Value};
use crate::base::{join, sort_by_key};

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
        })
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Str(it) if needs_quotes(it) => write!(f, "{}", serde_json::Value::from(&**it)),
            Self::Str(text) => f.write_str(text),
            Self::Device(device) => write!(f, "{device}"),
            Self::Layout(layout) => write!(f, "{layout}"),
            Self::Drawn(low, high) => write!(f, "{low}..={high}"),
            Self::List(items) => write!(f, "[{}]", join(items.iter(), ",")),
        }
    }
}

fn needs_quotes(text: &str) -> bool {
    text.is_empty()
        || text.trim() != text
        || text.contains(|c: char| c.is_control() || ",[]()\"".contains(c))
        || parse_other_than_string(text).is_some()
}

impl Value {
    /// Reads a spelling. What spells nothing else is a string.
    pub(crate) fn parse(text: &str) -> Self {
        parse_other_than_string(text.trim()).unwrap_or_else(|| Self::parse_string(text))
    }

    /// The value as `configs!` spells it.
    pub(super) fn as_rust(&self) -> String {
        match self {
            Self::Str(text) => {
                rust_of_listed(text).map_or_else(|| format!("{text:?}"), str::to_owned)
            }
            Self::Device(device) => format!("{device:?}"),
            Self::Layout(Layout { n_batch, n_sparse, n_dense }) => {
                format!("Layout::new({n_batch}, {n_sparse}, {n_dense})")
            }
            Self::List(items) => format!("[{}]", join(items.iter().map(Self::as_rust), ", ")),
            _ => self.to_string(),
        }
    }

    pub(crate) fn parse_string(text: &str) -> Self {
        serde_json::from_str::<String>(text).unwrap_or_else(|_| text.trim().to_owned()).into()
    }
}

fn parse_other_than_string(text: &str) -> Option<Value> {
    let between = |open: char, close: char| text.strip_prefix(open)?.strip_suffix(close);
    if let Some(inner) = between('[', ']').or_else(|| between('(', ')')) {
        let items = split_list(inner).into_iter().filter(|item| !item.trim().is_empty());
        return Some(Value::List(items.map(Value::parse).collect()));
    }
    if let Some((low, high)) = text.split_once("..=") {
        return Some(Value::Drawn(low.parse().ok()?, high.parse().ok()?));
    }
    match text {
        "true" | "false" => Some(Value::Bool(text == "true")),
        "cpu" | "Cpu" => Some(Device::Cpu.into()),
        "cuda" | "Cuda" => Some(Device::Cuda.into()),
        _ => parse_integer(text)
            .map(Value::Int)
            .or_else(|| parse_layout(text))
            .or_else(|| text.parse().ok().map(Value::Float)),
    }
}

/// Digits, with underscores or a shift as in Rust.
fn parse_integer(text: &str) -> Option<i128> {
    match text.split_once("<<") {
        Some((base, shift)) => {
            parse_integer(base.trim())?.checked_mul(2_i128.checked_pow(shift.trim().parse().ok()?)?)
        }
        None => text.replace('_', "").parse().ok(),
    }
}

fn parse_layout(text: &str) -> Option<Value> {
    let (batch, rest) = text.strip_prefix('b')?.split_once('s')?;
    let (sparse, dense) = rest.split_once('d')?;
    Some(Layout::new(batch.parse().ok()?, sparse.parse().ok()?, dense.parse().ok()?).into())
}

/// Splits at the commas that are outside quotes and brackets.
pub(crate) fn split_list(text: &str) -> Vec<&str> {
    let mut items = Vec::new();
    let [mut start, mut depth] = [0_usize; 2];
    let [mut quoted, mut escaped] = [false; 2];
    for (at, character) in text.char_indices() {
        match character {
            _ if escaped => escaped = false,
            '\\' if quoted => escaped = true,
            '"' => quoted = !quoted,
            _ if quoted => {}
            '[' | '(' => depth += 1,
            ']' | ')' => depth = depth.saturating_sub(1),
            ',' if depth == 0 => {
                items.push(&text[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    items.push(&text[start..]);
    items
}

/// The names and values of a config, as an id spells them.
pub(crate) fn split_config(config: &str) -> Vec<(&str, &str)> {
    split_list(config).into_iter().filter_map(|item| item.split_once('=')).collect()
}

impl Config {
    /// The config that `text` spells, if it has exactly the parameters of one of these lists.
    pub(crate) fn parse(text: &str, mut lists: Vec<Vec<&'static str>>) -> Option<Self> {
        let items = split_list(text).into_iter().filter(|item| !item.is_empty());
        let given: Vec<_> = items.map(|item| item.split_once('=')).collect::<Option<_>>()?;
        // Joined lists may declare the same names in different orders, and each spells its own ids.
        sort_by_key(&mut lists, |names| !names.iter().eq(given.iter().map(|(name, _)| name)));
        let value = |name| Some((name, Value::parse(given.iter().find(|(it, _)| *it == name)?.1)));
        lists.retain(|names| names.len() == given.len());
        lists.into_iter().find_map(|names| names.into_iter().map(value).collect()).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            any::<i64>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            any::<bool>().prop_map(Value::from),
            "[a-c1/,=.\\[\\]()\"\\\\ \n<_é]{0,8}".prop_map(Value::from),
            prop::sample::select(&["cpu", "true", "12", "1e3", "b0s1d0", "nan"])
                .prop_map(Value::from),
            (0..9_usize, 9..99_usize).prop_map(|(low, high)| Value::Drawn(low, high)),
            Just(Device::Cuda.into()),
            Just(Layout::new(1, 2, 0).into()),
        ];
        leaf.prop_recursive(2, 8, 3, |item| prop::collection::vec(item, 0..3).prop_map(Value::from))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(2000) })]

        #[test]
        fn spellings_round_trip(first in values(), second in values()) {
            let text = format!("{first},{second}");
            prop_assert_eq!(Vec::from_iter(split_list(&text).into_iter().map(Value::parse)), [first, second]);
        }
    }

    #[test]
    fn configs_split_outside_quotes_and_brackets() {
        assert_eq!(
            split_config(r#"a=[[1,2],[64..=128]],b="x,\"],",c=d/e.mtx"#),
            [("a", "[[1,2],[64..=128]]"), ("b", r#""x,\"],""#), ("c", "d/e.mtx")]
        );
        assert_eq!(split_config(""), []);
    }

    #[test]
    fn numbers_can_be_typed_as_in_rust() {
        let parsed = ["1_000", "1<<20", " 3 << 2"].map(Value::parse);
        assert_eq!(parsed, [1000, 1 << 20, 12].map(Value::from));
    }
}
