//! Loops that move data, or multiply and add, as fast as one core can.

use std::hint::black_box;

use opbench_kernels::DType;

use super::machine::read;

/// Goes once over a buffer, and returns the bytes that it has read and written.
pub(super) type Stream = fn(&mut [u8]) -> usize;

/// Which mix of loads and stores is the fastest depends on the processor and on the level of cache.
pub(super) const STREAMS: [Stream; 6] = [
    |bytes| {
        read(bytes);
        bytes.len()
    },
    |bytes| {
        black_box(&mut *bytes).fill(1);
        bytes.len()
    },
    |bytes| {
        let half = bytes.len() / 2;
        black_box(bytes).copy_within(..half, half);
        2 * half
    },
    |bytes| with_widest_vectors(bytes, Mix::Read),
    |bytes| with_widest_vectors(bytes, Mix::Update),
    |bytes| with_widest_vectors(bytes, Mix::Combine),
];

#[derive(Clone, Copy)]
enum Mix {
    Read,
    /// Reads and writes the same bytes.
    Update,
    /// Reads two parts, and writes a third.
    Combine,
}

/// No byte becomes zero, which would end [`read`] early.
#[inline(always)]
fn stream(bytes: &mut [u8], mix: Mix) -> usize {
    let (lines, _) = bytes.as_chunks_mut::<256>();
    let words: &mut [u64] = bytemuck::cast_slice_mut(lines.as_flattened_mut());
    let third = words.len() / 3 / 8 * 8;
    match mix {
        Mix::Read => {
            black_box(words.iter().fold(0, |sum, word| sum | word));
            size_of_val(words)
        }
        Mix::Update => {
            let mask = black_box(1);
            words.iter_mut().for_each(|word| *word |= mask);
            2 * size_of_val(words)
        }
        Mix::Combine => {
            let (results, sources) = words.split_at_mut(third);
            let pairs = sources.iter().zip(&sources[third..]);
            results.iter_mut().zip(pairs).for_each(|(result, (a, b))| *result = a | b);
            3 * size_of_val(results)
        }
    }
}

#[cfg(target_arch = "x86_64")]
fn with_widest_vectors(bytes: &mut [u8], mix: Mix) -> usize {
    #[target_feature(enable = "avx512f")]
    fn with_avx512(bytes: &mut [u8], mix: Mix) -> usize {
        stream(bytes, mix)
    }
    #[target_feature(enable = "avx2")]
    fn with_avx2(bytes: &mut [u8], mix: Mix) -> usize {
        stream(bytes, mix)
    }
    match () {
        // SAFETY: the processor has the feature.
        _ if is_x86_feature_detected!("avx512f") => unsafe { with_avx512(bytes, mix) },
        // SAFETY: as above.
        _ if is_x86_feature_detected!("avx2") => unsafe { with_avx2(bytes, mix) },
        _ => stream(bytes, mix),
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn with_widest_vectors(bytes: &mut [u8], mix: Mix) -> usize {
    stream(bytes, mix)
}

/// Makes `rounds` rounds of independent multiply-adds, and returns their floating-point operations.
/// `dtype` is `f64` or `f32`, or a narrower type, for which `f32` stands in if the processor lacks it.
pub(super) fn multiply_and_add(dtype: DType, rounds: u64) -> u64 {
    #[cfg(target_arch = "x86_64")]
    if let Some(operations) = x86_multiply_and_add(dtype, rounds) {
        return operations;
    }
    // Each array fills twelve registers of 128 bits.
    macro_rules! in_plain_code {
        ($sums:expr) => {{
            let (mut sums, factor) = black_box(($sums, 1.0));
            for _ in 0..rounds {
                sums.iter_mut().for_each(|sum| {
                    *sum = if cfg!(target_arch = "aarch64") {
                        sum.mul_add(factor, factor)
                    } else {
                        *sum * factor + factor
                    }
                });
            }
            2 * black_box(sums).len() as u64 * rounds
        }};
    }
    if dtype == DType::F64 { in_plain_code!([0.0_f64; 24]) } else { in_plain_code!([0.0_f32; 48]) }
}

/// In assembly, so that the peak does not depend on how opbench is optimised.
#[cfg(target_arch = "x86_64")]
fn x86_multiply_and_add(dtype: DType, rounds: u64) -> Option<u64> {
    /// Enough independent sums to hide the latency of two units.
    const SUMS: u64 = 14;
    macro_rules! repeat {
        ($instruction:literal, $register:literal, $operations:expr) => {{
            // SAFETY: the caller of this macro has checked for the instruction. The code touches no memory,
            // and only the vector registers that a call may change.
            unsafe {
                std::arch::asm!(
                    "vzeroall",
                    "2:",
                    ".irp sum, 0,1,2,3,4,5,6,7,8,9,10,11,12,13",
                    concat!($instruction, " ", $register, "\\sum, ", $register, "14, ", $register, "15"),
                    ".endr",
                    "dec rcx",
                    "jnz 2b",
                    "vzeroupper",
                    inout("rcx") rounds.max(1) => _,
                    clobber_abi("C"),
                    options(nomem, nostack),
                );
            }
            Some(SUMS * $operations * rounds)
        }};
    }
    let has_avx512 = is_x86_feature_detected!("avx512f");
    match dtype {
        DType::F16 if is_x86_feature_detected!("avx512fp16") => repeat!("vfmadd231ph", "zmm", 64),
        DType::Bf16 if is_x86_feature_detected!("avx512bf16") => repeat!("vdpbf16ps", "zmm", 64),
        DType::F64 if has_avx512 => repeat!("vfmadd231pd", "zmm", 16),
        _ if has_avx512 => repeat!("vfmadd231ps", "zmm", 32),
        _ if !is_x86_feature_detected!("fma") => None,
        DType::F64 => repeat!("vfmadd231pd", "ymm", 8),
        _ => repeat!("vfmadd231ps", "ymm", 16),
    }
}

#[cfg(test)]
#[test]
fn no_stream_writes_a_zero_or_counts_more_than_it_can_move() {
    let mut buffer = super::machine::written(10_000);
    for stream in STREAMS {
        assert!((9_000..=20_000).contains(&stream(&mut buffer)));
        assert!(!buffer.contains(&0));
    }
    let [single, double] = [DType::F32, DType::F64].map(|dtype| multiply_and_add(dtype, 10));
    assert!(single == 2 * double && double > 0);
}
