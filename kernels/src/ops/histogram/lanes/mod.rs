//! The operations on vectors of bytes that [`planes`](super::planes) needs, for each instruction set.

#[cfg(target_arch = "x86_64")]
pub(super) mod avx2;
#[cfg(target_arch = "x86_64")]
pub(super) mod avx512;
#[cfg(target_arch = "aarch64")]
pub(super) mod neon;

/// A vector of bytes.
///
/// Values come only from `zero` and `load`, whose callers vouch for the CPU. So a value proves that its
/// instructions exist, and the other methods are safe.
pub(super) trait Lanes: Copy {
    /// # Safety
    /// The CPU has this type's instructions.
    unsafe fn zero() -> Self;
    /// # Safety
    /// As for `zero`, and a vector's worth of bytes is readable.
    unsafe fn load(from: *const u8) -> Self;

    /// A table for `look_up`.
    fn table(self, bytes: &u128) -> Self;
    /// The `i32` lanes of both vectors as `i16`, saturated, in some order.
    fn pack_to_words(self, other: Self) -> Self;
    /// The `u16` lanes of both vectors as `u8`, saturated, in some order.
    fn pack_to_bytes(self, other: Self) -> Self;
    /// The low and the high half of each byte.
    fn nibbles(self) -> (Self, Self);
    /// The byte of this 16-byte table at each index.
    fn look_up(self, indices: Self) -> Self;
    /// `self ^ (a & b)`.
    fn xor_and(self, a: Self, b: Self) -> Self;
    /// Adds `a` and `b` to each bit, and returns the carries.
    fn add(&mut self, a: Self, b: Self) -> Self;
    /// The bits that fall from 1 to 0 on the way from `self` through `middle` to `last`.
    fn falls(self, middle: Self, last: Self) -> Self;
    /// How many bytes have this bit set.
    fn count_bit(self, bit: usize) -> u32;
}
