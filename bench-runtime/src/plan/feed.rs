//! Which data a group's timed calls get, and what happens between them.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::join;

/// The default is the method that every release has: one input again and again, and in-place inputs wholly restored.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Feed {
    /// Through how many sets of all arguments the calls cycle. `None` leaves that to the function's `rotate`.
    pub rotate: Option<usize>,
    /// For single inputs, through how many draws the calls cycle. An input that is declared to repeat has 1.
    pub draws: BTreeMap<String, usize>,
    /// Why some inputs have draws that nobody declared.
    pub gain: Option<Gain>,
    /// Whether only those parts of an in-place input are restored that a call changes.
    pub restores_changes_only: bool,
    pub model: Option<InModel>,
    /// Set while fresh values are compared with repeated ones. The caches are then hot, whatever the options say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial: Option<TrialSide>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tweak: Option<Tweak>,
}

/// What a contender gains from seeing the same values again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gain {
    pub contender: String,
    pub inputs: Vec<String>,
    /// Its time on fresh values over its time on equal copies.
    pub factor: f64,
}

/// One change to one argument, which shows whether the calls wait for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tweak {
    pub argument: String,
    pub kind: TweakKind,
    /// A control is timed in the same way, with the argument unchanged.
    pub is_control: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum TweakKind {
    Cold,
    Misaligned,
    Subnormal,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum TrialSide {
    FreshValues,
    /// Each draw has the values of the first, so the calls touch as much memory and see nothing new.
    EqualCopies,
}

/// What a case's calls meet in a model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct InModel {
    /// For each input that is a weight, its draw in each layer. The other arguments are activations.
    pub weights: BTreeMap<String, Vec<usize>>,
    /// Stands for the rest of the model, before each call.
    pub traffic: Traffic,
    /// The bytes that the model reads between two uses of one layer.
    pub reuse_bytes: u64,
}

/// Reading memory that stands for the weights of calls that are not made.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Traffic {
    pub bytes: u64,
    /// The size of the memory that is read in a circle.
    pub pool: u64,
}

/// One built copy of an argument.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Draw {
    /// Goes into the seed. The checks are made on 0.
    pub values: usize,
    /// Tells apart the copies that have those values.
    pub copy: usize,
}

impl fmt::Display for Gain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { contender, inputs, factor } = self;
        let inputs = join(inputs.iter().map(|name| format!("`{name}`")), " and ");
        write!(
            f,
            "fresh values of {inputs}, on which {contender} takes {factor:.1} times as long as on the same values again"
        )
    }
}

impl InModel {
    pub(crate) fn layers(&self) -> usize {
        self.weights.values().next().map_or(1, Vec::len)
    }
}

impl Feed {
    /// Whether every release can time a case so.
    pub fn is_plain(&self) -> bool {
        self.draws.is_empty()
            && !self.restores_changes_only
            && self.model.is_none()
            && self.tweak.is_none()
    }

    /// Whether something must happen before each single call.
    pub(crate) fn parts_calls(&self) -> bool {
        self.model.is_some() || self.tweak.as_ref().is_some_and(|it| it.kind == TweakKind::Cold)
    }

    /// The inputs that get other values from call to call, apart from a model's weights.
    pub fn fresh_inputs(&self) -> impl Iterator<Item = &String> {
        self.draws
            .iter()
            .filter(|(name, count)| **count > 1 && !self.is_weight(name))
            .map(|(name, _)| name)
    }

    pub(crate) fn is_weight(&self, name: &str) -> bool {
        self.model.as_ref().is_some_and(|it| it.weights.contains_key(name))
    }

    pub(crate) fn layers(&self) -> usize {
        self.model.as_ref().map_or(1, InModel::layers)
    }

    /// After how many calls the draws start again. Call `n` is in layer `n % layers`.
    pub(crate) fn cycle(&self) -> usize {
        let most = self
            .fresh_inputs()
            .map(|name| self.draws[name])
            .fold(self.rotate.unwrap_or(1), usize::max);
        most.next_multiple_of(self.layers())
    }

    /// What an argument is in the call with this number.
    pub(crate) fn draw(&self, name: &str, call: usize) -> Draw {
        if let Some(layers) = self.model.as_ref().and_then(|it| it.weights.get(name)) {
            return Draw { values: layers[call % layers.len()], copy: 0 };
        }
        let number = call % self.draws.get(name).copied().or(self.rotate).unwrap_or(1);
        match self.trial {
            Some(TrialSide::EqualCopies) => Draw { values: 0, copy: number },
            _ => Draw { values: number, copy: 0 },
        }
    }

    /// The memory that decides where a call finds its data, if its arguments take `bytes`.
    pub(crate) fn working_set(&self, bytes: u64) -> u64 {
        let in_model = self.model.as_ref().filter(|it| !it.weights.is_empty());
        (bytes * self.rotate.unwrap_or(1) as u64).max(in_model.map_or(0, |it| it.reuse_bytes))
    }

    /// Takes over what was found to be needed for other cases of the group.
    pub fn include(&mut self, other: &Self) {
        for (name, &count) in &other.draws {
            self.draws.entry(name.clone()).or_insert(count);
        }
        self.gain = self.gain.take().or(other.gain.clone());
        self.rotate = self.rotate.or(other.rotate);
        self.restores_changes_only |= other.restores_changes_only;
    }
}
