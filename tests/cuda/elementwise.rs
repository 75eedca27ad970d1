use opbench::kernels::cuda::{CudaTensor, Gpu};
use opbench::kernels::ops::elementwise::{add_reference, cuda, relu_reference};
use opbench::kernels::{Backend, Complex32, Complex64, Element, Result, Scalar, Tensor, bf16, f16};

use crate::{Random, assert_fails, assert_same, with_gpu};

/// Floats whose sums need rounding, and integers whose sums wrap.
fn random<T: Element>(random: &mut Random, shape: &[usize]) -> Result<Tensor<T>> {
    let mut value = || match T::DTYPE.epsilon() {
        Some(_) => Scalar::Complex(Complex64::new(random.below(9001) as f64 / 7.0 - 600.0, 0.5)),
        None => Scalar::Int(random.below(usize::MAX) as i128 * random.below(2) as i128),
    };
    Tensor::new(shape, Vec::from_iter((0..shape.iter().product()).map(|_| T::from_scalar(value()))))
}

fn check_add<T: Element>(gpu: &Gpu, shapes: [&[usize]; 2]) -> Result<()> {
    let mut draws = Random::new();
    let (a, b) = (random::<T>(&mut draws, shapes[0])?, random(&mut draws, shapes[1])?);
    let expected = add_reference(a.view(), b.view())?;
    for add in [Gpu::add, cuda::add_by_elements] {
        let mut out = CudaTensor::zeros(gpu, expected.shape())?;
        add(gpu, &CudaTensor::upload(gpu, &a)?, &CudaTensor::upload(gpu, &b)?, &mut out)?;
        assert_same(out.download(gpu)?.storage(), expected.storage(), shapes);
    }
    Ok(())
}

fn add_broadcasts() {
    let shapes: [[&[usize]; 2]; 9] = [
        [&[], &[]],
        [&[0, 3], &[3]],
        [&[1027], &[1027]],
        [&[1027], &[1]],
        [&[33, 16], &[16]],
        [&[33, 7], &[1, 7]],
        [&[33, 1], &[1, 9]],
        [&[3, 1, 5, 2], &[4, 1, 2]],
        [&[2, 3, 1, 1, 8], &[2, 3, 4, 5, 1]],
    ];
    with_gpu(|gpu| shapes.into_iter().try_for_each(|shapes| check_add::<f32>(gpu, shapes)));
}

fn add_rounds_and_wraps_as_on_the_host() {
    let checks = [
        check_add::<bool>,
        check_add::<i8>,
        check_add::<i64>,
        check_add::<f16>,
        check_add::<bf16>,
        check_add::<Complex32>,
    ];
    with_gpu(|gpu| checks.iter().try_for_each(|check| check(gpu, [&[19, 37], &[37]])));
}

fn relu_clears_what_is_below_zero_and_keeps_nan() {
    fn check<T: Element + PartialOrd>(gpu: &Gpu) -> Result<()> {
        let mut x = random::<T>(&mut Random::new(), &[13, 79])?;
        x.storage_mut()[5] = T::from_scalar(Scalar::Real(-f64::NAN));
        for relu in [Gpu::relu, cuda::relu_by_elements] {
            let mut out = CudaTensor::zeros(gpu, x.shape())?;
            relu(gpu, &CudaTensor::upload(gpu, &x)?, &mut out)?;
            let bits = |x: &Tensor<T>| bytemuck::cast_slice::<T, u8>(x.storage()).to_vec();
            assert_same(&bits(&out.download(gpu)?), &bits(&relu_reference(x.view())), T::DTYPE);
        }
        Ok(())
    }
    with_gpu(|gpu| {
        [check::<f32>, check::<f16>, check::<bf16>, check::<i8>].iter().try_for_each(|it| it(gpu))
    });
}

fn wrong_shapes_are_refused() {
    with_gpu(|gpu| {
        let zeros = |shape: &[usize]| CudaTensor::<f32>::zeros(gpu, shape);
        assert_fails(gpu.add(&zeros(&[2])?, &zeros(&[3])?, &mut zeros(&[3])?), "do not broadcast");
        assert_fails(gpu.relu(&zeros(&[2])?, &mut zeros(&[3])?), "the output has shape [3]");
        Ok(())
    });
}

crate::tests![needs crate::a_card:
    add_broadcasts,
    add_rounds_and_wraps_as_on_the_host,
    relu_clears_what_is_below_zero_and_keeps_nan,
    wrong_shapes_are_refused,
];
