//! Run-time choice of the instruction set.

mod partial;
mod stream;
pub(crate) mod vector;
pub(crate) mod words;

use std::fmt;
use std::sync::LazyLock;

pub(crate) use self::partial::{load_padded, store_cut};
pub(crate) use self::stream::Stream;
pub(crate) use self::vector::{LANES, Vector, with_vector};
pub(crate) use self::words::{Words, with_words};
use crate::{Caches, Element};

/// An instruction set for which the CPU kernels are compiled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum SimdLevel {
    /// Whatever the compiler makes of plain code for the build's target.
    Portable,
    /// NEON, on 64-bit Arm.
    Neon,
    /// AVX2 with FMA, BMI2 and POPCNT.
    Avx2,
    /// AVX-512 F, BW, DQ and VL, and all that `Avx2` has.
    Avx512,
}

impl SimdLevel {
    /// The level that the kernels use: the best that this CPU has.
    #[inline]
    pub fn detected() -> Self {
        Simd::best().level()
    }
}

impl fmt::Display for SimdLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Portable => "portable",
            Self::Neon => "NEON",
            Self::Avx2 => "AVX2",
            Self::Avx512 => "AVX-512",
        })
    }
}

/// Proof that this CPU has a level's instructions, and the caches that a kernel should plan for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Simd {
    level: SimdLevel,
    pub(crate) caches: &'static Caches,
}

impl Simd {
    #[inline]
    pub(crate) fn best() -> Self {
        static BEST: LazyLock<Simd> =
            LazyLock::new(|| Simd { level: detect(), caches: Caches::detected() });
        *BEST
    }

    /// Every level that this CPU can run with tiny caches, and then the best with those of a tiny Xeon
    /// and with the real ones. So tests reach each path.
    #[cfg(test)]
    pub(crate) fn available() -> impl Iterator<Item = Self> {
        use SimdLevel::*;
        let best = Self::best();
        [Portable, Neon, Avx2, Avx512]
            .into_iter()
            .filter(move |&level| level == best.level || level < best.level && level != Neon)
            .map(|level| Self { level, caches: &Caches::TINY })
            .chain([Self { caches: &Caches::TINY_XEON, ..best }, best])
    }

    #[inline]
    pub(crate) fn level(self) -> SimdLevel {
        self.level
    }

    #[inline]
    pub(crate) fn at_most_avx2(self) -> Self {
        Self { level: self.level.min(SimdLevel::Avx2), ..self }
    }

    /// Runs `work` compiled for this level. Only inlined code gains, so mark it `#[inline(always)]`.
    #[inline]
    pub(crate) fn run<R>(self, work: impl FnOnce() -> R) -> R {
        match self.level {
            // SAFETY: a `Simd` only ever holds a level that was detected.
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx512 => unsafe { with_avx512(work) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx2 => unsafe { with_avx2(work) },
            _ => work(),
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx2,fma,bmi1,bmi2,popcnt")]
pub(crate) fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
pub(crate) fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// The size of a cache line in bytes.
pub(crate) const LINE: usize = 64;

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and changes nothing that a program can see.
    unsafe {
        std::arch::asm!(
            "prfm pldl1keep, [{}]",
            in(reg) address,
            options(nostack, preserves_flags, readonly),
        );
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}

/// Defines safe methods whose bodies use the intrinsics of a type of vector.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! proven {
    ($(fn $name:ident($($argument:tt)*) -> $result:ty $body:block)+) => {$(
        #[inline(always)]
        fn $name($($argument)*) -> $result {
            // SAFETY: a value of the type proves that the CPU has the instructions.
            unsafe { $body }
        }
    )+};
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(crate) use proven;

/// Unsigned integers as `usize`.
///
/// Loops that look values up are bound by their loads, so several integers are read at once.
#[inline(always)]
pub(crate) fn indices<T: Element>(integers: &[T; LANES]) -> [usize; LANES] {
    let (words, _) = bytemuck::cast_slice::<T, u8>(integers).as_chunks();
    let bits = 8 * size_of::<T>();
    let mut indices = [0; LANES];
    for (lane, index) in indices.iter_mut().enumerate() {
        let word = u64::from_ne_bytes(words[lane * bits / 64]);
        let before = lane * bits % 64;
        let shift = if cfg!(target_endian = "little") { before } else { 64 - bits - before };
        *index = (word >> shift & u64::MAX >> (64 - bits)) as usize;
    }
    indices
}

/// Runs a block at a SIMD level, with a constant that says if the level has a fused multiply-add.
macro_rules! with_fma {
    ($simd:expr, $fused:ident => $body:block) => {
        if $simd.level() == $crate::SimdLevel::Portable {
            const $fused: bool = cfg!(target_arch = "aarch64");
            $body
        } else {
            const $fused: bool = true;
            $simd.run(
                #[inline(always)]
                move || $body,
            )
        }
    };
}
pub(crate) use with_fma;

/// Asks for the cache lines of `slice[start..][..len]`, which need not be in bounds.
#[inline(always)]
pub(crate) fn prefetch_run<T>(slice: &[T], start: usize, len: usize) {
    for line in 0..(len * size_of::<T>()).div_ceil(LINE) {
        prefetch(slice.as_ptr().wrapping_add(start).wrapping_byte_add(LINE * line));
    }
}

fn detect() -> SimdLevel {
    #[cfg(target_arch = "x86_64")]
    {
        macro_rules! has {
            ($($feature:tt),+) => { $(is_x86_feature_detected!($feature))&&+ };
        }
        if has!("avx2", "fma", "bmi1", "bmi2", "popcnt") {
            let wide = has!("avx512f", "avx512bw", "avx512dq", "avx512vl");
            return if wide { SimdLevel::Avx512 } else { SimdLevel::Avx2 };
        }
    }
    let has_neon = cfg!(all(target_arch = "aarch64", target_feature = "neon"));
    if has_neon && cfg!(target_endian = "little") { SimdLevel::Neon } else { SimdLevel::Portable }
}

#[cfg(all(test, target_arch = "aarch64"))]
#[test]
fn the_tests_reach_neon_and_portable_code() {
    let levels = Vec::from_iter(Simd::available().map(Simd::level).take(2));
    assert_eq!(levels, [SimdLevel::Portable, SimdLevel::Neon]);
}
