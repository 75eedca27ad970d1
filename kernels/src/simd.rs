//! Run-time choice of the instruction set.

use std::fmt;
use std::sync::LazyLock;

/// An instruction set for which the CPU kernels are compiled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum SimdLevel {
    /// Whatever the compiler makes of plain code for the build's target.
    Portable,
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
            Self::Avx2 => "AVX2",
            Self::Avx512 => "AVX-512",
        })
    }
}

/// Proof that this CPU has a level's instructions.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Simd(SimdLevel);

impl Simd {
    #[inline]
    pub(crate) fn best() -> Self {
        static BEST: LazyLock<SimdLevel> = LazyLock::new(detect);
        Self(*BEST)
    }

    /// Every level that this CPU can run, so that tests reach each path.
    #[cfg(test)]
    pub(crate) fn available() -> impl Iterator<Item = Self> {
        [SimdLevel::Portable, SimdLevel::Avx2, SimdLevel::Avx512]
            .into_iter()
            .filter(|&level| level <= Self::best().0)
            .map(Self)
    }

    #[inline]
    pub(crate) fn level(self) -> SimdLevel {
        self.0
    }

    /// This level, lowered to `level` if it is above.
    #[inline]
    pub(crate) fn at_most(self, level: SimdLevel) -> Self {
        Self(self.0.min(level))
    }

    /// Runs `work` compiled for this level. Only inlined code gains, so mark it `#[inline(always)]`.
    #[inline]
    pub(crate) fn run<R>(self, work: impl FnOnce() -> R) -> R {
        match self.0 {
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
fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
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
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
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

/// From this size on, an array that is read at random is worth prefetching.
pub(crate) const PREFETCH_FROM_BYTES: usize = 2 << 20;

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
    SimdLevel::Portable
}
