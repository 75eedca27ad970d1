//! Cuts a loop nest into planes.
//!
//! An input is *crossed* if it lies in memory along another axis than the output. Walking it in the
//! output's order would use one element of each cache line, so it is transposed into a buffer tile by tile.

use std::array;

use super::plan::{Axis, Nest, Pointers};
use super::rows::Plane;
use super::transpose::Transposition;
use crate::simd::{LINE, Simd};

/// The size of a tile. Longer rows stream better, but a tile of each operand has to stay in cache.
const TILE_BYTES: usize = 64 << 10;
/// The length of a tile's rows in a crossed input, where the shape allows.
const CROSSED_ROW_BYTES: usize = 256;
/// Rows shorter than this are computed column by column, in bands of `BAND_ROWS`.
const SHORT_ROW: usize = 8;
const BAND_ROWS: usize = 256;

/// Calls `compute` on planes that cover the nest once.
///
/// # Safety
/// The nest's inputs are readable.
pub(super) unsafe fn for_each_plane(simd: Simd, mut nest: Nest, compute: &dyn Fn(&Plane)) {
    let (along, down) = (nest.axes[0], nest.axes[1]);
    if along.len < SHORT_ROW && down.len > along.len {
        for_each_tile(&nest, [along.len, BAND_ROWS, 1], &mut |starts, [along, down, _]| {
            compute(&Plane { starts, along: down, down: along });
        });
        return;
    }
    let crossings = bring_crossings_inward(&mut nest);
    if crossings == [None; 3] || is_quicker_unstaged(simd, &nest, crossings) {
        let down = nest.axes[1];
        for_each_start(&nest.axes[2..], nest.starts, &mut |starts| {
            compute(&Plane { starts, along, down });
        });
    } else {
        // SAFETY: the caller's promise is passed on.
        unsafe { for_each_staged_plane(simd, &nest, crossings, compute) };
    }
}

/// Moves the axes along which crossed inputs lie to places 1 and 2, and returns each operand's place.
fn bring_crossings_inward(nest: &mut Nest) -> [Option<usize>; 3] {
    let mut free = 1;
    array::from_fn(|operand| {
        let step = |index: usize| nest.axes[index].steps[operand].unsigned_abs();
        let finest = (0..nest.axes.len())
            .filter(|&index| step(index) != 0)
            .min_by_key(|&index| step(index))?;
        if step(finest) >= step(0) {
            return None;
        }
        if finest < free {
            return Some(finest);
        }
        nest.axes[free..=finest].rotate_right(1);
        free += 1;
        Some(free - 1)
    })
}

/// Whether staging would only add a copy: it could use no vectors, and the lines stay cached anyway.
fn is_quicker_unstaged(simd: Simd, nest: &Nest, crossings: [Option<usize>; 3]) -> bool {
    let elements: usize = nest.axes.iter().map(|axis| axis.len).product();
    let fits = elements <= simd.caches.last / 4 / LINE
        && nest.axes[0].len <= simd.caches.second / 4 / LINE;
    fits && crossings.into_iter().enumerate().all(|(operand, crossing)| {
        let step = |index: usize| nest.axes[index].steps[operand].unsigned_abs();
        // Lines a large power of two apart would crowd into a few sets of the cache.
        crossing.is_none_or(|axis| {
            axis == 1 && step(1) > nest.size && !step(0).is_multiple_of(8 * LINE)
        })
    })
}

unsafe fn for_each_staged_plane(
    simd: Simd,
    nest: &Nest,
    crossings: [Option<usize>; 3],
    compute: &dyn Fn(&Plane),
) {
    let tile = tile_shape(nest, crossings.contains(&Some(2)));
    // An odd number of lines for each row spreads a column over all of the cache's sets.
    let pitch = ((tile[0] * nest.size).div_ceil(LINE) | 1) * LINE;
    let buffer_steps = [nest.size, pitch, pitch * (tile[1] | 1)];
    let buffer_len = buffer_steps[2] * tile[2];
    let mut buffers =
        Vec::<u8>::with_capacity(crossings.iter().flatten().count() * buffer_len + LINE);
    let first_buffer = buffers.as_mut_ptr().wrapping_add(buffers.as_ptr().align_offset(LINE));

    for_each_tile(nest, tile, &mut |mut starts, mut axes| {
        let mut buffer = first_buffer;
        for (operand, crossing) in crossings.into_iter().enumerate() {
            let Some(cross) = crossing else { continue };
            let layers = 3 - cross;
            for layer in 0..axes[layers].len {
                let transposition = Transposition {
                    source: axes[layers].advance(starts, layer)[operand],
                    source_steps: [axes[0].steps[operand], axes[cross].steps[operand]],
                    target: buffer.wrapping_add(layer * buffer_steps[layers]),
                    target_pitch: buffer_steps[cross],
                    lens: [axes[0].len, axes[cross].len],
                };
                // SAFETY: the source is a layer of this tile, and the buffer has room for a whole tile.
                unsafe { transposition.run(simd, nest.size) };
            }
            starts[operand] = buffer;
            for (axis, step) in axes.iter_mut().zip(buffer_steps) {
                axis.steps[operand] = step as isize;
            }
            buffer = buffer.wrapping_add(buffer_len);
        }
        let [along, down, layers] = axes;
        for layer in 0..layers.len {
            compute(&Plane { starts: layers.advance(starts, layer), along, down });
        }
    });
}

/// A tile's size on the three innermost axes. What a short axis leaves goes to the others.
fn tile_shape(nest: &Nest, has_two_crossings: bool) -> [usize; 3] {
    let [along, down, layers] = array::from_fn(|index| nest.axes[index].len);
    let room = TILE_BYTES / nest.size;
    let (down_len, layer_count) = if has_two_crossings {
        let side = (LINE / nest.size).clamp(8, 32);
        (down.min(side), layers.min(side))
    } else {
        (down.min(CROSSED_ROW_BYTES / nest.size), 1)
    };
    let along = along.min((room / (down_len * layer_count)).next_multiple_of(16));
    [along, down.min((room / (along * layer_count) / 16 * 16).max(down_len)), layer_count]
}

/// Visits blocks of at most `tile` elements on the three innermost axes.
fn for_each_tile(nest: &Nest, tile: [usize; 3], visit: &mut dyn FnMut(Pointers, [Axis; 3])) {
    let cuts = |index: usize, starts: Pointers| {
        let axis = nest.axes[index];
        (0..axis.len).step_by(tile[index]).map(move |first| {
            (axis.advance(starts, first), Axis { len: tile[index].min(axis.len - first), ..axis })
        })
    };
    for_each_start(&nest.axes[3..], nest.starts, &mut |starts| {
        for (starts, layers) in cuts(2, starts) {
            for (starts, down) in cuts(1, starts) {
                for (starts, along) in cuts(0, starts) {
                    visit(starts, [along, down, layers]);
                }
            }
        }
    });
}

fn for_each_start(axes: &[Axis], starts: Pointers, visit: &mut dyn FnMut(Pointers)) {
    let Some((outer, inner)) = axes.split_last() else { return visit(starts) };
    for index in 0..outer.len {
        for_each_start(inner, outer.advance(starts, index), visit);
    }
}
