//! Two of GGUF's quantized formats. A block holds 32 weights as small whole numbers, and one scale for them.

use std::array::from_fn;

use opbench::prelude::f16;

pub(crate) const BLOCK: usize = 32;

pub(crate) trait Block: Copy + Sync {
    fn new(values: &[f32; BLOCK]) -> Self;
    fn scale(&self) -> f16;
    fn codes(&self) -> [i8; BLOCK];
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Q8_0 {
    scale: f16,
    pub(crate) codes: [i8; BLOCK],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Q4_0 {
    scale: f16,
    /// Each code plus 8. The first half lies in the low bits, and the second in the high ones.
    pub(crate) nibbles: [u8; BLOCK / 2],
}

pub(crate) fn quantize<B: Block>(values: &[f32]) -> Vec<B> {
    values.as_chunks().0.iter().map(B::new).collect()
}

pub(crate) fn dequantize<B: Block>(blocks: &[B]) -> Vec<f32> {
    let values = |block: &B| {
        let scale = block.scale().to_f32();
        block.codes().map(|code| scale * f32::from(code))
    };
    Vec::from_iter(blocks.iter().map(values)).into_flattened()
}

/// The codes of 8 bits, and their scale.
#[inline(always)]
pub(crate) fn to_bytes(values: &[f32; BLOCK]) -> ([i8; BLOCK], f32) {
    // Adding this rounds to a whole number, and leaves that number in the lowest bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    let top = f32::from_bits(values.iter().fold(0, |top, it| it.abs().to_bits().max(top)));
    let factor = 127.0 / top.max(1e-30);
    (from_fn(|at| (values[at] * factor + ROUNDER).to_bits() as i8), top / 127.0)
}

impl Block for Q8_0 {
    fn new(values: &[f32; BLOCK]) -> Self {
        let (codes, scale) = to_bytes(values);
        Self { scale: f16::from_f32(scale), codes }
    }

    #[inline(always)]
    fn scale(&self) -> f16 {
        self.scale
    }

    #[inline(always)]
    fn codes(&self) -> [i8; BLOCK] {
        self.codes
    }
}

impl Block for Q4_0 {
    /// The value that is furthest from zero gets the code -8.
    fn new(values: &[f32; BLOCK]) -> Self {
        let furthest =
            values.iter().fold(0.0_f32, |top, &it| if it.abs() > top.abs() { it } else { top });
        let factor = if furthest == 0.0 { 0.0 } else { -8.0 / furthest };
        let nibble = |at: usize| ((values[at] * factor + 8.5) as u8).min(15);
        Self {
            scale: f16::from_f32(furthest / -8.0),
            nibbles: from_fn(|at| nibble(at) | nibble(at + BLOCK / 2) << 4),
        }
    }

    #[inline(always)]
    fn scale(&self) -> f16 {
        self.scale
    }

    #[inline(always)]
    fn codes(&self) -> [i8; BLOCK] {
        let mut codes = [0; BLOCK];
        for (at, byte) in self.nibbles.into_iter().enumerate() {
            codes[at] = (byte & 15) as i8 - 8;
            codes[at + BLOCK / 2] = (byte >> 4) as i8 - 8;
        }
        codes
    }
}
