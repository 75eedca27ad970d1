//! Random memory layouts for the arguments that have strides.

use rand::RngExt;
use rand::seq::SliceRandom;

use crate::base::{Seed, join};
use crate::tensor::Dense;

/// An order, steps and an offset.
const ASPECTS: usize = 3;
const OFFSET: usize = 2;
const MOST_OFFSET: usize = 17;

/// A layout for each argument. With the argument's seed, this decides it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Layouts {
    draw: u8,
    /// A bit for each aspect of each tensor. Where it is clear, the attribute's own holds.
    changes: u64,
}

impl Layouts {
    pub(crate) const fn draw(draw: u8) -> Self {
        Self { draw, changes: u64::MAX }
    }

    /// Which of the draws this is.
    pub(crate) fn number(self) -> u8 {
        self.draw
    }

    /// Undoes each change to the layouts of `tensors` arguments for which `still_fails` holds without it.
    pub(crate) fn simplest(
        mut self,
        tensors: usize,
        mut still_fails: impl FnMut(Self) -> bool,
    ) -> Self {
        let all = Vec::from_iter((0..tensors).map(|at| [0, 1, 2].map(|aspect| bit(at, aspect))));
        self.changes &= all.iter().flatten().fold(0, |all, bit| all | bit);
        // Most arguments play no part, so whole ones go first.
        let whole = all.iter().map(|[order, steps, offset]| order | steps | offset);
        for bits in whole.chain(all.iter().flatten().copied()) {
            let simpler = Self { changes: self.changes & !bits, ..self };
            if simpler != self && simpler.changes != 0 && still_fails(simpler) {
                self = simpler;
            }
        }
        self
    }

    /// Whether it leaves all strides as they are declared.
    pub(crate) fn changes_only_offsets(self) -> bool {
        (0..u64::BITS as usize).all(|at| at % ASPECTS == OFFSET || self.changes >> at & 1 == 0)
    }

    /// The recipe of the tensor at this position.
    pub(super) fn apply(self, mut recipe: Dense, position: usize, seed: Seed) -> Dense {
        let rank = recipe.shape.len();
        let changing = |aspect: usize| {
            let mut random =
                seed.with_text("layout").with(self.draw.into()).with(aspect as u64).random();
            (self.changes & bit(position, aspect) != 0 && random.random_bool(0.6)).then_some(random)
        };
        if let Some(mut random) = changing(0).filter(|_| rank > 1) {
            recipe.order.get_or_insert_with(|| (0..rank).collect()).shuffle(&mut random);
        }
        if let Some(mut random) = changing(1).filter(|_| rank > 0) {
            let steps = recipe.steps.get_or_insert_with(|| vec![1; rank]);
            // Each step multiplies the memory, so there are few.
            for _ in 0..random.random_range(1..=2) {
                steps[random.random_range(0..rank)] += 1;
            }
        }
        if let Some(mut random) = changing(OFFSET) {
            recipe.offset += random.random_range(1..=MOST_OFFSET);
        }
        recipe
    }
}

/// Tensors past the 21st share the bits of earlier ones.
fn bit(position: usize, aspect: usize) -> u64 {
    1 << (position % (u64::BITS as usize / ASPECTS) * ASPECTS + aspect)
}

/// The keys of `#[dense]` that turn one recipe into the other. `None` if they lay a tensor out alike.
pub(super) fn keys_between(declared: &Dense, changed: &Dense) -> Option<String> {
    let list = |key: &str, old: &Option<Vec<usize>>, new: &Option<Vec<usize>>| {
        new.as_ref().filter(|_| new != old).map(|new| format!("{key} = {new:?}"))
    };
    let is_restrided = changed.strides().ok() != declared.strides().ok();
    let keys = [
        list("order", &declared.order, &changed.order).filter(|_| is_restrided),
        list("steps", &declared.steps, &changed.steps).filter(|_| is_restrided),
        (changed.offset != declared.offset).then(|| format!("offset = {}", changed.offset)),
    ];
    Some(join(keys.iter().flatten(), ", ")).filter(|keys| !keys.is_empty())
}
