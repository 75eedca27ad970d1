use std::array;

use super::*;
use crate::simd::Simd;
use crate::strided::testing::noise;

/// Compares each operation with what it means for single lanes.
fn check<const N: usize, W: Words<N>>(zero: W) {
    let mut words = noise(0).map(|bits| bits as u32);
    let mut next = || words.next().unwrap();
    for _ in 0..2000 {
        let a: [u32; N] = array::from_fn(|_| next());
        let bits = next() % (1 << N);
        let is_set = |lane: usize| bits >> lane & 1 == 1;
        let b: [u32; N] = array::from_fn(|lane| if is_set(lane) { a[lane] } else { !a[lane] ^ 1 });
        let other: [u32; N] = array::from_fn(|_| next());
        let [x, y, z] = [a, b, other].map(|lanes| zero.load(&lanes));
        let each = |f: fn(u32, u32) -> u32| array::from_fn(|lane| f(a[lane], other[lane]));

        assert_eq!(zero.bits(x.equals(y)), bits);
        assert_eq!(x.min(z).lanes::<u32>(), each(Ord::min));
        assert_eq!(x.max(z).lanes::<u32>(), each(Ord::max));
        assert_eq!(x.plus(z).lanes::<u32>(), each(u32::wrapping_add));
        let replaced = array::from_fn(|lane| if is_set(lane) { other[lane] } else { a[lane] });
        assert_eq!(x.replace(zero.mask(bits), z).lanes::<u32>(), replaced);
        let shuffled = x.shuffle(|lane| other[lane] as usize);
        assert_eq!(shuffled.lanes::<u32>(), other.map(|source| a[source as usize % N]));
        let chosen = Vec::from_iter((0..N).filter(|&lane| is_set(lane)).map(|lane| a[lane]));
        assert_eq!(x.compress(bits).lanes::<u32>()[..chosen.len()], chosen);
        let [p, q] = [a, other].map(|lanes| lanes.map(|lane| lane as f32));
        let sums = zero.load(&p).plus_floats(zero.load(&q));
        assert_eq!(sums.lanes::<f32>(), array::from_fn(|lane| p[lane] + q[lane]));
    }
}

#[test]
fn every_operation_matches_plain_code() {
    check(plain::Plain([0; 16]));
    if with_words!(Simd::best(), zero => check(zero)).is_none() {
        eprintln!("skipped: this CPU has no vectors of words");
    }
    #[cfg(target_arch = "x86_64")]
    match sixteen(Simd::best()) {
        Some(zero) => check(zero),
        None => eprintln!("skipped in part: this CPU has no AVX-512"),
    }
}
