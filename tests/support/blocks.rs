//! Stands for a library of quantized kernels, which knows nothing of opbench.

use opbench::prelude::f16;

/// GGUF's Q4_0.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Nibbles {
    pub(crate) scale: f16,
    pub(crate) codes: [u8; 16],
}

/// It has padding, and not all bytes are valid for it.
#[derive(Clone, Copy)]
pub(crate) struct Bytes {
    pub(crate) scale: f32,
    pub(crate) codes: [i8; 32],
    is_zero: bool,
}

impl Nibbles {
    pub(crate) fn value(&self, at: usize) -> f32 {
        (f32::from(self.codes[at % 16] >> (at / 16 * 4) & 15) - 8.0) * self.scale.to_f32()
    }
}

impl Bytes {
    pub(crate) fn new(values: &[f32], round: fn(f32) -> f32) -> Self {
        let scale = largest(values) / 127.0;
        let codes = std::array::from_fn(|at| round(values[at] / scale) as i8);
        Self { scale, codes, is_zero: codes == [0; 32] }
    }

    pub(crate) fn value(&self, at: usize) -> f32 {
        if self.is_zero { 0.0 } else { f32::from(self.codes[at]) * self.scale }
    }
}

fn largest(values: &[f32]) -> f32 {
    values.iter().fold(1e-30, |top, it| top.max(it.abs()))
}

pub(crate) fn to_nibbles(values: &[f32]) -> Vec<Nibbles> {
    let block = |values: &[f32]| {
        let scale = largest(values) / 7.0;
        let code = |at: usize| (values[at] / scale + 8.5) as u8;
        Nibbles {
            scale: f16::from_f32(scale),
            codes: std::array::from_fn(|at| code(at) | code(at + 16) << 4),
        }
    };
    values.chunks_exact(32).map(block).collect()
}

pub(crate) fn from_nibbles(blocks: &[Nibbles]) -> Vec<f32> {
    blocks.iter().flat_map(|block| (0..32).map(|at| block.value(at))).collect()
}

pub(crate) fn to_bytes(values: &[f32]) -> Vec<Bytes> {
    values.chunks_exact(32).map(|it| Bytes::new(it, f32::round)).collect()
}

pub(crate) fn from_bytes(blocks: &[Bytes]) -> Vec<f32> {
    blocks.iter().flat_map(|block| (0..32).map(|at| block.value(at))).collect()
}

pub(crate) fn product(w: &[Nibbles], x: &[f32]) -> Vec<f32> {
    let dot = |row: &[Nibbles]| (0..x.len()).map(|at| row[at / 32].value(at % 32) * x[at]).sum();
    w.chunks(x.len() / 32).map(dot).collect()
}
