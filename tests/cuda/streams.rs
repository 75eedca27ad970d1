//! Work and slices on streams other than the `Gpu`'s own.

use std::sync::Arc;
use std::time::Duration;

use opbench::kernels::Result;
use opbench::kernels::cuda::cudarc::driver::{CudaContext, CudaStream};
use opbench::kernels::cuda::{OtherStreams, Stopwatch};

use crate::launch::triple;
use crate::stopwatch::spin;
use crate::{assert_same, with_gpu};

const N: usize = 1000;
const DELAY: Duration = Duration::from_millis(20);

/// A stream such as another library makes, with a context object of its own.
fn librarys_stream() -> Result<Arc<CudaStream>> {
    Ok(CudaContext::new(0)?.new_stream()?)
}

fn a_slice_of_another_stream_is_not_freed_under_our_work() {
    with_gpu(|gpu| {
        for other in [librarys_stream()?, gpu.stream().fork()?] {
            let (mut theirs, mut ours) = (other.clone_htod(&[1.0_f32; N])?, gpu.zeros(N)?);
            spin(gpu, DELAY)?;
            gpu.copy(&theirs, &mut ours)?;
            gpu.fill_zeros(&mut theirs)?;
            drop(theirs);
            // A real pool hands out the same memory again.
            let next = other.clone_htod(&[2.0_f32; N])?;
            other.synchronize()?;
            assert_same(&gpu.download(&ours)?, &[1.0; N], "the copy");
            assert_same(&gpu.download(&next)?, &[2.0; N], "the next slice");
        }
        Ok(())
    });
}

fn our_slice_is_not_freed_under_work_on_a_fork() {
    with_gpu(|gpu| {
        let fork = gpu.stream().fork()?;
        let (ours, mut copy) = (gpu.upload(&[1.0_f32; N])?, gpu.zeros::<f32>(N)?);
        fork.memcpy_dtod(&ours, &mut copy)?;
        drop(ours);
        gpu.stream().synchronize()?;
        assert_same(&gpu.download(&copy)?, &[1.0; N], "the copy");
        Ok(())
    });
}

fn a_launch_is_ordered_with_the_uses_on_other_streams() {
    with_gpu(|gpu| {
        for other in [librarys_stream()?, gpu.stream().fork()?] {
            let (mut x, mut y) = (other.alloc_zeros::<f32>(N)?, other.alloc_zeros::<f32>(N)?);
            triple(gpu, &x, &mut y)?;
            other.memcpy_htod(&[2.0; N], &mut x)?;
            spin(gpu, DELAY)?;
            triple(gpu, &x, &mut y)?;
            assert_same(&other.clone_dtoh(&y)?, &[6.0; N], "the result");
        }
        Ok(())
    });
}

fn work_on_any_stream_is_timed() {
    with_gpu(|gpu| {
        let len = if gpu.is_emulated() { 16 << 20 } else { 256 << 20 };
        let (library, mut stopwatch) = (librarys_stream()?, Stopwatch::new(gpu)?);
        let per_thread = library.context().per_thread_stream();
        let mut least = Vec::new();
        for stream in [gpu.stream().clone(), library, per_thread] {
            let mut bytes = stream.alloc_zeros::<u8>(len)?;
            let mut clear = || Ok(stream.memset_zeros(&mut bytes)?);
            let readings =
                (0..9).map(|_| stopwatch.time(true, &mut clear)).collect::<Result<Vec<_>>>()?;
            let counted = readings.iter().filter(|it| it.other_streams == OtherStreams::Counted);
            assert_eq!(counted.count() > 4, stream != *gpu.stream(), "{readings:?}");
            least.extend(readings.iter().map(|it| it.elapsed).min());
        }
        assert!(least.iter().all(|&time| time > least[0] / 3), "{least:?}");
        Ok(())
    });
}

/// It ends sooner than the wait for all streams does.
fn a_short_fill_on_another_stream_is_timed() {
    with_gpu(|gpu| {
        let (other, mut stopwatch) = (librarys_stream()?, Stopwatch::new(gpu)?);
        let mut bytes = other.alloc_zeros::<u8>(if gpu.is_emulated() { 1 } else { 8 << 20 })?;
        let mut clear = || Ok(other.memset_zeros(&mut bytes)?);
        let readings =
            (0..9).map(|_| stopwatch.time(true, &mut clear)).collect::<Result<Vec<_>>>()?;
        let seen = readings.iter().filter(|it| it.elapsed > Duration::from_micros(1));
        assert!(seen.count() > 6, "{readings:?}");
        Ok(())
    });
}

crate::tests![needs crate::a_card:
    a_short_fill_on_another_stream_is_timed,
    a_slice_of_another_stream_is_not_freed_under_our_work,
    our_slice_is_not_freed_under_work_on_a_fork,
    a_launch_is_ordered_with_the_uses_on_other_streams,
    work_on_any_stream_is_timed,
];
