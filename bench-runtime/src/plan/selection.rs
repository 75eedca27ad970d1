use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use strsim::damerau_levenshtein;

use super::case::Case;
use super::info::CaseInfo;
use super::key::{CaseKey, GroupKey};
use crate::base::{Seed, sort_by_key, sorted};
use crate::params::Device;
use crate::registry::{Function, functions};

/// Which cases run. Each field is the flag of that name, and they intersect.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    pub filter: Vec<String>,
    pub tag: Vec<String>,
    pub skip_tag: Vec<String>,
    pub op: Vec<String>,
    pub device: Option<DeviceChoice>,
    pub dtype: Vec<String>,
    pub skip: Vec<String>,
    pub exact: Option<Vec<String>>,
    pub set: Vec<String>,
    /// Another build gets the ids instead.
    #[serde(skip)]
    pub workload: Option<PathBuf>,
    pub samples: Option<usize>,
    pub seed: u64,
    pub shard: Option<[u64; 2]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceChoice {
    Cpu,
    Cuda(usize),
}

impl Selection {
    /// Reads `tag:NAME`, and the ids that follow `--exact`.
    pub fn normalized(mut self) -> Self {
        for filter in self.filter.extract_if(.., |filter| filter.starts_with("tag:")) {
            self.tag.extend(filter["tag:".len()..].split(',').map(str::to_owned));
        }
        // In libtest, `--exact` is a switch that applies to the filters.
        if let Some(ids) = &mut self.exact {
            ids.append(&mut self.filter);
        }
        self.exact.take_if(|ids| ids.is_empty());
        self.workload.take_if(|_| self.exact.is_some());
        self
    }

    pub fn or_default_tag(mut self) -> Self {
        self.tag.extend(self.names_nothing().then(|| "short".to_owned()));
        self
    }

    pub fn names_nothing(&self) -> bool {
        self.exact.is_none()
            && self.workload.is_none()
            && [&self.filter, &self.tag, &self.op].iter().all(|it| it.is_empty())
    }

    /// Whether flags give the configs, in place of the functions' own lists.
    pub fn chooses_configs(&self) -> bool {
        self.exact.is_some()
            || self.workload.is_some()
            || self.samples.is_some()
            || !self.set.is_empty()
    }

    /// Whether a flag leaves out some of the cases that a file holds.
    pub fn narrows(&self) -> bool {
        !self.names_nothing()
            || self.device.is_some()
            || self.shard.is_some()
            || [&self.skip, &self.skip_tag, &self.dtype].iter().any(|it| !it.is_empty())
    }

    /// Whether any case of this attribute could be selected.
    pub(crate) fn may_select(&self, function: &Function) -> bool {
        self.wants(function.op, function.tags)
    }

    pub fn wants(&self, op: &str, tags: &[&str]) -> bool {
        (self.op.is_empty() || self.op.iter().any(|asked| asked == op)) && self.wants_tags(tags)
    }

    pub(super) fn wants_tags(&self, tags: &[&str]) -> bool {
        let has_any =
            |asked: &[String]| asked.iter().any(|it| it == "all" || tags.contains(&&it[..]));
        (self.tag.is_empty() || has_any(&self.tag)) && !has_any(&self.skip_tag)
    }

    pub fn wants_id(&self, id: &str) -> bool {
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
        let mut tensors = args.filter(|(arg, _)| arg.role.is_input() || arg.role.is_out());
        let dtype = case.function.dtype.or_else(|| tensors.find_map(|(_, form)| form.dtype));
        let is_its_type = |name: &String| dtype.is_some_and(|dtype| name == dtype.name());
        self.wants(case.function.op, &case.tags)
            && self.wants_id(&case.id)
            && self.wants_device(case.device == Device::Cpu)
            && (self.dtype.is_empty() || self.dtype.iter().any(is_its_type))
    }

    /// Whether a case of an earlier run would be selected, as far as its description tells. `--set`,
    /// `--samples` and `--workload` choose configs, and are not looked at.
    pub fn selects_stored(&self, case: &CaseInfo) -> bool {
        let id = &case.id;
        if let Some(ids) = &self.exact {
            return ids
                .iter()
                .map(|it| CaseKey::parse(it))
                .any(|it| it == *id || it == id.of_function());
        }
        let first_tensor = case.inputs.values().chain(case.outputs.values()).next();
        let dtype = id.param("dtype").or(first_tensor.map(|it| &it.dtype[..]));
        self.wants(&id.op, &Vec::from_iter(case.tags.iter().map(String::as_str)))
            && self.wants_key(id)
            && self.wants_device(!case.is_on_gpu())
            && (self.dtype.is_empty() || self.dtype.iter().any(|it| Some(&it[..]) == dtype))
    }

    /// Applies the flags that look at nothing but the id.
    pub fn wants_key(&self, key: &CaseKey) -> bool {
        (self.op.is_empty() || self.op.contains(&key.op))
            && self.wants_id(&key.to_string())
            && self.has_shard_of(&|| key.group())
    }

    /// A group's shard depends on its op and config alone, so adding cases moves no others.
    pub fn has_shard_of(&self, group: &dyn Fn() -> GroupKey) -> bool {
        self.shard.is_none_or(|[part, count]| {
            let GroupKey { op, config } = group();
            Seed(0).with_text(&op).with_text(&config).0 % count + 1 == part
        })
    }

    /// Says that nothing matched, and names the tags and ops that come nearest.
    pub fn no_match_message(&self) -> String {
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
