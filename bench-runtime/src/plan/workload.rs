//! `--workload`: from the rows of a file to groups, and to how often each is called.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::case::name_lists;
use super::dtypes::group_dtype;
use super::group::{Group, group_at, narrowed};
use super::overrides::parse_like;
use super::selection::Selection;
use super::table::{RESERVED, TableRow, read_table};
use crate::base::{Context, Result, bail, ensure, guarded, join, unique};
use crate::params::{Config, Value};
use crate::registry::functions;

/// A model's calls.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelWork {
    pub file: String,
    pub notes: Vec<String>,
    /// All selected rows, also in a shard.
    pub rows: Vec<WorkRow>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkRow {
    pub op: String,
    pub phase: Option<String>,
    /// As in the records of its cases. `None` if no kernel takes the row.
    pub params: Option<IndexMap<String, serde_json::Value>>,
    pub calls: f64,
    /// The time of one call in the model itself.
    pub measured_ns: Option<f64>,
}

impl WorkRow {
    /// Whether the total of this phase and op holds the row. `None` stands for all.
    pub fn counts_in(&self, phase: Option<&str>, op: Option<&str>) -> bool {
        self.params.is_some()
            && (phase.is_none() || self.phase.as_deref() == phase)
            && op.is_none_or(|op| op == self.op)
    }
}

/// The groups, those of one op together.
pub(super) fn plan_workload(path: &Path, selection: &Selection) -> Result<(Vec<Group>, ModelWork)> {
    let table = read_table(path)?;
    let mut ops = IndexMap::<String, OpRows>::new();
    let mut rows = vec![];
    for TableRow { line, cells } in &table {
        let mut add = || -> Result<()> {
            let Some(op) = cells.get("op") else { bail!("there is no `op`") };
            let number = |name| cells.get(name).map(|text| amount(text).context(name)).transpose();
            let (calls, phase) = (number("calls")?.unwrap_or(1.0), cells.get("phase").cloned());
            if calls > 0.0 && selection.wants(op, phase.as_deref().as_slice()) {
                let of_op = ops.entry(op.clone()).or_insert_with(|| OpRows::new(op));
                let params = of_op.add(op, cells)?.map(|config| config.to_json());
                let measured_ns = number("measured_ns")?;
                rows.push(WorkRow { op: op.clone(), phase, params, calls, measured_ns });
            }
            Ok(())
        };
        add().context(format_args!("line {line}"))?;
    }
    let unused = ops.iter().filter(|(_, it)| !it.unused.is_empty());
    let notes = unused.map(|(op, it)| {
        format!("{op} has no parameter for the columns {}", join(&it.unused, ", "))
    });
    let work = ModelWork { file: path.display().to_string(), notes: notes.collect(), rows };
    // Tags have chosen among phases, so they say nothing of the functions.
    let selection = Selection { tag: vec![], skip_tag: vec![], ..selection.clone() };
    let groups = ops.into_values().flat_map(|it| it.groups.into_values());
    Ok((groups.filter_map(|group| narrowed(group, |case| selection.selects(case))).collect(), work))
}

fn amount(text: &str) -> Result<f64> {
    check_unrounded(text)?;
    match text.parse::<f64>() {
        Ok(number) if number.is_finite() && number >= 0.0 => Ok(number),
        _ => bail!("`{text}` is not a number of zero or more, such as 1200 or 0.5"),
    }
}

/// A spreadsheet saves 1048576 as `1.05E+06` if it shows it so.
fn check_unrounded(text: &str) -> Result<()> {
    let is_rounded = text.contains("E+") && text.parse::<f64>().is_ok();
    ensure!(!is_rounded, "`{text}` may have been rounded by a spreadsheet; write all its digits");
    Ok(())
}

/// What one op makes of its rows.
#[derive(Default)]
struct OpRows {
    /// The parameters of each of its lists of configs. Empty if the op is not registered.
    lists: Vec<Vec<&'static str>>,
    /// Up to two of the values that each parameter has in those lists.
    examples: IndexMap<&'static str, Vec<Value>>,
    /// By the key of their config.
    groups: IndexMap<String, Group>,
    unused: IndexSet<String>,
}

impl OpRows {
    fn new(op: &str) -> Self {
        let mut rows = Self::default();
        for (index, function) in functions().iter().enumerate().filter(|(_, it)| it.op == op) {
            rows.lists.extend(name_lists(index));
            let configs = guarded(|| function.configs.list(0, function.op, 8)).unwrap_or_default();
            let dtype = group_dtype(index).map(|dtype| ("dtype", dtype.name().into()));
            for (name, value) in configs.into_iter().flat_map(|config| config.0).chain(dtype) {
                let known = rows.examples.entry(name).or_default();
                if known.len() < 2 && !known.contains(&value) {
                    known.push(value);
                }
            }
        }
        rows
    }

    /// The row's config, or `None` if no kernel takes the row.
    fn add(&mut self, op: &str, cells: &IndexMap<String, String>) -> Result<Option<Config>> {
        if self.lists.is_empty() {
            if let Some(near) = functions().iter().find(|it| it.op.eq_ignore_ascii_case(op)) {
                bail!("there is no op `{op}`; is it `{}`?", near.op);
            }
            return Ok(None);
        }
        let config = self.config(op, cells)?;
        let is_parameter =
            |name: &&String| !RESERVED.contains(&&name[..]) && !name.starts_with('_');
        let is_unused = |name: &&String| config.find(name).is_none();
        self.unused.extend(cells.keys().filter(is_parameter).filter(is_unused).cloned());
        let of_type = Selection {
            dtype: Vec::from_iter(cells.get("dtype").cloned()),
            ..Selection::default()
        };
        let takes_the_type = |group: &Group| group.first().is_some_and(|it| of_type.selects(it));
        let key = config.key(&[]);
        if let Some(known) = self.groups.get(&key) {
            return Ok(takes_the_type(known).then_some(config));
        }
        let group = group_at(op, &config.to_string(), &[], &|_| false)?;
        if !takes_the_type(&group) {
            return Ok(None);
        }
        group[0].check_values()?;
        self.groups.insert(key, group);
        Ok(Some(config))
    }

    /// From the list that has most of the row's cells. A parameter that never varies may be left out.
    fn config(&self, op: &str, cells: &IndexMap<String, String>) -> Result<Config> {
        let examples = |name: &str| self.examples.get(name).map_or(&[][..], Vec::as_slice);
        let is_known = |name: &&str| cells.contains_key(*name) || examples(name).len() == 1;
        let complete = self.lists.iter().filter(|names| names.iter().all(is_known));
        let given = |names: &&Vec<&str>| names.iter().filter(|it| cells.contains_key(**it)).count();
        let Some(names) = complete.rev().max_by_key(given) else {
            let lacking = |names: &Vec<&str>| join(names.iter().filter(|it| !is_known(it)), ", ");
            bail!(
                "{op} needs a value for {}",
                unique(self.lists.iter().map(lacking)).join("; or for ")
            )
        };
        let value = |name: &str| match (cells.get(name), examples(name)) {
            (None, known) => Ok(known[0].clone()),
            (Some(text), [Value::Str(_), ..]) => Ok(text[..].into()),
            // Spreadsheets write `TRUE`.
            (Some(text), known @ [Value::Bool(_), ..]) => parse_like(&text.to_lowercase(), known),
            (Some(text), known) => check_unrounded(text).and_then(|()| parse_like(text, known)),
        };
        names
            .iter()
            .map(|&name| Ok((name, value(name).context(name)?)))
            .collect::<Result<_>>()
            .map(Config)
    }
}
