use opbench::kernels::cuda::{CudaTensor, Gpu};
use opbench::kernels::ops::histogram::Bin;
use opbench::kernels::ops::{cat, histogram};
use opbench::kernels::{Backend, Complex64, Element, Host, Result, Tensor, f16};

use crate::{Random, assert_fails, assert_same, with_gpu};

fn check_cat<T: Element>(gpu: &Gpu, shapes: &[Vec<usize>], dim: isize) -> Result<()> {
    let mut random = Random::new();
    let mut filled = |shape: &[usize], low, end| {
        Tensor::new(shape, random.values::<T>(shape.iter().product(), low, end))
    };
    let inputs = shapes.iter().map(|shape| filled(shape, 1, 250)).collect::<Result<Vec<_>>>()?;
    let expected = cat::reference(&Vec::from_iter(inputs.iter().map(Tensor::view)), dim)?;
    let mut on_host = Tensor::zeros(expected.shape())?;
    Host.cat(&inputs, dim, &mut on_host)?;
    assert_same(on_host.storage(), expected.storage(), (shapes, dim));

    let inputs = inputs.iter().map(|x| CudaTensor::upload(gpu, x)).collect::<Result<Vec<_>>>()?;
    for join in [Gpu::cat, cat::cuda::by_copies] {
        let mut out = CudaTensor::upload(gpu, &filled(expected.shape(), 255, 256)?)?;
        join(gpu, &inputs, dim, &mut out)?;
        assert_same(&gpu.download(out.data())?, expected.storage(), (shapes, dim));
    }
    Ok(())
}

fn cat_of_random_shapes() {
    with_gpu(|gpu| {
        let mut random = Random::new();
        let checks = [check_cat::<u8>, check_cat::<f16>, check_cat::<f32>, check_cat::<Complex64>];
        for check in checks.iter().cycle().take(120) {
            let rank = 1 + random.below(5);
            let axis = random.below(rank);
            let shape = Vec::from_iter((0..rank).map(|_| 1 + random.below(6)));
            let mut shapes = vec![shape; 1 + random.below(5)];
            shapes.iter_mut().for_each(|shape| shape[axis] = random.below(9));
            if random.below(4) == 0 {
                shapes.insert(random.below(shapes.len()), vec![0]);
            }
            check(gpu, &shapes, axis as isize - (random.below(2) * rank) as isize)?;
        }
        check_cat::<f32>(gpu, &[vec![0, 3], vec![0, 2]], 1)?;
        check_cat::<f32>(gpu, &[vec![0], vec![0]], 3)
    });
}

fn cat_across_tiles_at_every_alignment() {
    with_gpu(|gpu| {
        for rows in [1, 3] {
            let widths = [16384, 32768 + 8, 16380, 16386, 20001, 16383, 5, 16384];
            check_cat::<u8>(gpu, &widths.map(|width| vec![rows, width]), 1)?;
        }
        for width in [1, 2, 4, 8, 16, 400] {
            check_cat::<u8>(gpu, &[vec![301, width], vec![301, 3 * width]], 1)?;
        }
        Ok(())
    });
}

fn cat_of_many_inputs() {
    with_gpu(|gpu| {
        let mut random = Random::new();
        for (count, rows) in [(31, 1), (32, 9), (239, 1), (240, 9), (2000, 1), (2001, 8)] {
            let shapes = Vec::from_iter((0..count).map(|_| vec![rows, 1 + random.below(7)]));
            check_cat::<f32>(gpu, &shapes, -1)?;
        }
        Ok(())
    });
}

fn cat_refuses_what_does_not_fit() {
    with_gpu(|gpu| {
        let zeros = |shape: &[usize]| CudaTensor::<f32>::zeros(gpu, shape);
        let (mut inputs, mut out) = ([zeros(&[2, 3])?, zeros(&[2, 4])?], zeros(&[2, 7])?);
        assert_fails(gpu.cat(&inputs, 0, &mut out), "input 1 has shape [2, 4]");
        assert_fails(gpu.cat(&inputs, 1, &mut zeros(&[2, 6])?), "the output has shape [2, 6]");
        *inputs[0].data_mut() = gpu.zeros(60)?;
        assert_fails(gpu.cat(&inputs, 1, &mut out), "needs 6 values, not 60");
        Ok(())
    });
}

fn check_histogram<T: Bin>(gpu: &Gpu, x: &[T], bins: usize) -> Result<()> {
    let (expected, on_gpu) = (histogram::reference(x, bins), gpu.upload(x)?);
    for count in [Gpu::histogram, histogram::cuda::global_atomics] {
        let mut counts = gpu.upload(&vec![77; bins])?;
        count(gpu, &on_gpu, &mut counts)?;
        assert_same(&gpu.download(&counts)?, &expected, (T::DTYPE, x.len(), bins));
    }
    Ok(())
}

fn histogram_of_every_type_leaves_out_what_is_out_of_range() {
    fn check<T: Bin>(gpu: &Gpu) -> Result<()> {
        let mut random = Random::new();
        for (n, bins) in [(0, 3), (5, 0), (1, 1), (1003, 2), (16384, 256), (40_007, 300)] {
            check_histogram::<T>(gpu, &random.values(n, -2, bins as i64 + 2), bins)?;
        }
        check_histogram::<T>(gpu, &random.values(3000, -2, 50), 1 << 19)
    }
    with_gpu(|gpu| {
        check::<u8>(gpu)?;
        check::<i16>(gpu)?;
        check::<i32>(gpu)?;
        check::<i64>(gpu)?;
        check_histogram(gpu, &[1 << 32, (1 << 32) + 1, i64::MIN, i64::MAX, 1], 4)
    });
}

fn histogram_with_more_bins_than_shared_memory_holds() {
    with_gpu(|gpu| {
        let (mut random, fit) = (Random::new(), gpu.max_shared_bytes() as usize / 4);
        for bins in [fit, fit + 1, 4 * fit, 4 * fit + 1] {
            let mut x = random.values::<i32>(70_001, -5, bins as i64 + 5);
            x[..20_000].fill(bins as i32 - 1);
            check_histogram(gpu, &x, bins)?;
        }
        Ok(())
    });
}

fn batched_histograms_match_the_reference() {
    with_gpu(|gpu| {
        let (mut random, many) = (Random::new(), gpu.max_shared_bytes() as usize + 1);
        for (rows, n, bins) in
            [(0, 5, 3), (3, 0, 2), (21, 67, 200), (3, 1025, 7), (2, 40_001, 1500), (2, 99, many)]
        {
            let x = random.values::<i32>(rows * n, -2, bins as i64 + 2);
            let expected = (0..rows).flat_map(|row| histogram::reference(&x[row * n..][..n], bins));
            let (expected, x) =
                (Vec::from_iter(expected), CudaTensor::new(&[rows, 1, n], gpu.upload(&x)?)?);
            for count in [histogram::cuda::batched, histogram::cuda::batched_by_atomics] {
                let mut counts =
                    CudaTensor::new(&[rows, 1, bins], gpu.upload(&vec![77; rows * bins])?)?;
                count(gpu, &x, &mut counts)?;
                assert_same(&gpu.download(counts.data())?, &expected, (rows, n, bins));
            }
        }
        Ok(())
    });
}

fn histc_puts_the_values_at_the_edges_where_the_reference_does() {
    fn check<T: histogram::Float>(gpu: &Gpu, min: f64, max: f64, bins: usize) -> Result<()> {
        let edges = (0..=bins).map(|bin| min + (max - min) * bin as f64 / bins as f64);
        let near = |edge: f64| [0.0, 1e-16, -1e-16, 1e-7, -1e-7, 1e-3].map(|by| edge * (1.0 + by));
        let x = edges.flat_map(near).chain([f64::NAN, f64::INFINITY, min - 1.0, max + 1.0]);
        let (x, [min, max]) =
            (Vec::from_iter(x.map(f64::cast::<T>)), [min, max].map(f64::cast::<T>));
        let expected = histogram::histc_reference(&x, min, max, bins)?;
        for count in [Gpu::histc, histogram::cuda::histc_by_atomics] {
            let mut counts = gpu.upload(&vec![77; bins])?;
            count(gpu, &gpu.upload(&x)?, min, max, &mut counts)?;
            assert_same(&gpu.download(&counts)?, &expected, (T::DTYPE, bins));
        }
        Ok(())
    }
    with_gpu(|gpu| {
        for (min, max, bins) in [(0.0, 4.0, 16), (-0.3, 0.7, 10), (0.1, 1e6, 3001)] {
            check::<f32>(gpu, min, max, bins).and(check::<f64>(gpu, min, max, bins))?;
        }
        check::<f64>(gpu, 0.0, 1e-310, 7)?;
        assert_fails(gpu.histc(&gpu.zeros(1)?, 1.0_f32, 1.0, &mut gpu.zeros(1)?), "min < max");
        Ok(())
    });
}

crate::tests![needs crate::a_card:
    cat_of_random_shapes,
    cat_across_tiles_at_every_alignment,
    cat_of_many_inputs,
    cat_refuses_what_does_not_fit,
    histogram_of_every_type_leaves_out_what_is_out_of_range,
    histogram_with_more_bins_than_shared_memory_holds,
    batched_histograms_match_the_reference,
    histc_puts_the_values_at_the_edges_where_the_reference_does,
];
