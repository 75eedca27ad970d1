//! What the variants of a tuned function show across configs.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::record::Record;
use super::tuned::Rank;
use crate::base::sort_by;

/// The timed variants of one function, on one device and at one element type.
pub(crate) struct Sweep<'a> {
    pub(crate) function: &'a str,
    /// The variants of each config, the best first.
    pub(crate) configs: Vec<Vec<&'a Record>>,
}

/// What it costs to use one variant at every config.
pub(crate) struct Choice<'a> {
    /// The variant's case at the config where it loses most.
    pub(crate) worst: &'a Record,
    /// Its time over the best variant's: in all of a model's calls, or else as the geometric mean over the configs.
    pub(crate) mean_ratio: f64,
    /// Whether it was measured in full at every config.
    pub(crate) is_measured: bool,
}

impl<'a> Sweep<'a> {
    pub(crate) fn each(records: impl IntoIterator<Item = &'a Record>) -> Vec<Self> {
        let mut sweeps = IndexMap::<_, IndexMap<_, Vec<&Record>>>::new();
        for record in records.into_iter().filter(|it| it.rank().is_some()) {
            let function = record.variant.as_ref().map_or("", |variant| &variant.of);
            let dtype = record.params.get("dtype").and_then(|it| it.as_str());
            let configs = sweeps.entry((function, &record.op, &record.device, dtype)).or_default();
            configs.entry(record.id.group()).or_default().push(record);
        }
        let sweep = |((function, ..), configs): ((_, _, _, _), IndexMap<_, Vec<&'a Record>>)| {
            let mut configs = Vec::from_iter(configs.into_values());
            for variants in &mut configs {
                sort_by(variants, |a, b| a.by_rank(b));
            }
            configs.retain(|variants| variants[0].rank() == Some(Rank::Best));
            (!configs.is_empty()).then_some(Self { function, configs })
        };
        sweeps.into_iter().filter_map(sweep).collect()
    }

    /// The variants that work at every config, the one that loses least first.
    pub(crate) fn choices(&self) -> Vec<Choice<'a>> {
        let mut cases = IndexMap::<&str, Vec<&Record>>::new();
        for record in self.configs.iter().flatten().filter(|it| it.over_best().is_some()) {
            cases.entry(&record.contender).or_default().push(record);
        }
        let time_in_model =
            |best: &Record| Some((best.id.group(), best.weight?.calls * best.sound_time()?.median));
        let times = HashMap::<_, _>::from_iter(
            self.configs.iter().filter_map(|variants| time_in_model(variants[0])),
        );
        let choice = |cases: Vec<&'a Record>| {
            let loss = |record: &Record| record.over_best().map_or(0.0, f64::ln);
            let weighted =
                cases.iter().map(|it| Some((*times.get(&it.id.group())?, loss(it).exp())));
            let in_model = weighted.collect::<Option<Vec<_>>>().map(|all| {
                all.iter().map(|(ns, ratio)| ns * ratio).sum::<f64>()
                    / all.iter().map(|(ns, _)| ns).sum::<f64>()
            });
            let mean = (cases.iter().map(|it| loss(it)).sum::<f64>() / cases.len() as f64).exp();
            Some(Choice {
                worst: cases.iter().max_by(|a, b| loss(a).total_cmp(&loss(b)))?,
                mean_ratio: in_model.unwrap_or(mean),
                is_measured: cases.iter().all(|it| it.rank() != Some(Rank::Dropped)),
            })
        };
        let complete = cases.into_values().filter(|cases| cases.len() == self.configs.len());
        let mut choices = Vec::from_iter(complete.filter_map(choice));
        sort_by(&mut choices, |a, b| a.mean_ratio.total_cmp(&b.mean_ratio));
        choices
    }

    /// The best single variant. One that was measured in full everywhere is preferred, as the least of many
    /// rough figures is likely a lucky one.
    pub(crate) fn overall(&self) -> Option<Choice<'a>> {
        let mut choices = self.choices();
        let at = choices.iter().position(|choice| choice.is_measured).unwrap_or(0);
        (at < choices.len()).then(|| choices.swap_remove(at))
    }
}
