use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use strsim::damerau_levenshtein;

use super::case::Case;
use crate::base::{Seed, sort_by_key, sorted};
use crate::params::Device;
use crate::registry::{Function, Role, functions};
use crate::results::Record;

/// Which cases run. Each field is the flag of that name, and they intersect.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Selection {
    pub(crate) filter: Vec<String>,
    pub(crate) tag: Vec<String>,
    pub(crate) skip_tag: Vec<String>,
    pub(crate) op: Vec<String>,
    pub(crate) device: Option<DeviceChoice>,
    pub(crate) dtype: Vec<String>,
    pub(crate) skip: Vec<String>,
    pub(crate) exact: Option<Vec<String>>,
    pub(crate) set: Vec<String>,
    /// Another build gets the ids instead.
    #[serde(skip)]
    pub(crate) workload: Option<PathBuf>,
    pub(crate) samples: Option<usize>,
    pub(crate) seed: u64,
    pub(crate) shard: Option<[u64; 2]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DeviceChoice {
    Cpu,
    Cuda(usize),
}

impl Selection {
    /// Reads `tag:NAME`, and applies the default tag.
    pub(crate) fn normalized(mut self) -> Self {
        for filter in self.filter.extract_if(.., |filter| filter.starts_with("tag:")) {
            self.tag.extend(filter["tag:".len()..].split(',').map(str::to_owned));
        }
        // In libtest, `--exact` is a switch that applies to the filters.
        if let Some(ids) = &mut self.exact {
            ids.append(&mut self.filter);
        }
        self.exact.take_if(|ids| ids.is_empty());
        self.workload.take_if(|_| self.exact.is_some());
        if (self.exact.is_none() && self.workload.is_none())
            && [&self.filter, &self.tag, &self.op].iter().all(|it| it.is_empty())
        {
            self.tag.push("short".to_owned());
        }
        self
    }

    /// Whether any case of this attribute could be selected.
    pub(crate) fn may_select(&self, function: &Function) -> bool {
        self.wants(function.op, function.tags)
    }

    pub(super) fn wants(&self, op: &str, tags: &[&str]) -> bool {
        let has_any =
            |asked: &[String]| asked.iter().any(|it| it == "all" || tags.contains(&&it[..]));
        (self.op.is_empty() || self.op.iter().any(|asked| asked == op))
            && (self.tag.is_empty() || has_any(&self.tag))
            && !has_any(&self.skip_tag)
    }

    pub(crate) fn wants_id(&self, id: &str) -> bool {
        let is_skipped =
            |it: &String| if self.exact.is_some() { id == it } else { id.contains(it) };
        (self.filter.is_empty() || self.filter.iter().any(|filter| id.contains(filter)))
            && !self.skip.iter().any(is_skipped)
    }

    fn wants_device(&self, is_cpu: bool) -> bool {
        self.device.is_none_or(|choice| (choice == DeviceChoice::Cpu) == is_cpu)
    }

    pub(crate) fn selects(&self, case: &Case) -> bool {
        // A function without `types` has the element type of its first tensor.
        let args = case.function.args.iter().zip(case.variant.forms);
        let mut tensors = args.filter(|(arg, _)| !matches!(arg.role, Role::Param));
        let dtype = case.function.dtype.or_else(|| tensors.find_map(|(_, form)| form.dtype));
        let is_its_type = |name: &String| dtype.is_some_and(|dtype| name == dtype.name());
        self.wants(case.function.op, &case.tags)
            && self.wants_id(&case.id)
            && self.wants_device(case.device == Device::Cpu)
            && (self.dtype.is_empty() || self.dtype.iter().any(is_its_type))
    }

    /// Whether a case of an earlier run would be in this one, as far as its record tells.
    pub(crate) fn selects_record(&self, record: &Record) -> bool {
        // With any of these flags, a record does not tell whether its case would be selected.
        let is_plain = self.exact.is_none() && self.samples.is_none() && self.shard.is_none();
        (is_plain && self.workload.is_none() && self.set.is_empty() && self.dtype.is_empty())
            && self.wants(&record.op, &Vec::from_iter(record.tags.iter().map(String::as_str)))
            && self.wants_id(&record.id)
            && self.wants_device(record.device == "cpu")
    }

    /// A group's shard depends on its op and config alone, so adding cases moves no others.
    pub(super) fn has_shard_of(&self, case: &Case) -> bool {
        let hash = || Seed(0).with_text(case.function.op).with_text(&case.config.key(&[])).0;
        self.shard.is_none_or(|[part, count]| hash() % count + 1 == part)
    }

    /// Says that nothing matched, and names the tags and ops that come nearest.
    pub(crate) fn no_match_message(&self) -> String {
        if functions().is_empty() {
            return "no case is registered; a crate that only registers cases must be named, as in `use my_benches as _;`\n".into();
        }
        let nearest = |mut known: Vec<&str>, asked: &[&[String]]| {
            let asked = || asked.iter().copied().flatten().filter_map(|it| it.split('/').next());
            sort_by_key(&mut known, |name| asked().map(|it| damerau_levenshtein(it, name)).min());
            known[..known.len().min(8)].join(", ")
        };
        let tags = sorted(functions().iter().flat_map(|function| function.tags).copied());
        let ops = sorted(functions().iter().map(|function| function.op));
        let tags = nearest(tags, &[&self.tag, &self.filter]);
        let ops = nearest(ops, &[&self.op, &self.filter, self.exact.as_deref().unwrap_or(&[])]);
        format!("no case matches the selection\n  nearest tags: {tags}\n  nearest ops: {ops}\n")
    }
}
