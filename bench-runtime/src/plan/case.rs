use serde::{Deserialize, Serialize};

use super::dtypes::group_dtype;
use crate::base::{Context, Result, gpu, invalid, skip, sort_by_key};
use crate::params::{Config, Device, Scope, Value, split_list};
use crate::registry::{Function, Role, Variant, functions};
use crate::results::Record;

/// One contender at one config.
#[derive(Clone)]
pub(crate) struct Case {
    pub(crate) id: String,
    pub(crate) function: &'static Function,
    /// The function's position in the registry.
    pub(super) index: usize,
    pub(crate) variant: &'static Variant,
    pub(crate) config: Config,
    pub(crate) device: Device,
    pub(crate) tags: Vec<&'static str>,
    pub(crate) is_baseline: bool,
    /// False for a baseline that is there only to check the others against.
    pub(crate) is_selected: bool,
    /// Set for a baseline that has crashed, or runs apart. It is not called again, and still lends its reference.
    pub(crate) only_lends: bool,
}

/// A case as it travels to a worker of the same build.
#[derive(Serialize, Deserialize)]
pub(crate) struct CaseRef {
    id: String,
    function: usize,
    tags: Vec<String>,
    baseline: bool,
    selected: bool,
    crashed: bool,
}

impl Case {
    /// `None` if the function is not instantiated for the config's `dtype`.
    pub(super) fn new(index: usize, config: Config) -> Option<Self> {
        let function = functions()[index];
        if group_dtype(index)
            .is_some_and(|dtype| config.find("dtype") != Some(&dtype.name().into()))
        {
            return None;
        }
        let first = &function.variants[0];
        let device = config.device().unwrap_or(first.device());
        let variant = function.variants.iter().find(|it| it.device() == device).unwrap_or(first);
        Some(Self {
            id: format!("{}/{}/{config}", function.op, function.name),
            function,
            index,
            variant,
            config,
            device,
            tags: function.tags.to_vec(),
            is_baseline: function.baseline,
            is_selected: true,
            only_lends: false,
        })
    }

    /// The case of the function at this position, if `config` spells values for all its parameters.
    pub(super) fn spelled(index: usize, config: &str) -> Option<Self> {
        functions().get(index)?;
        Self::new(index, config_for(index, config)?)
    }

    /// The id that the case has when it is taken for a function of no particular type.
    pub(crate) fn id_without_dtype(&self) -> Option<&str> {
        let dtype = group_dtype(self.index).filter(|_| self.function.dtype.is_none())?;
        Some(self.id.strip_suffix(&format!("dtype={dtype}"))?.trim_end_matches(','))
    }

    /// Skips the case if the function's arguments do not live where the config says, or the card is missing.
    pub(crate) fn check_device(&self) -> Result<()> {
        let takes_tensors = self.function.args.iter().any(|arg| !matches!(arg.role, Role::Param));
        let place = match (self.device, self.variant.device()) {
            // A missing card is the more useful reason, so it comes first.
            (Device::Cuda, Device::Cpu) if takes_tensors => gpu::get().map(|_| "host")?,
            (Device::Cpu, Device::Cuda) => "GPU",
            (Device::Cuda, _) => return gpu::get().map(drop),
            _ => return Ok(()),
        };
        Err(skip(format!("`{}` takes its arguments on the {place}", self.function.name)))
    }

    /// Whether the case needs a card that is missing. libtest calls such a test ignored.
    pub(crate) fn is_unavailable(&self) -> bool {
        self.device == Device::Cuda && gpu::get().is_err()
    }

    /// Fails if a parameter's value does not suit an argument's type or attribute.
    pub(super) fn check_values(&self) -> Result<()> {
        let mut known = Vec::new();
        for (arg, form) in self.function.args.iter().zip(self.variant.forms) {
            let scope = Scope { config: &self.config, inputs: &known };
            let description = arg.describe(&scope).context(&self.id)?;
            if let Role::Param = arg.role {
                form.build_param(arg.name, &self.config)
                    .context(format_args!("{}: `{}`", self.id, arg.name))?;
            } else if let Role::Input(_) | Role::Out(_) = arg.role {
                // What follows a file may depend on its contents.
                let Some(input) = description.known_as(arg.name) else { break };
                known.push(input);
            }
        }
        Ok(())
    }

    /// The record of the case before it has run.
    pub(crate) fn record(&self) -> Record {
        Record {
            id: self.id.clone(),
            tags: self.tags.iter().map(|&tag| tag.to_owned()).collect(),
            params: self.config.iter().map(|(name, it)| (name.to_owned(), it.to_json())).collect(),
            device: self.device.to_string(),
            baseline: self.is_baseline,
            ..record_of(self.function)
        }
    }

    pub(crate) fn to_ref(&self) -> CaseRef {
        let Record { id, tags, baseline, .. } = self.record();
        CaseRef {
            id,
            function: self.index,
            tags,
            baseline,
            selected: self.is_selected,
            crashed: self.only_lends,
        }
    }

    pub(crate) fn from_ref(sent: &CaseRef) -> Result<Self> {
        let case = Self::spelled(sent.function, sent.id.splitn(3, '/').nth(2).unwrap_or_default())
            .ok_or_else(|| invalid!("this build has no case {}", sent.id))?;
        let known = || functions().iter().flat_map(|function| function.tags).copied();
        let tags = sent.tags.iter().filter_map(|tag| known().find(|known| known == tag)).collect();
        Ok(Self {
            tags,
            is_baseline: sent.baseline,
            is_selected: sent.selected,
            only_lends: sent.crashed,
            ..case
        })
    }
}

/// The record of a function that has no config.
pub(super) fn record_of(function: &Function) -> Record {
    Record {
        id: format!("{}/{}/", function.op, function.name),
        op: function.op.into(),
        contender: function.name.into(),
        tags: function.tags.iter().map(|&tag| tag.to_owned()).collect(),
        device: "cpu".into(),
        ..Record::default()
    }
}

/// The config that `text` spells, if it names exactly the parameters that the function's configs have.
pub(super) fn config_for(index: usize, text: &str) -> Option<Config> {
    let items = split_list(text).into_iter().filter(|item| !item.is_empty());
    let given: Vec<(&str, &str)> = items.map(|item| item.split_once('=')).collect::<Option<_>>()?;
    let mut lists = name_lists(index);
    // Joined lists may declare the same names in different orders, and each spells its own ids.
    sort_by_key(&mut lists, |names| !names.iter().eq(given.iter().map(|(name, _)| name)));
    let value = |name| Some((name, Value::parse(given.iter().find(|(it, _)| *it == name)?.1)));
    lists.retain(|names| names.len() == given.len());
    lists.into_iter().find_map(|names| names.into_iter().map(value).collect()).map(Config)
}

/// The parameters of each list of configs that the function joins.
pub(super) fn name_lists(index: usize) -> Vec<Vec<&'static str>> {
    let dtype = group_dtype(index).map(|_| "dtype");
    let terms = functions()[index].configs.terms().into_iter();
    terms.map(|term| term.names.into_iter().chain(dtype).collect()).collect()
}
