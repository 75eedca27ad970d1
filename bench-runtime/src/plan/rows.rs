//! From the cells of a workload's row to a config of its op.

use indexmap::{IndexMap, IndexSet};

use super::case::name_lists;
use super::choices::Choices;
use super::dtypes::group_dtype;
use super::overrides::parse_like;
use super::table::{Cells, is_spelling_of};
use crate::base::{Context, Result, bail, guarded, join, unique};
use crate::params::{Config, Value};
use crate::registry::functions;

/// The columns that say something of a row, and are no parameters unless its op has one of that name.
const RESERVED: [&str; 7] = ["op", "calls", "phase", "dtype", "measured_ns", "layers", "weights"];
/// A recording or a model has these whether or not an op has them. None can be a size under another name.
const RECORDED: [&str; 7] =
    ["shapes", "strides", "bias", "weight_layout", "eps", "kv_heads", "format"];

/// opbench's name for an element type as PyTorch, NumPy, JAX or C spell it.
pub(super) fn dtype_name(text: &str) -> String {
    const WORDS: [(&str, &str); 11] = [
        ("float8_e4m3fn", "f8e4m3"),
        ("float8_e5m2", "f8e5m2"),
        ("float", "f32"),
        ("single", "f32"),
        ("double", "f64"),
        ("half", "f16"),
        ("short", "i16"),
        ("int", "i32"),
        ("long", "i64"),
        ("cfloat", "c64"),
        ("cdouble", "c128"),
    ];
    const KINDS: [(&str, &str); 6] = [
        ("bfloat", "bf"),
        ("float", "f"),
        ("fp", "f"),
        ("uint", "u"),
        ("int", "i"),
        ("complex", "c"),
    ];
    let name = text.rsplit('.').next().unwrap_or(text).to_ascii_lowercase();
    let word = WORDS.iter().find(|(word, _)| *word == name).map(|(_, ours)| ours.to_string());
    let sized = || {
        KINDS.iter().find_map(|(kind, ours)| Some(format!("{ours}{}", name.strip_prefix(kind)?)))
    };
    word.or_else(sized).unwrap_or(name)
}

/// The parameters of one op.
#[derive(Default)]
pub(super) struct Parameters {
    /// Those of each of its lists of configs.
    lists: Vec<Vec<&'static str>>,
    /// Up to two of the values that each has in those lists.
    examples: IndexMap<&'static str, Vec<Value>>,
    names: Vec<&'static str>,
    /// The columns that no parameter has taken.
    pub(super) unused: IndexSet<String>,
}

impl Parameters {
    pub(super) fn of(op: &str) -> Self {
        let mut all = Self::default();
        for (index, function) in functions().iter().enumerate().filter(|(_, it)| it.op == op) {
            all.lists.extend(name_lists(index));
            let configs = guarded(|| function.configs.list(0, function.op, 8)).unwrap_or_default();
            let dtype = group_dtype(index).map(|dtype| ("dtype", dtype.name().into()));
            for (name, value) in configs.into_iter().flat_map(|config| config.0).chain(dtype) {
                let known = all.examples.entry(name).or_default();
                if known.len() < 2 && !known.contains(&value) {
                    known.push(value);
                }
            }
        }
        Self { names: unique(all.lists.iter().flatten().copied()), ..all }
    }

    /// A reserved column's cell, unless a parameter takes it.
    pub(super) fn spare_cell<'c>(&self, cells: &'c Cells, name: &str) -> Option<&'c str> {
        cells.get(name).filter(|_| !self.names.iter().any(|it| is_spelling_of(it, name)))
    }

    /// From the list that has most of the row's cells. A parameter that never varies may be left out.
    pub(super) fn config(&mut self, op: &'static str, cells: &Cells) -> Result<Config> {
        let cell = |name: &str| cells.find(name, &self.names);
        let examples = |name: &str| self.examples.get(name).map_or(&[][..], Vec::as_slice);
        let is_known = |name: &&str| cell(name).is_some() || examples(name).len() == 1;
        let complete = self.lists.iter().filter(|names| names.iter().all(is_known));
        // A row's `format` chooses its kernels, so a list that has it comes before all others.
        let given = |names: &&Vec<&str>| {
            (
                names.contains(&"format") && cell("format").is_some(),
                names.iter().filter_map(|it| cell(it)).count(),
            )
        };
        let Some(names) = complete.rev().max_by_key(given) else {
            let lacking = |names: &Vec<&str>| join(names.iter().filter(|it| !is_known(it)), ", ");
            bail!(
                "{op} needs a value for {}",
                unique(self.lists.iter().map(lacking)).join("; or for ")
            )
        };
        let reserved = RESERVED.iter().filter_map(|name| cells.find(name, &[]));
        let taken = Vec::from_iter(
            names.iter().filter_map(|name| cell(name)).chain(reserved).map(|(title, _)| title),
        );
        let titles = cells.all.iter().map(|(title, _)| &title[..]);
        let unused = Vec::from_iter(
            titles.filter(|title| !title.starts_with('_') && !taken.contains(title)),
        );
        let unknown =
            unused.iter().filter(|title| !RECORDED.iter().any(|it| is_spelling_of(title, it)));
        let [unknown, absent] =
            [Vec::from_iter(unknown), Vec::from_iter(names.iter().filter(|it| cell(it).is_none()))]
                .map(|names| join(names.iter().map(|it| format!("`{it}`")), ", "));
        if !unknown.is_empty() && !absent.is_empty() {
            bail!(
                "{op} has no parameter for the column {unknown}, and the row has no value for {absent}. If that is a misspelling, rename the column; otherwise give the value, or start the column's name with `_`"
            );
        }
        let value = |name: &'static str| match (cell(name), examples(name)) {
            (None, known) => Ok(known[0].clone()),
            (Some((_, text)), _) if name == "dtype" => Ok(dtype_name(text)[..].into()),
            (Some((_, text)), [Value::Str(_), ..]) => {
                Choices::of(op, name).map_or(Ok(text.into()), |it| it.one(text))
            }
            // Spreadsheets write `TRUE`.
            (Some((_, text)), known @ [Value::Bool(_), ..]) => {
                parse_like(&text.to_lowercase(), known)
            }
            (Some((_, text)), known) => parse_like(&cells.plain_number(text)?, known),
        };
        let config = names
            .iter()
            .map(|&name| Ok((name, value(name).context(name)?)))
            .collect::<Result<_>>()
            .map(Config);
        // Nothing is lost if the column has the only value that the op knows.
        let is_usual = |title: &str| matches!(examples(title), [Value::Str(it)] if cells.get(title) == Some(it));
        let lost = Vec::from_iter(unused.into_iter().filter(|it| !is_usual(it)).map(str::to_owned));
        self.unused.extend(lost);
        config
    }
}

#[cfg(test)]
#[test]
fn element_types_are_read_as_other_libraries_spell_them() {
    let spelled = [
        "float32",
        "torch.bfloat16",
        "FP16",
        "np.uint8",
        "jax.numpy.complex64",
        "torch.long",
        "double",
        "BF16",
        "bool",
    ];
    assert_eq!(
        spelled.map(dtype_name),
        ["f32", "bf16", "f16", "u8", "c64", "i64", "f64", "bf16", "bool"]
    );
}
