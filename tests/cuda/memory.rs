use opbench::kernels::cuda::{CudaBcoo, CudaBcsr, CudaCoo, CudaCsr, CudaTensor, Gpu};
use opbench::kernels::sparse::{Coo, Layout};
use opbench::kernels::{Complex64, Element, Result, Tensor, bf16};

use crate::{Random, assert_fails, assert_same, with_gpu};

fn round_trip<T: Element>(gpu: &Gpu) -> Result<()> {
    for len in [0, 1, 1001] {
        let values = Random::new().values::<T>(len, 0, 3);
        let mut target = gpu.zeros::<T>(len)?;
        assert_same(&gpu.download(&target)?, &vec![T::ZERO; len], "zeros");
        gpu.copy(&gpu.upload(&values)?, &mut target)?;
        assert_same(&gpu.download(&target)?, &values, "copy");
        gpu.upload_into(&vec![T::ONE; len], &mut target)?;
        assert_same(&gpu.download(&target)?, &vec![T::ONE; len], "upload_into");
    }
    Ok(())
}

fn slices_of_every_size_of_element_come_back_the_same() {
    with_gpu(|gpu| {
        round_trip::<bool>(gpu)?;
        round_trip::<bf16>(gpu)?;
        round_trip::<f32>(gpu)?;
        round_trip::<i64>(gpu)?;
        round_trip::<Complex64>(gpu)
    });
}

fn tensors_come_back_the_same() {
    with_gpu(|gpu| {
        for strides in [[3, 1], [1, 2], [0, 2]] {
            let dense = Tensor::strided(&[2, 3], &strides, [1, 2, 3, 4, 5, 6, 7].into())?;
            assert_eq!(CudaTensor::upload(gpu, &dense)?.download(gpu)?, dense);
        }
        let coo = Coo::<f32, u64>::new(&[2, 3], 2, [1, 0, 1, 2, 1, 0], [1.0, 2.0, 3.0])?;
        let (csr, bcoo) = (coo.to_csr()?, coo.to_bcoo(Layout::new(0, 2, 0), Some(5))?);
        let bcsr = bcoo.to_bcsr()?;
        assert_eq!(CudaCoo::upload(gpu, &coo)?.download(gpu)?, coo);
        assert_eq!(CudaCsr::upload(gpu, &csr)?.download(gpu)?, csr);
        assert_eq!(CudaBcoo::upload(gpu, &bcoo)?.download(gpu)?, bcoo);
        assert_eq!(CudaBcsr::upload(gpu, &bcsr)?.download(gpu)?, bcsr);
        Ok(())
    });
}

fn copies_refuse_unequal_lengths() {
    with_gpu(|gpu| {
        let mut target = gpu.zeros::<u8>(3)?;
        assert_fails(gpu.upload_into(&[1, 2], &mut target), "2 elements into 3");
        assert_fails(gpu.copy(&gpu.zeros(4)?, &mut target), "4 elements into 3");
        Ok(())
    });
}

fn running_out_of_memory_names_the_size_and_does_no_harm() {
    with_gpu(|gpu| {
        assert!((1..1 << 42).contains(&gpu.free_memory()?));
        assert_fails(
            gpu.zeros::<f32>(1 << 40),
            "out of memory on cuda:0: cannot allocate 4398046511104",
        );
        assert_fails(gpu.zeros::<u16>(1 << 63), "cannot allocate 18446744073709551616 bytes");
        round_trip::<f32>(gpu)
    });
}

fn any_thread_can_use_a_gpu() {
    with_gpu(|gpu| {
        let gpu = gpu.clone();
        std::thread::spawn(move || round_trip::<f32>(&gpu)).join().unwrap()
    });
}

fn freed_memory_is_kept_until_it_is_released() {
    with_gpu(|gpu| {
        let (bytes, others_can_have) =
            (256 << 20, || gpu.stream().context().mem_get_info().unwrap().0);
        gpu.release_memory()?;
        drop(gpu.zeros::<u8>(bytes)?);
        gpu.synchronize()?;
        let while_kept = others_can_have();
        gpu.release_memory()?;
        assert!(others_can_have() >= while_kept + bytes / 2);
        Ok(())
    });
}

crate::tests![needs crate::a_card:
    slices_of_every_size_of_element_come_back_the_same,
    tensors_come_back_the_same,
    copies_refuse_unequal_lengths,
    running_out_of_memory_names_the_size_and_does_no_harm,
    any_thread_can_use_a_gpu,
    freed_memory_is_kept_until_it_is_released,
];
