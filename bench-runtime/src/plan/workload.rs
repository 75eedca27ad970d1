//! `--workload`: from the rows of a file to groups, to how often each is called, and to the model that calls them.

use std::collections::HashMap;
use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::dtypes::has_parameter;
use super::gguf::read_model;
use super::group::{Group, group_at, narrowed};
use super::model::Model;
use super::rows::{Parameters, dtype_name};
use super::selection::Selection;
use super::sequence::{Kernel, Sequence};
use super::table::{Cells, read_table};
use crate::base::{Context, Result, bail, ensure, interned, join, sort_by_key, unique};
use crate::params::Config;
use crate::registry::functions;
use crate::tensor::Gguf;

const MOST_PHASES: usize = 10_000;
/// Below this, whole numbers are exact and no total overflows.
const LARGEST_AMOUNT: f64 = 1e15;

/// A model's calls.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelWork {
    pub file: String,
    pub notes: Vec<String>,
    /// All selected rows, also in a shard. Equal ones are joined.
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

pub(super) struct PlannedWork {
    /// Those of one op are together.
    pub(super) groups: Vec<Group>,
    pub(super) work: ModelWork,
    pub(super) model: Model,
}

/// An op at one config.
struct Shape {
    group: Group,
    config: Config,
    kernel: Kernel,
    /// Those of its selected rows.
    phases: IndexSet<&'static str>,
}

struct Reader<'a> {
    selection: &'a Selection,
    ops: IndexMap<&'static str, Parameters>,
    /// By the op and the key of the config.
    shapes: IndexMap<(&'static str, String), Shape>,
    /// The position of the shape of each distinct row, if it has a kernel.
    known: HashMap<String, Option<usize>>,
    /// By their phase, and by their shape or else their cells.
    rows: IndexMap<(usize, Result<usize, String>), WorkRow>,
    phases: IndexSet<Option<String>>,
    sequence: Sequence,
}

pub(super) fn plan_workload(path: &Path, selection: &Selection) -> Result<PlannedWork> {
    let (ops, shapes, known, rows, phases, sequence) = Default::default();
    let mut reader = Reader { selection, ops, shapes, known, rows, phases, sequence };
    if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("gguf")) || Gguf::is_at(path) {
        read_model(path, selection, &mut |cells| reader.add(cells))?;
    } else {
        ensure!(
            selection.set.is_empty(),
            "--set cannot be used with --workload; put the values in its rows"
        );
        read_table(path, &mut |cells| reader.add(migrated(cells)))?;
    }
    let Reader { ops, shapes, rows, sequence, .. } = reader;
    let model =
        sequence.into_model(&Vec::from_iter(shapes.values().map(|it| it.group[0].key().group())));
    // Tags have chosen among phases, so they say nothing of the functions.
    let selection = Selection { tag: vec![], skip_tag: vec![], ..selection.clone() };
    let selected = |Shape { mut group, phases, .. }: Shape| {
        group.iter_mut().for_each(|case| case.tags = Vec::from_iter(phases.iter().copied()));
        narrowed(group, |case| selection.selects(case))
    };
    let mut groups = Vec::from_iter(shapes.into_values().filter_map(selected));
    sort_by_key(&mut groups, |group| ops.get_index_of(group[0].function.op));
    let rows = Vec::from_iter(rows.into_values());
    ensure!(!groups.is_empty(), "it yields no case: {}", why_no_case(&rows));
    let ran = unique(groups.iter().map(|group| group[0].function.op));
    let unused = ops.iter().filter(|(op, it)| !it.unused.is_empty() && ran.contains(op));
    let notes = unused.map(|(op, it)| {
        format!("{op} has no parameter for the columns {}", join(&it.unused, ", "))
    });
    Ok(PlannedWork {
        work: ModelWork { file: path.display().to_string(), notes: notes.collect(), rows },
        groups,
        model,
    })
}

fn why_no_case(rows: &[WorkRow]) -> String {
    let some = |names: Vec<&str>| join(names.iter().take(8), ", ");
    if rows.is_empty() || rows.iter().any(|row| row.params.is_some()) {
        return "the selection leaves none, or no row has any calls".to_owned();
    }
    format!(
        "no kernel takes its rows of {} at their element types and formats; the ops here are {}",
        some(unique(rows.iter().map(|row| &row.op[..]))),
        some(unique(functions().iter().map(|it| it.op)))
    )
}

/// The first recorder saw attention only with keys for every head, and did not say so.
fn migrated(mut cells: Cells) -> Cells {
    let is_early = cells.get("op") == Some("attention")
        && cells.get("_source").is_some()
        && cells.get("kv_heads").is_none()
        && has_parameter("attention", "kv_heads") == Some(true);
    if let Some(heads) = cells.get("heads").filter(|_| is_early).map(str::to_owned) {
        cells.all.push(("kv_heads".to_owned(), heads));
    }
    cells
}

fn amount(cells: &Cells, name: &str, text: Option<&str>) -> Result<Option<f64>> {
    let Some(text) = text else { return Ok(None) };
    match cells.plain_number(text).context(name)?.parse::<f64>() {
        Ok(number) if (0.0..=LARGEST_AMOUNT).contains(&number) => Ok(Some(number)),
        Ok(number) if number > 0.0 => bail!("{name}: `{text}` is more than {LARGEST_AMOUNT:e}"),
        _ => bail!("{name}: `{text}` is not a number of zero or more, such as 1200 or 0.5"),
    }
}

impl Reader<'_> {
    fn add(&mut self, cells: Cells) -> Result<()> {
        let named = match (cells.get("op"), &self.selection.op[..]) {
            (Some(op), _) => op,
            (None, [only]) => only,
            (None, _) => bail!(
                "there is no `op` among {}; add that column, or name one op with --op",
                join(cells.all.iter().map(|(title, _)| format!("`{title}`")), ", ")
            ),
        };
        let ops = || functions().iter().map(|it| it.op);
        let registered = ops()
            .find(|&it| it == named)
            .or_else(|| ops().find(|it| it.eq_ignore_ascii_case(named)));
        let op = registered.unwrap_or(named);
        let [calls, measured_ns] =
            ["calls", "measured_ns"].map(|name| amount(&cells, name, cells.get(name)));
        let (calls, phase) = (calls?.unwrap_or(1.0), cells.get("phase"));
        if calls == 0.0 || !self.selection.wants_tags(phase.as_slice()) {
            return Ok(());
        }
        let phase_at = self.phases.insert_full(phase.map(str::to_owned)).0;
        ensure!(phase_at < MOST_PHASES, "it has more than {MOST_PHASES} phases");
        // The weights of an op that is left out still pass through the caches.
        let is_wanted = self.selection.wants(op, phase.as_slice());
        let identity = identity(op, &cells);
        let shape = match (self.known.get(&identity), registered) {
            (Some(&shape), _) => shape,
            (None, Some(op)) => self
                .shape_of(op, &cells)
                .or_else(|why| if is_wanted { Err(why) } else { Ok(None) })?,
            (None, None) => None,
        };
        self.known.insert(identity.clone(), shape);
        let spare =
            |name| self.ops.get(op).map_or(cells.get(name), |it| it.spare_cell(&cells, name));
        let layers = amount(&cells, "layers", spare("layers"))?;
        let kernel = shape.map(|at| (at, &self.shapes[at].kernel));
        self.sequence.add(&cells, kernel, phase_at, calls, layers, spare("weights"))?;
        if !is_wanted {
            return Ok(());
        }
        if let Some((at, phase)) = shape.zip(phase) {
            self.shapes[at].phases.insert(interned(phase));
        }
        let new = || WorkRow {
            op: op.to_owned(),
            phase: phase.map(str::to_owned),
            params: shape.map(|at| self.shapes[at].config.to_json()),
            calls: 0.0,
            measured_ns: Some(0.0),
        };
        let row = self.rows.entry((phase_at, shape.ok_or(identity))).or_insert_with(new);
        row.calls += calls;
        let share = calls / row.calls;
        row.measured_ns =
            row.measured_ns.zip(measured_ns?).map(|(mean, ns)| mean + (ns - mean) * share);
        Ok(())
    }

    /// `None` if no kernel takes the row.
    fn shape_of(&mut self, op: &'static str, cells: &Cells) -> Result<Option<usize>> {
        let config = self.ops.entry(op).or_insert_with(|| Parameters::of(op)).config(op, cells)?;
        let of_type = Selection {
            dtype: Vec::from_iter(cells.get("dtype").map(dtype_name)),
            ..Selection::default()
        };
        let takes_the_type = |group: &Group| group.first().is_some_and(|it| of_type.selects(it));
        let key = (op, config.key(&[]));
        if let Some((at, _, known)) = self.shapes.get_full(&key) {
            return Ok(takes_the_type(&known.group).then_some(at));
        }
        let group = group_at(op, &config.to_string(), &[], &|_| false)?;
        if !takes_the_type(&group) {
            return Ok(None);
        }
        group[0].check_values()?;
        let shape = Shape { kernel: Kernel::of(&group), group, config, phases: IndexSet::new() };
        Ok(Some(self.shapes.insert_full(key, shape).0))
    }
}

/// Equal for rows that are sure to have one config.
fn identity(op: &str, cells: &Cells) -> String {
    let counts =
        ["calls", "phase", "measured_ns"].map(|name| cells.find(name, &[]).map(|(title, _)| title));
    let others = cells
        .all
        .iter()
        .filter(|(title, _)| !title.starts_with('_') && !counts.contains(&Some(title)));
    others.fold(op.to_owned(), |text, (title, cell)| text + "\0" + title + "\0" + cell)
}
