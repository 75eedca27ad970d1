//! The order of a model's calls and the weights that each reads: as recorded, or as a typed-in table implies.

use std::collections::HashMap;

use indexmap::IndexMap;
use opbench_kernels::DType;
use serde::de::DeserializeOwned;

use super::case::Case;
use super::key::GroupKey;
use super::model::{Model, ModelCall, Weight};
use super::table::Cells;
use crate::base::{Context, Result, bail, ensure, join, sort_by, sort_by_key};
use crate::input::{Description, Form};
use crate::params::Scope;
use crate::tensor::{MemberPath, product};

/// A typed-in phase with more calls is replayed with fewer, in the same proportions.
const MOST_CALLS_IN_A_PHASE: usize = 4096;
const MOST_TYPED_CALLS: usize = 1 << 16;
/// Sizes are cut to this, so that no sum of them overflows. It is far more than any cache.
const LARGEST_BYTES: u64 = 1 << 36;

/// The inputs of the functions of one group.
pub(super) struct Kernel {
    inputs: Vec<Tensor>,
    output_shapes: Vec<Vec<usize>>,
}

struct Tensor {
    name: &'static str,
    /// `None` for a file or a list.
    shape: Option<Vec<usize>>,
    bytes: u64,
    repeats: bool,
}

impl Kernel {
    pub(super) fn of(group: &[Case]) -> Self {
        let mut kernel = Self { inputs: Vec::new(), output_shapes: Vec::new() };
        for case in group.chunk_by(|a, b| a.index == b.index).map(|variants| &variants[0]) {
            let mut known = Vec::new();
            for (arg, at) in case.function.in_described_order() {
                // What follows a file may depend on its contents.
                let Ok(description) = case.describe(arg, &known) else { continue };
                known.extend(description.known_as(arg.name));
                let shape = description.shape().map(<[usize]>::to_vec);
                if arg.role.is_out() {
                    kernel.output_shapes.extend(shape);
                } else if let Some(at) = at.filter(|_| {
                    arg.role.is_input() && kernel.inputs.iter().all(|it| it.name != arg.name)
                }) {
                    let draws = arg.declared_draws(&Scope { config: &case.config, inputs: &known });
                    let form = &case.variant.forms[at];
                    let bytes = size_of_blocks(&description, form)
                        .unwrap_or_else(|| size_of_input(&description, form.dtype));
                    kernel.inputs.push(Tensor {
                        name: arg.name,
                        shape,
                        bytes,
                        repeats: matches!(draws, Ok(Some(1))),
                    });
                }
            }
        }
        kernel
    }

    /// The positions of the inputs that a typed-in row takes as weights.
    fn weights(&self, named: Option<&str>) -> Result<Vec<usize>> {
        let all = 0..self.inputs.len();
        if let Some(names) = named {
            let names = names
                .split(|it: char| !it.is_alphanumeric() && it != '_')
                .filter(|it| !it.is_empty() && *it != "none");
            return names
                .map(|name| {
                    match self.inputs.iter().position(|it| it.name.eq_ignore_ascii_case(name)) {
                        Some(at) => Ok(at),
                        None => bail!(
                            "weights: `{name}` is no input; name some of {}, or write `none`",
                            join(self.inputs.iter().map(|it| it.name), ", ")
                        ),
                    }
                })
                .collect();
        }
        let is_like_an_output = |&at: &usize| {
            self.inputs[at].shape.as_ref().is_some_and(|it| self.output_shapes.contains(it))
        };
        let mut activations = Vec::from_iter(all.clone().filter(is_like_an_output));
        if activations.is_empty() {
            let largest = all.clone().max_by_key(|&at| self.inputs[at].bytes);
            activations.extend(
                all.clone()
                    .find(|&at| Some(at) != largest && self.inputs[at].bytes > 0)
                    .or(largest),
            );
        }
        Ok(all
            .filter(|&at| {
                !activations.contains(&at) && !self.inputs[at].repeats && self.inputs[at].bytes > 0
            })
            .collect())
    }

    /// For each recorded tensor, the input that it is: one of its shape, or else one with as many elements.
    fn matched(&self, shapes: &[Vec<usize>]) -> Vec<Option<&Tensor>> {
        let elements =
            |shape: &[usize]| shape.iter().fold(1_usize, |all, size| all.saturating_mul(*size));

        let mut matched = vec![None; shapes.len()];
        let mut left = Vec::from_iter(&self.inputs);
        for is_exact in [true, false] {
            let is_alike = |a: &[usize], b: &[usize]| {
                if is_exact { a == b } else { elements(a) == elements(b) }
            };
            left.retain(|input| {
                let fits = |&at: &usize| {
                    matched[at].is_none()
                        && input.shape.as_ref().is_some_and(|it| is_alike(it, &shapes[at]))
                };
                (0..shapes.len()).find(fits).map(|at| matched[at] = Some(*input)).is_none()
            });
        }
        matched
    }
}

/// From the blocks of some rows. `None` if the argument has none.
fn size_of_blocks(description: &Description, form: &Form) -> Option<u64> {
    let (packing, shape) = (form.packing.filter(|_| form.holds_blocks)?, description.shape()?);
    let sample = packing.sample(shape.last().copied().filter(|it| (1..1 << 20).contains(it))?)?;
    Some(((product(shape) as f64 * sample.bytes_for_a_value()) as u64).min(LARGEST_BYTES))
}

/// A type of the user's is taken to hold `f32`. A file's size has to stand for what it holds.
fn size_of_input(description: &Description, dtype: Option<DType>) -> u64 {
    let dtype = dtype.or(Some(DType::F32));
    let bytes = match description {
        Description::File(path) => {
            let path = path.to_string_lossy();
            std::fs::metadata(MemberPath::parse(&path).map_or(&path[..], |it| it.file))
                .map_or(0, |it| it.len().into())
        }
        Description::Custom(shape) => 4 * product(shape).min(u64::MAX.into()),
        other => other.bytes(dtype).unwrap_or(0),
    };
    bytes.min(LARGEST_BYTES.into()) as u64
}

/// All typed-in rows of one phase and shape.
#[derive(Default)]
struct TypedRows {
    calls: f64,
    layers: f64,
}

/// A shape's position, and the names and the sizes of its weights.
type TypedKey = (usize, Vec<(&'static str, u64)>);

#[derive(Default)]
pub(super) struct Sequence {
    /// Each with its position in the run.
    recorded: Vec<(u64, ModelCall)>,
    /// Our numbers for the recorder's tensors.
    ids: HashMap<u64, usize>,
    /// By the position of their phase.
    typed: IndexMap<usize, IndexMap<TypedKey, TypedRows>>,
}

fn list<T: DeserializeOwned>(cells: &Cells, name: &str) -> Result<Option<Vec<T>>> {
    cells
        .get(name)
        .map(|text| {
            serde_json::from_str(text)
                .context(format_args!("`{name}` is not as the recorder writes it"))
        })
        .transpose()
}

impl Sequence {
    /// `kernel` has the position of the row's shape. `layers` and `weights` are the row's cells.
    pub(super) fn add(
        &mut self,
        cells: &Cells,
        kernel: Option<(usize, &Kernel)>,
        phase: usize,
        calls: f64,
        layers: Option<f64>,
        weights: Option<&str>,
    ) -> Result<()> {
        ensure!(
            layers.is_none_or(|it| it >= 1.0 && it.fract() == 0.0),
            "layers: it must be a whole number of 1 or more"
        );
        if cells.get("_tensors").is_some() && layers.is_none() && weights.is_none() {
            return self.add_recorded(cells, kernel);
        }
        let Some((shape, kernel)) = kernel else { return Ok(()) };
        let weights = kernel
            .weights(weights)?
            .into_iter()
            .map(|at| (kernel.inputs[at].name, kernel.inputs[at].bytes));
        let typed =
            self.typed.entry(phase).or_default().entry((shape, weights.collect())).or_default();
        typed.calls += calls;
        typed.layers += layers.unwrap_or(calls).min(calls);
        Ok(())
    }

    fn add_recorded(&mut self, cells: &Cells, kernel: Option<(usize, &Kernel)>) -> Result<()> {
        let order: Vec<u64> = list(cells, "_order")?.unwrap_or_default();
        let tensors: Vec<Vec<Option<u64>>> = list(cells, "_tensors")?.unwrap_or_default();
        let bytes: Vec<u64> = list(cells, "_bytes")?.unwrap_or_default();
        let shapes: Vec<Vec<usize>> = list(cells, "_shapes")?.unwrap_or_default();
        ensure!(
            order.len() == tensors.len()
                && bytes.len() == shapes.len()
                && tensors.iter().all(|it| it.len() == shapes.len()),
            "`_tensors` needs a list for each item of `_order`, and each such list and `_bytes` an item for each of `_shapes`"
        );
        let inputs = kernel.map_or(vec![None; shapes.len()], |(_, kernel)| kernel.matched(&shapes));
        for (position, ids) in order.into_iter().zip(tensors) {
            let mut weights = Vec::new();
            for ((id, input), &bytes) in ids.into_iter().zip(&inputs).zip(&bytes) {
                let Some(id) = id.filter(|_| bytes > 0) else { continue };
                let next = self.ids.len() + 1;
                let id = *self.ids.entry(id).or_insert(next);
                weights.push(Weight {
                    input: input.map(|it| it.name),
                    id,
                    bytes: bytes.min(LARGEST_BYTES),
                });
            }
            if kernel.is_some() || !weights.is_empty() {
                self.recorded
                    .push((position, ModelCall { shape: kernel.map(|(at, _)| at), weights }));
            }
        }
        Ok(())
    }

    /// `shapes` has the key of each shape. Typed-in phases follow the recorded calls.
    pub(super) fn into_model(mut self, shapes: &[GroupKey]) -> Model {
        sort_by_key(&mut self.recorded, |(position, _)| *position);
        let mut calls = Vec::from_iter(self.recorded.into_iter().map(|(_, call)| call));
        let most = MOST_CALLS_IN_A_PHASE.min(MOST_TYPED_CALLS / self.typed.len().max(1));
        let mut next_id = self.ids.len() + 1;
        for rows in self.typed.values() {
            calls.extend(typed_phase(rows, most, &mut next_id));
        }
        Model::new(&calls, shapes)
    }
}

/// The calls of each row are spread evenly over the phase, as those of a model's layers are.
fn typed_phase(
    rows: &IndexMap<TypedKey, TypedRows>,
    most_calls: usize,
    next_id: &mut usize,
) -> Vec<ModelCall> {
    let scale = (most_calls as f64 / rows.values().map(|row| row.calls).sum::<f64>()).min(1.0);
    let (mut placed, mut unseen_bytes) = (Vec::new(), 0.0);
    for ((shape, weights), row) in rows {
        let count = ((row.calls * scale).ceil() as usize).max(1);
        let layers = count.min(row.layers.ceil() as usize).max(1);
        for call in 0..count {
            let first = *next_id + call % layers * weights.len();
            let weights = weights.iter().zip(first..).map(|(&(name, bytes), id)| Weight {
                input: Some(name),
                id,
                bytes,
            });
            placed.push((
                (call as f64 + 0.5) / count as f64,
                ModelCall { shape: Some(*shape), weights: weights.collect() },
            ));
        }
        *next_id += layers * weights.len();
        unseen_bytes += (row.layers - layers as f64).max(0.0)
            * weights.iter().map(|(_, bytes)| *bytes as f64).sum::<f64>();
    }
    sort_by(&mut placed, |(a, _), (b, _)| a.total_cmp(b));
    let unseen = Weight {
        input: None,
        id: std::mem::replace(next_id, *next_id + 1),
        bytes: (unseen_bytes as u64).min(LARGEST_BYTES),
    };
    placed
        .into_iter()
        .map(|(_, call)| call)
        .chain([ModelCall { shape: None, weights: vec![unseen] }])
        .collect()
}
