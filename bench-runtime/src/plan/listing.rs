//! Expanding the configs of one op's functions into groups.

use indexmap::IndexMap;
use opbench_kernels::DType;

use super::case::{Case, info_of};
use super::dtypes::group_dtype;
use super::group::{Group, add_case, put_baseline_first};
use super::info::CaseInfo;
use super::selection::Selection;
use super::variants::variants_at;
use crate::base::{Failure, Result, Seed, ensure, guarded};
use crate::params::{Config, Expansion, Override, Rejections, Scope};
use crate::registry::{Function, Role, functions};

const DEFAULT_SAMPLES: usize = 16;

/// Every group of an op, selected or not: tags and baselines come from all its functions.
#[derive(Default)]
pub(super) struct Listing {
    /// By the key of their config.
    pub(super) groups: IndexMap<String, Group>,
    /// Each selected function whose configs could not be listed.
    pub(super) failures: Vec<(CaseInfo, Failure)>,
    /// Of the first selected function whose fuzzer had to draw again.
    pub(super) rejections: Option<Rejections>,
}

impl Listing {
    pub(super) fn new(op: &str, selection: &Selection, overrides: &[Override]) -> Result<Self> {
        let mut listing = Self::default();
        let mut clashes = Vec::new();
        for index in (0..functions().len()).filter(|&index| functions()[index].op == op) {
            for case in listing.cases_of(index, selection, overrides) {
                let entry = listing.groups.entry(case.config.key(&[]));
                let at = entry.index();
                clashes.extend(add_case(entry.or_default(), case).err().map(|error| (at, error)));
            }
        }
        for (at, group) in listing.groups.values_mut().enumerate() {
            clashes.extend(put_baseline_first(group).err().map(|error| (at, error)));
        }
        // `--set` can make a clash in an op that the filters leave out.
        let is_wanted = |at: usize| listing.groups[at].iter().any(|it| selection.wants_id(&it.id));
        match clashes.into_iter().find(|(at, _)| is_wanted(*at)) {
            Some((_, clash)) => Err(clash),
            None => Ok(listing),
        }
    }

    fn cases_of(
        &mut self,
        index: usize,
        selection: &Selection,
        overrides: &[Override],
    ) -> Vec<Case> {
        let function = functions()[index];
        let expansion = Expansion {
            seed: Seed(selection.seed).with_text(function.op),
            samples: selection.samples.or(function.samples).unwrap_or(DEFAULT_SAMPLES),
            overrides,
            accept: &|config| broken_limit(function, config),
        };
        let mut tally = Rejections::default();
        let dtype = group_dtype(index).map(DType::name);
        let cases = guarded(|| -> Result<_> {
            let configs = function.configs.expand(&expansion, dtype, &mut tally)?;
            let cases = configs.iter().map(|config| Case::all_at(index, config, overrides));
            let cases = Vec::from_iter(cases.collect::<Result<Vec<_>>>()?.into_iter().flatten());
            let has_variants =
                |it| variants_at(function, it, overrides).is_ok_and(|it| !it.is_empty());
            ensure!(
                !cases.is_empty() || configs.is_empty() || configs.iter().any(has_variants),
                "the constraints of `tune` leave no variant at any config"
            );
            Ok(cases)
        });
        let info = info_of(function);
        match &cases {
            _ if !selection.may_select(function) => {}
            Err(why) if selection.wants_id(&info.id.to_string()) => {
                self.failures.push((info, why.clone()))
            }
            _ => self.rejections = self.rejections.or((tally.rejected > 0).then_some(tally)),
        }
        cases.unwrap_or_default()
    }
}

/// The first limit of an input that the config breaks.
pub(crate) fn broken_limit(function: &Function, config: &Config) -> Option<String> {
    let has_limits = |role: &Role| matches!(role, Role::Input(attribute) | Role::Out(attribute) if attribute.has_limits());
    let args = function.in_described_order();
    let last = args.iter().rposition(|(arg, _)| has_limits(&arg.role))?;
    let mut known = Vec::new();
    for (arg, _) in &args[..=last] {
        let dtype = described_type(function, arg.name);
        let (Role::Input(attribute) | Role::Out(attribute)) = &arg.role else { continue };
        let scope = Scope { config, inputs: &known };
        let checked = attribute.describe(&scope, arg.name).and_then(|described| {
            attribute.check_limits(&scope, &described, dtype).map(|()| described)
        });
        match checked {
            Ok(described) => known.extend(described.known_as(arg.name)),
            Err(broken) => return Some(format!("{}: {broken}", arg.name)),
        }
    }
    None
}

/// The element type by which a tensor's size is judged. All rivals of a module must draw the same configs,
/// so there it is the type in the first one that takes the tensor.
fn described_type(function: &Function, name: &str) -> Option<DType> {
    let own_type = |it: &Function| {
        it.first_variant().forms[it.args.iter().position(|arg| arg.name == name)?].dtype
    };
    let Some(template) = function.template else { return own_type(function) };
    let is_rival = |it: &&&Function| {
        it.template.is_some_and(|it| std::ptr::eq(it, template)) && it.dtype == function.dtype
    };
    functions().iter().filter(is_rival).find_map(|it| own_type(it))
}
