//! From a selection to the groups that run.

use indexmap::IndexMap;
use opbench_kernels::DType;

use super::case::Case;
use super::group::{Group, narrowed};
use super::info::CaseInfo;
use super::listing::Listing;
use super::model::Model;
use super::selection::Selection;
use super::workload::{ModelWork, PlannedWork, plan_workload};
use super::{exact, overrides};
use crate::base::{Context, Failure, Result, bail, ensure, unique};
use crate::params::{Override, Rejections};
use crate::registry::functions;

#[derive(Default)]
pub struct Plan {
    /// Those of one op are together.
    pub groups: Vec<Group>,
    /// Each function whose configs could not be listed.
    pub failures: Vec<(CaseInfo, Failure)>,
    /// What `--set` means for each op.
    pub(crate) overrides: IndexMap<&'static str, Vec<Override>>,
    /// A line for each op whose fuzzer had to draw again.
    pub notes: String,
    pub workload: Option<ModelWork>,
    pub model: Option<Model>,
    /// Cases were selected, and all belong to other shards.
    pub is_empty_shard: bool,
}

impl Plan {
    /// Fails on what must be refused before anything is measured.
    pub fn new(selection: &Selection) -> Result<Self> {
        let dtypes = Vec::from_iter(DType::ALL.iter().map(|dtype| dtype.name()));
        if let Some(name) = selection.dtype.iter().find(|name| !dtypes.contains(&&name[..])) {
            bail!("--dtype {name}: the element types are {}", dtypes.join(", "));
        }
        if let Some(ids) = &selection.exact {
            ensure!(
                selection.set.is_empty(),
                "--set has no effect on --exact; put the value in the id"
            );
            return Ok(Self { groups: exact::groups(ids, selection)?, ..Self::default() });
        }
        let mut plan = Self::default();
        if let Some(path) = &selection.workload {
            let PlannedWork { groups, work, model } =
                plan_workload(path, selection).context(path.display())?;
            (plan.groups, plan.workload, plan.model) = (groups, Some(work), Some(model));
        } else {
            let wanted = functions().iter().filter(|function| selection.may_select(function));
            for op in unique(wanted.map(|function| function.op)) {
                plan.add_op(op, selection)?;
            }
            overrides::check(&selection.set, &Vec::from_iter(plan.cases()))?;
        }
        let has_cases = !plan.groups.is_empty();
        plan.groups.retain(|group| selection.has_shard_of(&|| group[0].key().group()));
        plan.is_empty_shard = has_cases && plan.groups.is_empty();
        Ok(plan)
    }

    fn add_op(&mut self, op: &'static str, selection: &Selection) -> Result<()> {
        let parsed = overrides::parse(selection, op);
        let listing = Listing::new(op, selection, parsed.as_deref().unwrap_or_default())?;
        self.failures.extend(listing.failures);
        let earlier = self.groups.len();
        let selected = |group| narrowed(group, |case| selection.selects(case));
        self.groups.extend(listing.groups.into_values().filter_map(selected));
        // A value that does not suit an op is an error only if one of the op's cases is selected.
        let is_selected = self.groups.len() > earlier;
        self.overrides.insert(op, if is_selected { parsed? } else { parsed.unwrap_or_default() });
        if is_selected && let Some(Rejections { accepted, rejected }) = listing.rejections {
            let percent = 100.0 * rejected as f64 / (accepted + rejected) as f64;
            self.notes +=
                &format!("{op}: the constraints rejected {percent:.1}% of the fuzzer's draws\n");
        }
        Ok(())
    }

    /// The selected cases.
    pub fn cases(&self) -> impl Iterator<Item = &Case> {
        self.groups.iter().flatten().filter(|case| case.is_selected())
    }
}
