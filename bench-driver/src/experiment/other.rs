//! What a run is compared with, and which cases that side has.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use opbench_runtime::plan::{CaseKey, Feed, Options, Selection};
use opbench_runtime::protocol::{Named, WhyStored};

use super::baseline::Baseline;
use super::design::{Arm, BuildId, Method, Renewal, Setting};
use super::launcher::{Launcher, Mishap};
use super::rig::Rig;
use crate::base::{unique, warn};
use crate::results::{Record, Uncompared};

/// The ids of a build's cases, by the key of their function.
type Listing = IndexMap<CaseKey, Vec<CaseKey>>;

pub(crate) struct Other {
    side: Side,
    selection: Selection,
    /// The least change that counts.
    pub(super) threshold: f64,
    /// `None` for a build that refuses the selection.
    listings: HashMap<BuildId, Option<Listing>>,
}

enum Side {
    Build(BuildId),
    Baseline(Box<Baseline>),
}

/// What the other side has of one function at one config.
pub(super) struct Counterpart {
    pub(super) build: Result<BuildId, WhyStored>,
    /// Its one id, or those of its variants. There is at least one.
    pub(super) ids: Vec<CaseKey>,
    /// In a baseline: the records of those ids, the best first.
    pub(super) stored: Vec<Record>,
}

impl Other {
    pub(crate) fn build(build: BuildId, selection: Selection, threshold: f64) -> Self {
        Self { side: Side::Build(build), selection, threshold, listings: HashMap::new() }
    }

    pub(crate) fn stored(baseline: Baseline, selection: Selection, threshold: f64) -> Self {
        Self {
            side: Side::Baseline(Box::new(baseline)),
            selection,
            threshold,
            listings: HashMap::new(),
        }
    }

    pub(super) fn baseline(&self) -> Option<&Baseline> {
        if let Side::Baseline(baseline) = &self.side { Some(baseline) } else { None }
    }

    /// With no `launcher`, no program is asked.
    pub(super) fn counterpart(
        &mut self,
        ours: &Record,
        launcher: Option<&mut (dyn Launcher + 'static)>,
    ) -> Result<Counterpart, Uncompared> {
        let key = ours.case();
        let (build, mut stored) = match &self.side {
            Side::Build(build) => (Ok(*build), Vec::new()),
            Side::Baseline(baseline) => {
                let stored = baseline.cases_like(ours)?;
                (baseline.build_of(stored[0]), stored.into_iter().cloned().collect())
            }
        };
        let listed = build
            .as_ref()
            .ok()
            .zip(launcher)
            .map(|(&build, launcher)| self.ids_of(&key, build, launcher));
        let is_selected = |it: &Record| {
            listed.as_ref().map_or_else(
                || self.selection.selects_stored(&it.info()),
                |ids| ids.contains(&it.case()),
            )
        };
        if stored.iter().any(is_selected) {
            stored.retain(is_selected);
        }
        // A save may have timed only some of the variants that its program has.
        let ids = unique(stored.iter().map(Record::case).chain(listed.into_iter().flatten()));
        if ids.is_empty() {
            Err(Uncompared::added())
        } else {
            Ok(Counterpart { build, ids, stored })
        }
    }

    /// A case that has only moved to another tag or list can still be built from its id.
    fn ids_of(
        &mut self,
        key: &CaseKey,
        build: BuildId,
        launcher: &mut dyn Launcher,
    ) -> Vec<CaseKey> {
        if let Some(ids) = self.listing(build, launcher).and_then(|it| it.get(&key.of_function())) {
            return ids.clone();
        }
        let exact = Some(vec![key.of_function().to_string()]);
        let Selection { seed, filter, skip, .. } = self.selection.clone();
        let mut ids = launcher
            .list(build, &Selection { exact, seed, ..Selection::default() })
            .unwrap_or_default();
        let narrower = Selection { filter, skip, ..Selection::default() };
        if ids.iter().any(|id| narrower.wants_key(id)) {
            ids.retain(|id| narrower.wants_key(id));
        }
        ids
    }

    /// What a build would run with this run's flags.
    fn listing(&mut self, build: BuildId, launcher: &mut dyn Launcher) -> Option<&Listing> {
        let selection = &self.selection;
        let listing = self.listings.entry(build).or_insert_with(|| {
            // One id that it cannot read must not hide the others.
            let alone = |id: &String| {
                launcher
                    .list(build, &Selection { exact: Some(vec![id.clone()]), ..selection.clone() })
            };
            Some(by_function(match &selection.exact {
                Some(ids) => ids.iter().flat_map(alone).flatten().collect(),
                None => launcher.list(build, selection).ok()?,
            }))
        });
        listing.as_ref()
    }

    /// The functions of a build that are not among `ours`. If it refuses the configs that the flags choose, a
    /// function counts only if this run has it at no config.
    fn absent_from(
        &mut self,
        ours: &[CaseKey],
        model_ops: &[String],
        build: BuildId,
        launcher: &mut dyn Launcher,
    ) -> Listing {
        if let Some(listing) = self.listing(build, launcher) {
            let functions = HashSet::<_>::from_iter(ours.iter().map(CaseKey::of_function));
            return listing
                .clone()
                .into_iter()
                .filter(|(key, _)| !functions.contains(key))
                .collect();
        }
        let mut own_configs = Selection { set: Vec::new(), shard: None, ..self.selection.clone() };
        if own_configs.workload.take().is_some() {
            (own_configs.tag, own_configs.skip_tag, own_configs.op) =
                (vec!["all".into()], Vec::new(), model_ops.to_vec());
        }
        let mut ids = launcher.list(build, &own_configs).unwrap_or_else(|why| {
            warn(format_args!(
                "the other build cannot list its cases, so none counts as missing: {}",
                why.reason
            ));
            Vec::new()
        });
        // The shards of this run have other configs, so none can tell what the others hold.
        ids.retain(|_| self.selection.shard.is_none());
        let mut known = HashSet::<_>::from_iter(
            ours.iter().map(|it| (it.op.clone(), it.function().to_owned())),
        );
        ids.retain(|it| known.insert((it.op.clone(), it.function().to_owned())));
        by_function(ids)
    }

    /// The functions that the other side times with this selection, and that are not among `ours`.
    /// `model_ops` are those that a workload calls. With no `rig`, a baseline's records have to tell.
    pub(crate) fn missing(
        &mut self,
        ours: &[CaseKey],
        model_ops: &[String],
        options: &Options,
        mut rig: Option<&mut Rig>,
    ) -> Vec<CaseKey> {
        let baseline = match (&self.side, &mut rig) {
            (Side::Baseline(baseline), _) => baseline,
            (Side::Build(_), None) => return Vec::new(),
            (&Side::Build(build), Some(rig)) => {
                let absent = self.absent_from(ours, model_ops, build, &mut *rig.launcher);
                let arm = |id: &CaseKey| Arm {
                    case: Named { id: id.clone(), peer: None, feed: Feed::default() },
                    setting: Setting { build, ..Setting::of(options) },
                    is_on_gpu: false,
                };
                let timed = absent
                    .into_iter()
                    .filter(|(_, ids)| ids.iter().any(|id| runs(&arm(id), &mut *rig.launcher)));
                return timed.map(|(key, _)| key).collect();
            }
        };
        let functions = HashSet::<_>::from_iter(ours.iter().map(CaseKey::of_function));
        let groups = HashSet::<_>::from_iter(ours.iter().map(CaseKey::group));
        let ops = HashSet::<_>::from_iter(ours.iter().map(|it| &it.op));
        let mut absent = Vec::new();
        for (key, cases) in baseline.cases.iter().filter(|(key, _)| !functions.contains(key)) {
            let timed = cases.iter().filter(|it| it.time_ns.is_some() && !it.peer);
            let is_lost_op = model_ops.contains(&key.op)
                && !ops.contains(&key.op)
                && self.selection.has_shard_of(&|| key.group());
            let is_called = is_lost_op || groups.contains(&key.group());
            let is_expected = |it| self.would_select(it, baseline.seed(), is_called);
            absent
                .extend(timed.map(|it| (key.clone(), baseline.build_of(it).ok(), is_expected(it))));
        }
        absent.retain(|(key, build, is_expected)| {
            *is_expected
                || build.zip(rig.as_mut()).is_some_and(|(build, rig)| {
                    self.listing(build, &mut *rig.launcher).is_some_and(|it| it.contains_key(key))
                })
        });
        unique(absent.into_iter().map(|(key, ..)| key))
    }

    /// Where flags choose the configs, now or then, a stored case is expected only at those that this run asks for.
    fn would_select(&self, stored: &Record, seed: u64, is_asked_for: bool) -> bool {
        let Selection { exact, workload, .. } = &self.selection;
        let is_listed = stored.saved.as_ref().is_some_and(|it| it.seed == seed && !it.chosen)
            && !self.selection.chooses_configs();
        // With a workload, tags choose among its phases.
        let is_wanted = if workload.is_some() {
            self.selection.wants_key(&stored.case())
        } else {
            self.selection.selects_stored(&stored.info())
        };
        is_wanted && (is_listed || is_asked_for || exact.is_some())
    }
}

fn by_function(ids: Vec<CaseKey>) -> Listing {
    let mut listing = Listing::new();
    ids.into_iter().for_each(|id| listing.entry(id.of_function()).or_default().push(id));
    listing
}

/// Whether a case of another build neither fails nor is skipped.
pub(super) fn runs(arm: &Arm, launcher: &mut dyn Launcher) -> bool {
    let once = Method {
        sample_ns: 0.0,
        renewal: Renewal::Restarting,
        is_isolated: false,
        has_spikes: false,
    };
    !matches!(launcher.sample(std::slice::from_ref(arm), once), Err(Mishap::Stopped(_)))
}
