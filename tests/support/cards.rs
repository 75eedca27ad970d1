//! What the CUDA tests need. None of this opens the card, which could lock other processes out.

use opbench::kernels::cuda::Card;

use super::{need, required_by};

pub(crate) fn a_card() -> Result<(), String> {
    required_by("OPBENCH_TEST_CUDA", Card::find(0).map(drop).map_err(|it| it.to_string()))
}

pub(crate) fn the_stand_in() -> Result<(), String> {
    need(is_emulated(), "the stand-in driver")
}

pub(crate) fn is_emulated() -> bool {
    Card::find(0).is_ok_and(|it| it.name.contains("emulated"))
}
