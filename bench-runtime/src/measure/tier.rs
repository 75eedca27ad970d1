//! The levels of x86-64's vector instructions, and which bits of `cpuid` announce them.

use serde::{Deserialize, Serialize};

use crate::base::display_as_in_json;

/// Names the tier that a program with replaced `cpuid`s is to see.
pub const TIER_VARIABLE: &str = "OPBENCH_MASK_ABOVE";
/// Takes the place of each `cpuid`. No processor has this instruction, and no compiler emits it.
pub const CPUID_STAND_IN: [u8; 2] = [0x0f, 0x36];

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    Sse2,
    Sse4,
    Avx,
    Fma,
    Avx2,
    Avx512,
    /// Nothing is masked.
    #[default]
    Native,
}

display_as_in_json!(Tier);

/// A leaf of `cpuid`, its subleaf if it has those, and the position of a register among eax, ebx, ecx and edx.
type Word = (u32, Option<u32>, usize);

const BASIC_ECX: Word = (1, None, 2);
const EXTENDED_EBX: Word = (7, Some(0), 1);
const AMD_ECX: Word = (0x8000_0001, None, 2);

/// The bits that each tier adds to the one below.
const FEATURES: [(Tier, Word, &[u32]); 15] = [
    // SSE3, SSSE3, SSE4.1, SSE4.2 and POPCNT; SSE4a.
    (Tier::Sse4, BASIC_ECX, &[0, 9, 19, 20, 23]),
    (Tier::Sse4, AMD_ECX, &[6]),
    // PCLMULQDQ, AES and AVX.
    (Tier::Avx, BASIC_ECX, &[1, 25, 28]),
    // FMA and F16C; BMI1; LZCNT.
    (Tier::Fma, BASIC_ECX, &[12, 29]),
    (Tier::Fma, EXTENDED_EBX, &[3]),
    (Tier::Fma, AMD_ECX, &[5]),
    // MOVBE; AVX2 and BMI2.
    (Tier::Avx2, BASIC_ECX, &[22]),
    (Tier::Avx2, EXTENDED_EBX, &[5, 8]),
    // AVX-512's F, DQ, CD, BW and VL, and ADX.
    (Tier::Avx512, EXTENDED_EBX, &[16, 17, 28, 30, 31, 19]),
    // IFMA, PF, ER and SHA.
    (Tier::Native, EXTENDED_EBX, &[21, 26, 27, 29]),
    // VBMI, VBMI2, GFNI, VAES, VPCLMULQDQ, VNNI, BITALG and VPOPCNTDQ.
    (Tier::Native, (7, Some(0), 2), &[1, 6, 8, 9, 10, 11, 12, 14]),
    // 4VNNIW, 4FMAPS, VP2INTERSECT, FP16 and AMX.
    (Tier::Native, (7, Some(0), 3), &[2, 3, 8, 23, 22, 24, 25]),
    // SHA-512, SM3, SM4, AVX-VNNI, BF16, AMX-FP16 and AVX-IFMA.
    (Tier::Native, (7, Some(1), 0), &[0, 1, 2, 4, 5, 21, 23]),
    // AVX-VNNI-INT8, AVX-NE-CONVERT, AMX-COMPLEX, AVX-VNNI-INT16, AVX10 and APX.
    (Tier::Native, (7, Some(1), 3), &[4, 5, 8, 10, 19, 21]),
    // XOP, FMA4 and TBM.
    (Tier::Native, AMD_ECX, &[11, 16, 21]),
];

impl Tier {
    /// In rising order, each with its name.
    pub const ALL: [(Self, &str); 7] = [
        (Self::Sse2, "sse2"),
        (Self::Sse4, "sse4"),
        (Self::Avx, "avx"),
        (Self::Fma, "fma"),
        (Self::Avx2, "avx2"),
        (Self::Avx512, "avx512"),
        (Self::Native, "native"),
    ];

    pub fn named(name: &[u8]) -> Option<Self> {
        Self::ALL.iter().find(|(_, it)| it.as_bytes().eq_ignore_ascii_case(name)).map(|it| it.0)
    }

    /// What a processor of this tier would answer, where this one gives these registers.
    pub fn masked(self, leaf: u32, subleaf: u32, mut registers: [u32; 4]) -> [u32; 4] {
        // A signal's stack is small, and in an unoptimised build has no room for copies of the table.
        for &(tier, (of_leaf, of_subleaf, register), bits) in &FEATURES {
            if tier > self && of_leaf == leaf && of_subleaf.is_none_or(|it| it == subleaf) {
                bits.iter().for_each(|bit| registers[register] &= !(1 << bit));
            }
        }
        registers
    }

    /// The bits of its widest vectors.
    pub fn vector_bits(self) -> u16 {
        match self {
            Self::Sse2 | Self::Sse4 => 128,
            Self::Avx | Self::Fma | Self::Avx2 => 256,
            Self::Avx512 | Self::Native => 512,
        }
    }

    pub fn is_on_this_machine(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        return match self {
            Self::Sse2 | Self::Native => true,
            Self::Sse4 => is_x86_feature_detected!("sse4.2"),
            Self::Avx => is_x86_feature_detected!("avx"),
            Self::Fma => is_x86_feature_detected!("fma"),
            Self::Avx2 => is_x86_feature_detected!("avx2"),
            Self::Avx512 => is_x86_feature_detected!("avx512vl"),
        };
        #[cfg(not(target_arch = "x86_64"))]
        return self == Self::Native;
    }

    /// The least tier that has all that the compiler was allowed to use anywhere.
    pub fn of_this_build() -> Self {
        match () {
            _ if cfg!(any(
                target_feature = "avx512vnni",
                target_feature = "avx512vbmi",
                target_feature = "avxvnni",
                target_feature = "gfni"
            )) =>
            {
                Self::Native
            }
            _ if cfg!(target_feature = "avx512f") => Self::Avx512,
            _ if cfg!(any(target_feature = "avx2", target_feature = "bmi2")) => Self::Avx2,
            _ if cfg!(any(target_feature = "fma", target_feature = "f16c")) => Self::Fma,
            _ if cfg!(target_feature = "avx") => Self::Avx,
            _ if cfg!(any(target_feature = "sse3", target_feature = "popcnt")) => Self::Sse4,
            _ => Self::Sse2,
        }
    }
}
