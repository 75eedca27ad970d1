use super::*;
use crate::ops::coalesce::coalesce;
use crate::sparse::testing::{Random, for_layouts, with_threads, written};
use crate::sparse::{Coo, Layout};
use crate::{Buffer, f16};

fn check(random: &mut Random, x: &impl SparseTensor<f64>) {
    let (expected, stored) = (reference(x).unwrap(), x.values().len());
    let len = expected.len();
    let cotangent = random.values(len);
    let gradient = vjp_reference(x, &cotangent).unwrap();
    for simd in Simd::available() {
        assert!(written(len, |out| cpu::scatter(simd, x, x.values(), out).unwrap()) == expected);
        assert!(written(stored, |out| gather::gather(simd, x, &cotangent, out)) == gradient);
    }
    let tangent = random.values(stored);
    let d_out = written(len, |out| jvp(x, &tangent, out).unwrap());
    let pairing = crate::sparse::testing::pairing;
    assert_eq!(pairing(&d_out, &cotangent), pairing(&tangent, &gradient));
}

fn check_formats(random: &mut Random, shape: &[usize], layout: Layout, nse: usize) {
    let (bcoo, coo) =
        (random.bcoo::<u32>(shape, layout, nse), random.coo::<_, u64>(shape, layout.n_sparse, nse));
    check(random, &bcoo);
    check(random, &coo);
    check(random, &coalesce(&coo));
    if layout.n_sparse == 2 {
        let bcsr = random.bcsr::<u32>(shape, layout, nse);
        check(random, &bcsr);
    }
    if let Ok(csr) = coo.to_csr() {
        check(random, &csr);
    }
}

#[test]
fn every_layout_matches_the_reference() {
    for_layouts(check_formats);
}

#[test]
fn threads_share_the_output() {
    with_threads(3, || {
        let random = &mut Random::new();
        check_formats(random, &[401, 307], Layout::new(0, 2, 0), 30_000);
        check_formats(random, &[2, 211, 59, 5], Layout::new(1, 2, 1), 3000);
        check_formats(random, &[5, 4, 70, 90], Layout::new(2, 2, 0), 700);
        check_formats(random, &[100_003], Layout::new(0, 1, 0), 3000);
        check_formats(random, &[41, 53, 47], Layout::new(0, 3, 0), 3000);
    });
}

#[test]
fn many_threads_deal_few_entries() {
    with_threads(8, || check_formats(&mut Random::new(), &[600, 600], Layout::new(0, 2, 0), 300));
}

#[test]
fn half_floats_add_in_f32() {
    let x = Coo::<f16>::new(&[1], 1, Buffer::zeros(4096), vec![f16::ONE; 4096]).unwrap();
    assert_eq!(written(1, |out| to_dense(&x, out).unwrap()), [f16::from_f32(4096.0)]);
}

#[test]
fn a_wrong_length_is_named() {
    let x = Random::new().coo::<f64, u64>(&[2, 3], 2, 4);
    let error = to_dense(&x, &mut [0.0; 5]).unwrap_err();
    assert_eq!(error.to_string(), "out must have shape [2, 3], but its length is 5");
    assert!(vjp(&x, &[0.0; 6], &mut [0.0; 3]).is_err());
}
