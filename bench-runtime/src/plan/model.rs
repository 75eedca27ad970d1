//! A model's sequence of calls, and how to make some of them so that each finds the caches as it would.
//!
//! A call that is not made is replaced by traffic: reading as many bytes as its weights have.

use std::collections::{BTreeMap, HashMap};

use indexmap::{IndexMap, IndexSet};
use opbench_kernels::Caches;
use serde::{Deserialize, Serialize};

use super::feed::{InModel, Traffic};
use super::key::GroupKey;
use crate::base::{gpu, sort_by_key, unique};

/// As multiples of the last cache: what leaves nothing of earlier data in it, the weights that a case has when it
/// is timed alone, and those of a whole replay. The last still exceed the cache when a rival packs them to 4 bits.
const REACH: u64 = 4;
const OWN_WEIGHTS: u64 = 2;
const ALL_WEIGHTS: u64 = 32;
const MOST_LAYERS_ALONE: usize = 64;

pub(super) struct ModelCall {
    /// The position of its op and config. `None` if no kernel takes it.
    pub(super) shape: Option<usize>,
    pub(super) weights: Vec<Weight>,
}

/// A tensor that no call has just written.
pub(super) struct Weight {
    /// The kernel's input that it is.
    pub(super) input: Option<&'static str>,
    /// From 1. Equal ids mean the same memory.
    pub(super) id: usize,
    pub(super) bytes: u64,
}

pub struct Model {
    calls: Vec<Call>,
    shapes: IndexMap<GroupKey, Shape>,
    /// Of all distinct weights.
    bytes: u64,
    /// The size of the host's last cache.
    host_cache: u64,
}

struct Call {
    /// The position of its shape, and its layer there.
    layer: Option<(usize, usize)>,
    bytes: u64,
}

#[derive(Default)]
struct Shape {
    /// The inputs that are weights.
    inputs: Vec<&'static str>,
    /// For each layer, the id of each of those.
    layers: IndexSet<Vec<usize>>,
    layer_bytes: u64,
    reuse_bytes: u64,
}

/// One call of a replay.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// The position of the case in its request.
    pub case: usize,
    pub layer: usize,
    /// Comes before it.
    pub traffic: Traffic,
    /// False if the case is only there to keep the model whole.
    pub counts: bool,
}

/// The case that makes the calls of one shape in a pass through the model.
#[derive(Clone, Copy)]
pub struct Player {
    pub case: usize,
    pub counts: bool,
    /// Later calls become traffic, so that a slow case does not hold up the pass.
    pub most_calls: usize,
}

/// Whether data may still be in a cache after so many other bytes were read.
pub(crate) fn fits_the_caches(bytes: u64) -> bool {
    bytes < REACH * Caches::detected().last.max(gpu::l2_bytes_if_used()) as u64
}

impl Model {
    pub(super) fn new(calls: &[ModelCall], keys: &[GroupKey]) -> Self {
        let mut shapes = Vec::from_iter(keys.iter().map(|_| Shape::default()));
        let mut distinct = HashMap::new();
        for call in calls {
            distinct.extend(call.weights.iter().map(|it| (it.id, it.bytes)));
            let Some(shape) = call.shape.map(|at| &mut shapes[at]) else { continue };
            let taken = || call.weights.iter().filter_map(|it| Some((it.input?, it.bytes)));
            shape.inputs =
                unique(shape.inputs.iter().copied().chain(taken().map(|(name, _)| name)));
            shape.layer_bytes = shape.layer_bytes.max(taken().map(|(_, bytes)| bytes).sum());
        }
        let mut placed = |call: &ModelCall| {
            let id = |name: &&str| {
                call.weights.iter().find(|it| it.input == Some(name)).map_or(0, |it| it.id)
            };
            let layer = call.shape.map(|at| {
                let ids = shapes[at].inputs.iter().map(id).collect();
                (at, shapes[at].layers.insert_full(ids).0)
            });
            Call { layer, bytes: call.weights.iter().map(|it| it.bytes).sum() }
        };
        let calls = Vec::from_iter(calls.iter().map(&mut placed));
        let bytes = distinct.values().sum();
        for (shape, mut distances) in shapes.iter_mut().zip(reuse_distances(&calls, keys.len())) {
            sort_by_key(&mut distances, |&it| it);
            shape.reuse_bytes = distances.get(distances.len() / 2).map_or(0, |&it| it.min(bytes));
        }
        Self {
            calls,
            shapes: keys.iter().cloned().zip(shapes).collect(),
            bytes,
            host_cache: Caches::detected().last as u64,
        }
    }

    /// Weights must leave the card's cache too, which can be the larger.
    fn last_cache(&self) -> u64 {
        self.host_cache.max(gpu::l2_bytes_if_used() as u64)
    }

    /// For timing one group by itself. The rest of the model becomes the same traffic before each call.
    pub fn alone(&self, key: &GroupKey) -> Option<InModel> {
        let Shape { inputs, layers, layer_bytes, reuse_bytes } = self.shapes.get(key)?;
        let last = self.last_cache();
        let fitting = (OWN_WEIGHTS * last).min(*reuse_bytes) / layer_bytes.max(&1);
        let count = layers.len().min(MOST_LAYERS_ALONE).min(fitting as usize).max(1);
        // With no weights, only its code and its own tables can grow cold.
        let reach = REACH * if inputs.is_empty() { Caches::detected().second as u64 } else { last };
        let pool = reuse_bytes.saturating_sub(count as u64 * layer_bytes).min(reach);
        let mut weights = self.weights(key, count);
        // The first layer gets the values that were checked.
        for ids in weights.values_mut() {
            let known = IndexSet::<usize>::from_iter(ids.iter().copied());
            ids.iter_mut().for_each(|id| *id = known.get_index_of(id).expect("it is known"));
        }
        Some(InModel {
            weights,
            traffic: Traffic { bytes: pool / count as u64, pool },
            reuse_bytes: *reuse_bytes,
        })
    }

    /// The share of each shape's layers that a replay has, if the arguments may take `max_memory`.
    pub fn replayed_share(&self, max_memory: u64) -> f64 {
        let all: f64 =
            self.shapes.values().map(|it| it.layers.len() as f64 * it.layer_bytes as f64).sum();
        // Rivals keep packed copies beside the weights.
        ((ALL_WEIGHTS * self.last_cache()).min(max_memory / 4) as f64 / all).min(1.0)
    }

    fn replayed_layers(&self, shape: usize, share: f64) -> usize {
        ((self.shapes[shape].layers.len() as f64 * share).ceil() as usize).max(1)
    }

    /// For a group in a replay with this share of the layers.
    pub fn in_replay(&self, key: &GroupKey, share: f64) -> Option<InModel> {
        let (at, _, shape) = self.shapes.get_full(key)?;
        Some(InModel {
            weights: self.weights(key, self.replayed_layers(at, share)),
            traffic: Traffic::default(),
            reuse_bytes: shape.reuse_bytes,
        })
    }

    fn weights(&self, key: &GroupKey, count: usize) -> BTreeMap<String, Vec<usize>> {
        let Shape { inputs, layers, .. } = &self.shapes[key];
        let ids = |at: usize| layers.iter().take(count).map(|ids| ids[at]).collect();
        inputs.iter().enumerate().map(|(at, name)| (name.to_string(), ids(at))).collect()
    }

    /// One pass through the model, in its order.
    pub fn pass(&self, players: &HashMap<GroupKey, Player>, share: f64) -> Vec<Step> {
        let mut players = Vec::from_iter(self.shapes.keys().map(|key| players.get(key).copied()));
        let reach = REACH * self.last_cache();
        let (mut steps, mut pending, mut total) = (Vec::new(), 0, 0);
        for Call { layer, bytes } in &self.calls {
            let kept = layer.filter(|&(shape, layer)| layer < self.replayed_layers(shape, share));
            match kept.and_then(|(shape, layer)| {
                Some((players[shape].as_mut().filter(|it| it.most_calls > 0)?, layer))
            }) {
                Some((Player { case, counts, most_calls }, layer)) => {
                    *most_calls -= 1;
                    steps.push(Step {
                        case: *case,
                        layer,
                        counts: *counts,
                        traffic: Traffic { bytes: std::mem::take(&mut pending), pool: 0 },
                    });
                }
                None => (pending, total) = (pending + bytes, total + bytes),
            }
        }
        // Passes follow each other, so what comes after the last call comes before the first.
        steps.first_mut().into_iter().for_each(|first| first.traffic.bytes += pending);
        let pool = total.min(self.bytes).min(reach);
        steps
            .iter_mut()
            .for_each(|step| step.traffic = Traffic { bytes: step.traffic.bytes.min(pool), pool });
        steps
    }
}

/// For each call of each shape, the bytes that were read since its layer's last use. The model runs again and again.
fn reuse_distances(calls: &[Call], shapes: usize) -> Vec<Vec<u64>> {
    let (mut distances, mut last_uses, mut read) = (vec![Vec::new(); shapes], HashMap::new(), 0);
    for (number, Call { layer, bytes }) in calls.iter().chain(calls).enumerate() {
        if let Some((shape, _)) = *layer
            && let Some(earlier) = last_uses.insert(layer, read).filter(|_| number >= calls.len())
        {
            distances[shape].push(read - earlier);
        }
        read += bytes;
    }
    distances
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    fn key(shape: usize) -> GroupKey {
        GroupKey { op: "op".into(), config: shape.to_string() }
    }

    /// Two steps through layers that each have a weight of 1 MiB for shape 0, and one of 3 MiB for shape 1.
    fn model(layers: usize) -> Model {
        let call = |at: usize| {
            let (shape, id) = (at % 2, 1 + at % (2 * layers));
            ModelCall {
                shape: Some(shape),
                weights: vec![Weight { input: Some("w"), id, bytes: [MIB, 3 * MIB][shape] }],
            }
        };
        let mut model = Model::new(&Vec::from_iter((0..4 * layers).map(call)), &[key(0), key(1)]);
        model.host_cache = 8 << 20;
        model
    }

    #[test]
    fn a_group_alone_meets_as_many_bytes_as_in_the_model() {
        let small = model(3).alone(&key(0)).unwrap();
        assert_eq!(
            (&small.weights["w"][..], small.traffic),
            (&[0, 1, 2][..], Traffic { bytes: 3 * MIB, pool: 9 * MIB })
        );
        let large = model(10_000).alone(&key(0)).unwrap();
        assert_eq!((large.layers(), large.traffic.pool), (16, 32 * MIB));
    }

    #[test]
    fn a_pass_keeps_the_order_and_reads_memory_for_the_calls_that_it_leaves_out() {
        let player = |case, most_calls| (key(case), Player { case, counts: true, most_calls });
        let steps = model(2).pass(&[player(0, 9), player(1, 1)].into(), 1.0);
        let made =
            Vec::from_iter(steps.iter().map(|it| (it.case, it.layer, it.traffic.bytes / MIB)));
        assert_eq!(made, [(0, 0, 3), (1, 0, 0), (0, 1, 0), (0, 0, 3), (0, 1, 3)]);
    }

    #[test]
    fn a_large_model_is_replayed_on_as_many_layers_as_exceed_the_caches() {
        let model = model(1024);
        let share = model.replayed_share(u64::MAX);
        assert_eq!(model.in_replay(&key(1), share).unwrap().layers(), 64);
        assert_eq!(model.in_replay(&key(1), model.replayed_share(64 * MIB)).unwrap().layers(), 4);
        let steps = model
            .pass(&[(key(1), Player { case: 0, counts: true, most_calls: 9999 })].into(), share);
        assert!(steps.len() == 128 && steps.iter().all(|it| it.traffic.bytes <= 32 * MIB));
    }
}
