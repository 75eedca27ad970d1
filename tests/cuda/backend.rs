//! The batched ops through `Backend`, which must give on a GPU what they give on the host.

use opbench::kernels::cuda::{CudaBcoo, CudaBcsr, CudaTensor};
use opbench::kernels::ops::dot_general::{Dims, dot_general};
use opbench::kernels::ops::{sparse_cat, to_dense};
use opbench::kernels::sparse::{Bcsr, Layout};
use opbench::kernels::{Backend, Host, Tensor};

use crate::sparse::random_bcoo;
use crate::{Random, assert_fails, assert_same, with_gpu};

fn products_and_joins_agree() {
    with_gpu(|gpu| {
        let a = random_bcoo::<f32>(&mut Random::new(), &[2, 5, 7], Layout::new(1, 2, 0), 9)?;
        let rows = Bcsr::new(
            &[2, 2, 7],
            Layout::new(1, 2, 0),
            1,
            vec![0, 1, 1, 0, 0, 1],
            vec![3, 6],
            vec![2.0, 5.0],
        )?;
        let b = Tensor::new(&[2, 7, 3], Random::new().values::<f32>(42, -3, 4))?;
        let dims = Dims { contracting: [vec![2], vec![1]], batch: [vec![0], vec![0]] };
        let stale = |shape: &[usize]| Tensor::new(shape, vec![9.0; shape.iter().product()]);
        let on_gpu = |it: &Tensor<f32>| CudaTensor::upload(gpu, it);

        let (mut here, mut there) = (stale(&[2, 5, 3])?, on_gpu(&stale(&[2, 5, 3])?)?);
        Host.dot_general_bcoo(&a, &b, &dims, &mut here)?;
        gpu.dot_general_bcoo(&CudaBcoo::upload(gpu, &a)?, &on_gpu(&b)?, &dims, &mut there)?;
        assert_same(here.storage(), dot_general(&a, b.view(), &dims)?.storage(), "the host");
        assert_same(there.download(gpu)?.storage(), here.storage(), "BCOO");
        assert_fails(Host.dot_general_bcsr(&rows, &b, &dims, &mut here), "out");

        let (mut here, mut there) = (stale(&[2, 2, 3])?, on_gpu(&stale(&[2, 2, 3])?)?);
        Host.dot_general_bcsr(&rows, &b, &dims, &mut here)?;
        gpu.dot_general_bcsr(&CudaBcsr::upload(gpu, &rows)?, &on_gpu(&b)?, &dims, &mut there)?;
        assert_same(there.download(gpu)?.storage(), here.storage(), "BCSR");

        let inputs = [a.clone(), a];
        let uploaded = [CudaBcoo::upload(gpu, &inputs[0])?, CudaBcoo::upload(gpu, &inputs[1])?];
        let expected = sparse_cat::reference(&inputs, 1)?;
        for joined in
            [Host.sparse_cat_bcoo(&inputs, 1)?, gpu.sparse_cat_bcoo(&uploaded, 1)?.download(gpu)?]
        {
            assert_same(&to_dense::reference(&joined)?, expected.storage(), "the join");
        }
        Ok(())
    });
}

crate::tests![needs crate::a_card: products_and_joins_agree];
