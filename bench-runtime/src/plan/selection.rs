use std::str::FromStr;

use clap::builder::RangedU64ValueParser;
use serde::{Deserialize, Serialize};

use super::case::Case;
use crate::base::{Seed, sort_by, sort_by_key};
use crate::params::Device;
use crate::registry::{Function, Role, functions};
use crate::results::Record;

/// Which cases run. Different kinds of selection intersect.
#[derive(Debug, Clone, Default, clap::Args, Serialize, Deserialize)]
#[serde(default)]
#[command(next_help_heading = "Selection")]
pub(crate) struct Selection {
    /// Run the cases whose id contains any of these; `tag:NAME` means `--tag NAME`
    #[arg(value_name = "FILTER")]
    pub(crate) filter: Vec<String>,
    /// Any of these tags; `all` is every tag [default: `short`, if there is no tag, op or filter]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(crate) tag: Vec<String>,
    /// None of these tags
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(crate) skip_tag: Vec<String>,
    /// Any of these ops
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(crate) op: Vec<String>,
    /// Only the cases on this device; `cuda:N` picks a card
    #[arg(long, value_name = "cpu|cuda[:N]")]
    pub(crate) device: Option<DeviceChoice>,
    /// Any of these element types
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(crate) dtype: Vec<String>,
    /// Leave out the cases whose id contains this
    #[arg(long, value_name = "TEXT")]
    pub(crate) skip: Vec<String>,
    /// Run the case with this id, even if no list holds its config
    #[arg(long, value_name = "ID", num_args = 0..=1)]
    pub(crate) exact: Option<Vec<String>>,
    /// Replace a parameter's values; a path may be a glob
    #[arg(long, value_name = "NAME=V1,V2")]
    pub(crate) set: Vec<String>,
    /// The number of configs drawn from each fuzzed space
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    pub(crate) samples: Option<usize>,
    /// The seed of all inputs and fuzzed configs
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(crate) seed: u64,
    /// Run part K of N, counted from 1; a group stays together
    #[arg(long, value_name = "K/N", value_parser = parse_shard)]
    pub(crate) shard: Option<[u64; 2]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DeviceChoice {
    Cpu,
    Cuda(usize),
}

impl FromStr for DeviceChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            other => other
                .strip_prefix("cuda:")
                .and_then(|card| card.parse().ok())
                .map(Self::Cuda)
                .ok_or("expected cpu, cuda or cuda:N"),
        }
    }
}

fn parse_shard(text: &str) -> Result<[u64; 2], &'static str> {
    let shard = text
        .split_once('/')
        .and_then(|(part, count)| Some([part.parse().ok()?, count.parse().ok()?]));
    shard
        .filter(|[part, count]| (1..=*count).contains(part))
        .ok_or("expected K/N, with K from 1 to N")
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
        if self.filter.is_empty()
            && self.tag.is_empty()
            && self.op.is_empty()
            && self.exact.is_none()
        {
            self.tag.push("short".to_owned());
        }
        self
    }

    /// Whether any case of this attribute could be selected.
    pub(crate) fn may_select(&self, function: &Function) -> bool {
        (self.op.is_empty() || self.op.iter().any(|op| op == function.op))
            && self.wants_tags(function.tags)
    }

    fn wants_tags(&self, tags: &[&str]) -> bool {
        let has_any = |wanted: &[String]| {
            wanted.iter().any(|tag| tag == "all" || tags.contains(&tag.as_str()))
        };
        (self.tag.is_empty() || has_any(&self.tag)) && !has_any(&self.skip_tag)
    }

    pub(crate) fn wants_id(&self, id: &str) -> bool {
        let is_skipped =
            |skip: &String| if self.exact.is_some() { id == skip } else { id.contains(skip) };
        (self.filter.is_empty() || self.filter.iter().any(|filter| id.contains(filter)))
            && !self.skip.iter().any(is_skipped)
    }

    pub(crate) fn selects(&self, case: &Case) -> bool {
        let on_device = |choice| (choice == DeviceChoice::Cpu) == (case.device == Device::Cpu);
        // A function without `types` has the element type of its first tensor.
        let dtype = || {
            let mut args = case.function.args.iter().zip(case.variant.forms);
            case.function.dtype.or_else(|| {
                args.find_map(|(arg, form)| form.dtype.filter(|_| !matches!(arg.role, Role::Param)))
            })
        };
        (self.op.is_empty() || self.op.iter().any(|op| op == case.function.op))
            && self.wants_tags(&case.tags)
            && self.wants_id(&case.id)
            && self.device.is_none_or(on_device)
            && (self.dtype.is_empty()
                || dtype().is_some_and(|dtype| self.dtype.iter().any(|name| name == dtype.name())))
    }

    /// Whether a case of an earlier run would be in this one, as far as its record tells.
    pub(crate) fn selects_record(&self, record: &Record) -> bool {
        // With any of these flags, a record does not tell whether its case would be selected.
        let is_plain = self.exact.is_none()
            && self.set.is_empty()
            && self.samples.is_none()
            && self.shard.is_none()
            && self.dtype.is_empty();
        is_plain
            && (self.op.is_empty() || self.op.contains(&record.op))
            && self.wants_tags(&Vec::from_iter(record.tags.iter().map(String::as_str)))
            && self.wants_id(&record.id)
            && self
                .device
                .is_none_or(|choice| (choice == DeviceChoice::Cpu) == (record.device == "cpu"))
    }

    /// A group's shard depends on its op and config alone, so adding cases moves no others.
    pub(super) fn has_shard_of(&self, case: &Case) -> bool {
        self.shard.is_none_or(|[part, count]| {
            Seed(0).with_text(case.function.op).with_text(&case.config.key(&[])).0 % count + 1
                == part
        })
    }

    /// Says that nothing matched, and names the tags and ops that come nearest.
    pub(crate) fn no_match_message(&self) -> String {
        if functions().is_empty() {
            return "no case is registered; a crate that only registers cases must be named, as in `use my_benches as _;`\n".into();
        }
        let nearest = |mut known: Vec<&str>, asked: Vec<&String>| {
            sort_by(&mut known, Ord::cmp);
            known.dedup();
            let distance = |name: &&str| {
                asked
                    .iter()
                    .map(|asked| {
                        strsim::damerau_levenshtein(asked.split('/').next().unwrap_or(asked), name)
                    })
                    .min()
            };
            sort_by_key(&mut known, distance);
            known[..known.len().min(8)].join(", ")
        };
        let tags = functions().iter().flat_map(|function| function.tags).copied().collect();
        let asked_ops =
            self.op.iter().chain(&self.filter).chain(self.exact.iter().flatten()).collect();
        format!(
            "no case matches the selection\n  nearest tags: {}\n  nearest ops: {}\n",
            nearest(tags, self.tag.iter().chain(&self.filter).collect()),
            nearest(functions().iter().map(|function| function.op).collect(), asked_ops)
        )
    }
}
