//! Seeds that are the same on every machine and in every release.

use rand::SeedableRng;

/// The generator behind every drawn value. It is named, and not `StdRng`, so that its streams never change.
pub type Random = rand::rngs::Xoshiro256PlusPlus;

/// A seed, refined by everything that a stream may depend on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Seed(pub u64);

impl Seed {
    /// Another seed on each call, for choices that a kernel must not be able to foresee.
    pub fn unpredictable() -> Self {
        Self(std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0))
    }

    pub fn with(self, number: u64) -> Self {
        // SplitMix64's finaliser, applied to a combination that is not symmetric in its arguments.
        let mut bits = (self.0.rotate_left(23) ^ number).wrapping_add(0x9e37_79b9_7f4a_7c15);
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(bits ^ (bits >> 31))
    }

    pub fn with_text(self, text: &str) -> Self {
        self.with_bytes(text.as_bytes())
    }

    pub fn with_bytes(self, bytes: &[u8]) -> Self {
        bytes.chunks(8).fold(self.with(bytes.len() as u64), |seed, chunk| {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            seed.with(u64::from_le_bytes(word))
        })
    }

    pub fn random(self) -> Random {
        Random::seed_from_u64(self.0)
    }

    /// A number in [0, 1).
    pub fn fraction(self) -> f64 {
        (self.0 >> 11) as f64 / (1_u64 << 53) as f64
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn the_mixer_is_splitmix64() {
        // That generator's first output from the state 0.
        assert_eq!(Seed(0).with(0), Seed(0xe220_a839_7b1d_cdaf));
    }

    #[test]
    fn order_and_boundaries_matter() {
        let seeds = [
            Seed(1).with(2),
            Seed(2).with(1),
            Seed(0).with(1).with(2),
            Seed(0).with(2).with(1),
            Seed(0).with_text("ab").with_text("c"),
            Seed(0).with_text("a").with_text("bc"),
            Seed(0).with_text("abc"),
            Seed(0).with_text("abc\0"),
            Seed(0).with_text(""),
            Seed(0),
        ];
        assert_eq!(HashSet::from(seeds.map(|seed| seed.0)).len(), seeds.len());
    }

    #[test]
    fn a_fraction_stays_below_one() {
        assert_eq!(Seed(0).fraction(), 0.0);
        assert!(Seed(u64::MAX).fraction() < 1.0);
    }
}
