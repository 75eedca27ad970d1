//! How wide the vectors of some instructions are.

use super::sampled::Sampled;
use crate::program::{Flow, Operation, RSP, Work};
use crate::results::Width;

/// So many instructions from a sample on stand for the code around it.
const LOOKED_AHEAD: usize = 64;
const FEWEST_SAMPLES: usize = 8;

/// The width that does most of the work, counted in lanes of 32 bits. `None` if the instructions do not tell.
pub(super) fn width_of(operations: &[Operation]) -> Option<Width> {
    let (mut arithmetic, mut moved) = ([0.0; 4], [0.0; 4]);
    let class = |bits: Option<u16>| bits.map_or(0, |it| it.ilog2() as usize - 6);
    for Operation { work, memory, .. } in operations {
        let touches_data = memory.is_some_and(|it| !it.is_relative && it.base != Some(RSP));
        match *work {
            Work::Opaque => return None,
            Work::Arithmetic { bits, .. } => {
                arithmetic[class(bits)] += f64::from(bits.unwrap_or(32) / 32)
            }
            Work::Gather { bits } => arithmetic[class(Some(bits))] += f64::from(bits / 32),
            Work::Movement { bits } if touches_data => {
                moved[class(bits)] += f64::from(bits.unwrap_or(32) / 32)
            }
            Work::Integer { .. } if touches_data => {
                arithmetic[0] += 0.25;
                moved[0] += 1.0;
            }
            Work::Movement { .. } | Work::Integer { .. } => {}
        }
    }
    let computes = operations
        .iter()
        .any(|it| matches!(it.work, Work::Arithmetic { .. } | Work::Gather { .. }));
    let votes = if computes { arithmetic } else { moved };
    // Vectors that only feed as many scalar instructions gain nothing, so a tie is scalar.
    let class = (1..4).fold(0, |best, it| if votes[it] > votes[best] { it } else { best });
    (!operations.is_empty()).then_some(Width(if class == 0 { 0 } else { 64 << class }))
}

/// The width of the code that has most of the time. This needs neither traces nor many samples.
pub(crate) fn hot_width(sampled: &Sampled) -> Option<Width> {
    let widths = sampled.shares_by(|address| width_of(&likely_path(sampled, address)));
    let &(width, share) = widths.first()?;
    (sampled.count >= FEWEST_SAMPLES && share > 0.5).then_some(width)
}

/// What runs from here on, if each jump backwards is taken and none forwards.
fn likely_path(sampled: &Sampled, mut address: u64) -> Vec<Operation> {
    let (mut seen, mut path) = (Vec::new(), Vec::new());
    while let Some(operation) = sampled.operation_at(address).filter(|_| !seen.contains(&address)) {
        seen.push(address);
        path.push(operation);
        address += operation.len;
        match operation.flow {
            _ if path.len() == LOOKED_AHEAD => break,
            Flow::Branch(distance @ ..0) | Flow::Jump(Some(distance)) => {
                address = address.wrapping_add_signed(distance)
            }
            Flow::Return | Flow::Jump(None) => break,
            Flow::Next | Flow::Branch(_) | Flow::Call(_) => {}
        }
    }
    path
}
