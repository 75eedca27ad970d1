//! GGUF's types of tensor, and the values that their blocks stand for.

use opbench_kernels::{Buffer, DType, f16};
use rayon::prelude::*;

/// How a tensor's values are stored.
#[derive(Clone, Copy)]
pub(super) enum Encoding {
    Plain(DType),
    Blocks(&'static BlockType),
}

pub(crate) struct BlockType {
    code: u32,
    /// In lower case, such as `q4_0`.
    pub(crate) name: &'static str,
    pub(crate) values: usize,
    pub(crate) bytes: usize,
    decode: Option<Decode>,
}

/// Fills the values of one block.
type Decode = fn(&[u8], &mut [f32]);

const fn of(
    code: u32,
    name: &'static str,
    [values, bytes]: [usize; 2],
    decode: Option<Decode>,
) -> BlockType {
    BlockType { code, name, values, bytes, decode }
}

const BLOCK_TYPES: &[BlockType] = &[
    of(2, "q4_0", [32, 18], Some(q4_0)),
    of(3, "q4_1", [32, 20], Some(q4_1)),
    of(6, "q5_0", [32, 22], Some(q5_0)),
    of(7, "q5_1", [32, 24], Some(q5_1)),
    of(8, "q8_0", [32, 34], Some(q8_0)),
    of(10, "q2_k", [256, 84], Some(q2_k)),
    of(11, "q3_k", [256, 110], Some(q3_k)),
    of(12, "q4_k", [256, 144], Some(q4_k)),
    of(13, "q5_k", [256, 176], Some(q5_k)),
    of(14, "q6_k", [256, 210], Some(q6_k)),
    of(15, "q8_k", [256, 292], None),
    of(16, "iq2_xxs", [256, 66], None),
    of(17, "iq2_xs", [256, 74], None),
    of(18, "iq3_xxs", [256, 98], None),
    of(19, "iq1_s", [256, 50], None),
    of(20, "iq4_nl", [32, 18], None),
    of(21, "iq3_s", [256, 110], None),
    of(22, "iq2_s", [256, 82], None),
    of(23, "iq4_xs", [256, 136], None),
    of(29, "iq1_m", [256, 56], None),
    of(34, "tq1_0", [256, 54], None),
    of(35, "tq2_0", [256, 66], None),
    of(39, "mxfp4", [32, 17], None),
];

impl Encoding {
    pub(super) fn of(code: u32) -> Option<Self> {
        Some(Self::Plain(match code {
            0 => DType::F32,
            1 => DType::F16,
            24 => DType::I8,
            25 => DType::I16,
            26 => DType::I32,
            27 => DType::I64,
            28 => DType::F64,
            30 => DType::Bf16,
            _ => return BLOCK_TYPES.iter().find(|it| it.code == code).map(Self::Blocks),
        }))
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Plain(dtype) => dtype.name(),
            Self::Blocks(blocks) => blocks.name,
        }
    }
}

impl BlockType {
    /// Whether GGUF has a type of this name, in blocks or not.
    pub(crate) fn is_known(name: &str) -> bool {
        BLOCK_TYPES.iter().any(|it| it.name == name)
            || DType::ALL.iter().any(|it| it.name() == name)
    }

    /// Those whose values can be read.
    pub(crate) fn readable() -> impl Iterator<Item = &'static Self> {
        BLOCK_TYPES.iter().filter(|it| it.decode.is_some())
    }

    /// The values of whole blocks. `None` unless the type is readable.
    pub(crate) fn decoded(&self, bytes: &[u8]) -> Option<Buffer<f32>> {
        let decode = self.decode?;
        let mut values = Buffer::zeros(bytes.len() / self.bytes * self.values);
        let pairs = bytes.par_chunks_exact(self.bytes).zip(values.par_chunks_mut(self.values));
        pairs.with_min_len(4096).for_each(|(block, values)| decode(block, values));
        Some(values)
    }
}

fn half(block: &[u8], at: usize) -> f32 {
    f16::from_le_bytes([block[at], block[at + 1]]).to_f32()
}

fn fill(values: &mut [f32], value: impl Fn(usize) -> f32) {
    values.iter_mut().enumerate().for_each(|(at, it)| *it = value(at));
}

/// Code number `at`, of `bits` bits. Each run of `run` bytes holds its first codes in the lowest bits of each byte,
/// the next ones in the bits above, and so on.
fn code(bytes: &[u8], bits: usize, run: usize, at: usize) -> u8 {
    let in_run = run * 8 / bits;
    bytes[at / in_run * run + at % run] >> (at % in_run / run * bits) & ((1 << bits) - 1)
}

fn q4_0(block: &[u8], values: &mut [f32]) {
    let scale = half(block, 0);
    fill(values, |at| scale * (f32::from(code(&block[2..], 4, 16, at)) - 8.0));
}

fn q4_1(block: &[u8], values: &mut [f32]) {
    let [scale, least] = [0, 2].map(|at| half(block, at));
    fill(values, |at| scale * f32::from(code(&block[4..], 4, 16, at)) + least);
}

/// The top bits of all codes come first.
fn five_bits(bytes: &[u8], at: usize) -> f32 {
    f32::from(code(bytes, 1, 1, at) << 4 | code(&bytes[4..], 4, 16, at))
}

fn q5_0(block: &[u8], values: &mut [f32]) {
    let scale = half(block, 0);
    fill(values, |at| scale * (five_bits(&block[2..], at) - 16.0));
}

fn q5_1(block: &[u8], values: &mut [f32]) {
    let [scale, least] = [0, 2].map(|at| half(block, at));
    fill(values, |at| scale * five_bits(&block[4..], at) + least);
}

fn q8_0(block: &[u8], values: &mut [f32]) {
    let scale = half(block, 0);
    fill(values, |at| scale * f32::from(block[2 + at] as i8));
}

fn q2_k(block: &[u8], values: &mut [f32]) {
    let [scale, depth] = [80, 82].map(|at| half(block, at));
    fill(values, |at| {
        let [of_scale, of_depth] = [block[at / 16] & 15, block[at / 16] >> 4].map(f32::from);
        scale * of_scale * f32::from(code(&block[16..], 2, 32, at)) - depth * of_depth
    });
}

fn q3_k(block: &[u8], values: &mut [f32]) {
    let scale = half(block, 108);
    fill(values, |at| {
        let factor = code(&block[104..], 2, 4, at / 16) << 4 | code(&block[96..], 4, 8, at / 16);
        let own = code(block, 1, 32, at) << 2 | code(&block[32..], 2, 32, at);
        scale * (f32::from(factor) - 32.0) * (f32::from(own) - 4.0)
    });
}

/// Q4_K and Q5_K start alike: a scale, a depth, and a factor of 6 bits for each of them in every 32 values.
fn with_factors(block: &[u8], values: &mut [f32], own: impl Fn(usize) -> u8) {
    let [scale, depth] = [0, 2].map(|at| half(block, at));
    let factor = |which: usize, part: usize| {
        let byte = block[4 + 4 * which + part % 4];
        f32::from(if part < 4 {
            byte & 63
        } else {
            byte >> 6 << 4 | block[8 + part] >> (4 * which) & 15
        })
    };
    fill(values, |at| scale * factor(0, at / 32) * f32::from(own(at)) - depth * factor(1, at / 32));
}

fn q4_k(block: &[u8], values: &mut [f32]) {
    with_factors(block, values, |at| code(&block[16..], 4, 32, at));
}

fn q5_k(block: &[u8], values: &mut [f32]) {
    with_factors(block, values, |at| {
        code(&block[16..], 1, 32, at) << 4 | code(&block[48..], 4, 32, at)
    });
}

fn q6_k(block: &[u8], values: &mut [f32]) {
    let scale = half(block, 208);
    fill(values, |at| {
        let own = code(&block[128..], 2, 32, at) << 4 | code(block, 4, 64, at);
        scale * f32::from(block[192 + at / 16] as i8) * (f32::from(own) - 32.0)
    });
}
