use std::path::PathBuf;

use opbench_kernels::DType;
use serde::{Deserialize, Serialize};

use super::choices::list_what_is_named;
use super::dtypes::group_dtype;
use super::info::CaseInfo;
use super::key::CaseKey;
use super::variants::{self, contender_name, variants_at};
use crate::base::{Context, Result, gpu, interned, invalid, skip};
use crate::input::{Conversion, Description, Form};
use crate::params::{Config, Device, KnownInput, Override, Scope, Value};
use crate::registry::{Argument, Function, Role, Variant, functions};
use crate::tensor::MemberPath;

/// One contender at one config.
#[derive(Clone)]
pub struct Case {
    pub id: String,
    pub function: &'static Function,
    /// The function's name, with the values of any tuned axes.
    pub(crate) contender: &'static str,
    /// The function's position in the registry.
    pub(super) index: usize,
    pub(crate) variant: &'static Variant,
    pub config: Config,
    /// The values of the function's own axes.
    pub(crate) tuned: Config,
    /// The tensors that it takes in another float type than its group has, or packed.
    pub(crate) conversions: Vec<Conversion>,
    pub device: Device,
    pub(crate) tags: Vec<&'static str>,
    pub(crate) is_baseline: bool,
    pub part: Involvement,
    /// Set for a variant that has won an earlier race at this config.
    pub(crate) has_won: bool,
}

/// What a case does when its group runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Involvement {
    Selected,
    /// A baseline that is there only to check the others against.
    Oracle,
    /// A baseline that has failed, or runs apart. It is not called, and still lends its reference.
    Lender,
    /// It only keeps its position in the group.
    Absent,
}

/// A case as it travels to a worker that is built from the same source.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub info: CaseInfo,
    pub part: Involvement,
    pub has_won: bool,
    pub has_reference: bool,
    pub takes_blocks: bool,
    /// The function's position in the registry.
    pub function: usize,
    /// The name of each input that is converted, and of the type in which it is drawn.
    pub drawn_as: Vec<(String, String)>,
}

impl Case {
    /// `None` if the function is not compiled for this config.
    pub(super) fn new(index: usize, config: Config, tuned: Config) -> Option<Self> {
        let function = functions()[index];
        if group_dtype(index)
            .is_some_and(|dtype| config.find("dtype") != Some(&dtype.name().into()))
        {
            return None;
        }
        let params = config.with(&tuned);
        let mut suiting = function.variants().filter(|variant| variant.suits(&params));
        let first = suiting.clone().next()?;
        let contender = contender_name(function, &tuned);
        let device = config.device().unwrap_or(first.device());
        let variant = suiting.find(|it| it.device() == device).unwrap_or(first);
        // A module lists the devices of all its rivals, and each takes those that it can run on.
        if function.inherits_configs && function.takes_tensors() && variant.device() != device {
            return None;
        }
        Some(Self {
            id: format!("{}/{}/{config}", function.op, contender),
            function,
            contender,
            tuned,
            index,
            variant,
            config,
            device,
            tags: function.tags.to_vec(),
            is_baseline: function.baseline,
            part: Involvement::Selected,
            has_won: false,
            conversions: Vec::new(),
        })
    }

    /// The cases of the function at this position: one, or one for each variant.
    pub(super) fn all_at(index: usize, config: &Config, set: &[Override]) -> Result<Vec<Self>> {
        let variants = variants_at(functions()[index], config, set)?.into_iter();
        Ok(variants.filter_map(|tuned| Self::new(index, config.clone(), tuned)).collect())
    }

    /// The case of the function at this position that has this contender's name.
    pub(super) fn named(index: usize, contender: &str, config: Config) -> Result<Option<Self>> {
        let function = functions()[index];
        let tuned = variants::bracketed(function, contender)
            .map(|values| variants::spelled(function, values, &config));
        Ok(Self::new(index, config, tuned.transpose()?.unwrap_or_default()))
    }

    pub fn key(&self) -> CaseKey {
        CaseKey::new(self.function.op, self.contender, &self.config)
    }

    pub fn is_selected(&self) -> bool {
        self.part == Involvement::Selected
    }

    pub(crate) fn is_tuned(&self) -> bool {
        !self.function.tuning.is_empty()
    }

    pub(crate) fn takes_blocks(&self) -> bool {
        self.variant.forms.iter().any(|form| form.holds_blocks)
    }

    /// The config, and the values of the function's own axes.
    pub(crate) fn params(&self) -> Config {
        self.config.with(&self.tuned)
    }

    /// Tensors depend on the config alone, so that all variants get the same.
    pub(crate) fn describe(&self, arg: &Argument, inputs: &[KnownInput]) -> Result<Description> {
        let is_its_own = matches!(arg.role, Role::Param | Role::Scratch(_)) && self.is_tuned();
        let config = if is_its_own { &self.params() } else { &self.config };
        arg.describe(&Scope { config, inputs })
    }

    /// The paths that it may read: those of its `#[file]` inputs, and any that a parameter spells.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let of_attributes =
            self.function.args.iter().filter(|arg| arg.role.is_file()).filter_map(|arg| {
                let Ok(Description::File(path)) = self.describe(arg, &[]) else { return None };
                Some(path.to_string_lossy().into_owned())
            });
        let of_params = self.config.iter().filter_map(|(_, value)| {
            let Value::Str(text) = value else { return None };
            Some(text.to_string())
        });
        of_attributes
            .chain(of_params)
            .map(|path| MemberPath::parse(&path).map_or(&path[..], |it| it.file).into())
    }

    /// Skips the case if the function's arguments do not live where the config says, or the card is missing.
    pub(crate) fn check_device(&self) -> Result<()> {
        let place = match (self.device, self.variant.device()) {
            // A missing card is the more useful reason, so it comes first.
            (Device::Cuda, Device::Cpu) if self.function.takes_tensors() => {
                gpu::get().map(|_| "host")?
            }
            (Device::Cpu, Device::Cuda) => "GPU",
            (Device::Cuda, _) => return gpu::get().map(drop),
            _ => return Ok(()),
        };
        Err(skip(format!("`{}` takes its arguments on the {place}", self.function.name)))
    }

    /// Whether the case needs a card that is missing. libtest calls such a test ignored.
    pub fn is_unavailable(&self) -> bool {
        self.device == Device::Cuda && gpu::card().is_err()
    }

    /// Fails if a parameter's value does not suit an argument's type or attribute.
    pub(super) fn check_values(&self) -> Result<()> {
        let mut known = Vec::new();
        for (arg, at) in self.function.in_described_order() {
            let Some(form) = at.map(|at| &self.variant.forms[at]) else {
                known.extend(self.describe(arg, &known).ok().and_then(|it| it.known_as(arg.name)));
                continue;
            };
            let description = self.describe(arg, &known).context(&self.id)?;
            if let Role::Param = arg.role {
                form.build_param(arg.name, &self.params())
                    .context(format_args!("{}: `{}`", self.id, arg.name))?;
            } else if arg.role.is_tensor() {
                // What follows a file may depend on its contents.
                let Some(input) = description.known_as(arg.name) else { break };
                known.push(input);
            }
        }
        Ok(())
    }

    /// What is known of it before its arguments are built.
    pub fn info(&self) -> CaseInfo {
        CaseInfo {
            id: self.key(),
            tags: self.tags.iter().map(|&tag| tag.to_owned()).collect(),
            contender: self.contender.to_owned(),
            params: self.config.to_json(),
            axes: self.is_tuned().then(|| self.tuned.to_json()),
            device: self.device.to_string(),
            baseline: self.is_baseline,
            ..info_of(self.function)
        }
    }

    pub fn entry(&self) -> Entry {
        Entry {
            info: self.info(),
            part: self.part,
            has_won: self.has_won,
            has_reference: !self.function.references.is_empty(),
            takes_blocks: self.takes_blocks(),
            function: self.index,
            drawn_as: self
                .conversions
                .iter()
                .map(|it| (it.input.into(), it.from.to_string()))
                .collect(),
        }
    }

    pub(crate) fn from_entry(sent: &Entry) -> Result<Self> {
        let CaseInfo { id, contender, tags, baseline, .. } = &sent.info;
        let is_namesake = |&at: &usize| {
            functions().get(at).is_some_and(|it| it.op == id.op && it.name == id.function())
        };
        // A build with other features may have its functions at other positions.
        let mut positions =
            [sent.function].into_iter().chain(0..functions().len()).filter(is_namesake).peekable();
        positions.peek().ok_or_else(|| skip("this build lacks the function"))?;
        let mut cases = positions
            .filter_map(|at| Self::named(at, contender, config_for(at, &id.config())?).transpose());
        let case = cases.next().ok_or_else(|| invalid!("this build has no case {id}"))??;
        let tags = tags.iter().map(|tag| interned(tag)).collect();
        let conversion = |(input, from): &(String, String)| {
            let at = case.function.args.iter().position(|arg| arg.name == input)?;
            let from = *DType::ALL.iter().find(|dtype| dtype.name() == from)?;
            let Form { dtype, packing, .. } = case.variant.forms[at];
            Some(Conversion { input: case.function.args[at].name, from, to: dtype?, packing })
        };
        Ok(Self {
            tags,
            is_baseline: *baseline,
            part: sent.part,
            has_won: sent.has_won,
            conversions: sent.drawn_as.iter().filter_map(conversion).collect(),
            ..case
        })
    }
}

/// For a function that has no config.
pub(super) fn info_of(function: &Function) -> CaseInfo {
    CaseInfo {
        id: CaseKey::new(function.op, function.name, &Config::default()),
        op: function.op.into(),
        contender: function.name.into(),
        tags: function.tags.iter().map(|&tag| tag.to_owned()).collect(),
        device: "cpu".into(),
        ..CaseInfo::default()
    }
}

/// The config that `text` spells, if it names exactly the parameters that the function's configs have.
pub(super) fn config_for(index: usize, text: &str) -> Option<Config> {
    Config::parse(text, name_lists(index))
        .inspect(|it| list_what_is_named(functions()[index].op, it))
}

/// The parameters of each list of configs that the function joins.
pub(super) fn name_lists(index: usize) -> Vec<Vec<&'static str>> {
    let dtype = group_dtype(index).map(|_| "dtype");
    let terms = functions()[index].configs.terms().into_iter();
    terms.map(|term| term.names.into_iter().chain(dtype).collect()).collect()
}
