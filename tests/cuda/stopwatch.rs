use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use opbench::kernels::cuda::{CudaKernel, Gpu, Stopwatch};
use opbench::kernels::{Error, Result};

use crate::launch::one_block;
use crate::{assert_fails, with_gpu};

static SPIN: CudaKernel = CudaKernel::new(
    "spin",
    r#"extern "C" __global__ void spin(unsigned long long ns) {
        unsigned long long start, now;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
        do { asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); } while (now - start < ns);
    }"#,
);

pub(crate) fn spin(gpu: &Gpu, time: Duration) -> Result<()> {
    // SAFETY: the argument matches, and the kernel touches no memory.
    unsafe { gpu.launch(&SPIN, one_block(1), (time.as_nanos() as u64,)) }
}

/// A stopwatch, with the kernel loaded.
fn warmed_up(gpu: &Gpu) -> Result<Stopwatch> {
    spin(gpu, Duration::ZERO)?;
    Stopwatch::new(gpu)
}

fn a_known_time_is_read() {
    with_gpu(|gpu| {
        let mut stopwatch = warmed_up(gpu)?;
        // The stand-in shares a core with other programs.
        let (time, most) = if gpu.is_emulated() { (1000, 1.5) } else { (100, 1.02) };
        let time = Duration::from_micros(time);
        for (cold, launches) in [(true, 1), (false, 10)] {
            let mut least = Duration::MAX;
            for _ in 0..20 {
                if cold {
                    gpu.flush_l2()?;
                }
                // A launch takes microseconds even if its kernel does nothing.
                let mut fixed_cost = || (0..launches).try_for_each(|_| spin(gpu, Duration::ZERO));
                let floor = stopwatch.time(true, &mut fixed_cost)?;
                let mut work = || (0..launches).try_for_each(|_| spin(gpu, time));
                let timed = stopwatch.time(true, &mut work)?;
                assert!(!timed.hold_timed_out && timed.elapsed >= (time * launches).mul_f64(0.98));
                least = least.min(timed.elapsed.saturating_sub(floor.elapsed) / launches);
            }
            assert!(least <= time.mul_f64(most), "{time:?} read as {least:?}");
        }
        Ok(())
    });
}

fn the_hold_keeps_the_hosts_time_out() {
    with_gpu(|gpu| {
        let mut stopwatch = warmed_up(gpu)?;
        let delay = Duration::from_millis(40);
        let mut slow_host = || {
            std::thread::sleep(delay);
            spin(gpu, Duration::ZERO)
        };
        let mut read = |hold| -> Result<Vec<_>> {
            (0..3).map(|_| Ok(stopwatch.time(hold, &mut slow_host)?.elapsed)).collect()
        };
        assert!(read(false)?.iter().any(|&time| time > delay / 2));
        assert!(read(true)?.iter().any(|&time| time < delay / 4));
        Ok(())
    });
}

fn work_that_waits_times_the_hold_out() {
    with_gpu(|gpu| {
        let mut stopwatch = warmed_up(gpu)?;
        assert!(stopwatch.time(true, &mut || gpu.synchronize())?.hold_timed_out);
        assert!(!stopwatch.time(false, &mut || gpu.synchronize())?.hold_timed_out);
        let mut flood = || (0..20_000).try_for_each(|_| spin(gpu, Duration::ZERO));
        assert!(stopwatch.time(true, &mut flood)?.hold_timed_out);
        assert!(!stopwatch.time(true, &mut || Ok(()))?.hold_timed_out);
        Ok(())
    });
}

fn an_error_or_a_panic_releases_the_hold() {
    with_gpu(|gpu| {
        let mut stopwatch = warmed_up(gpu)?;
        let start = Instant::now();
        assert_fails(stopwatch.time(true, &mut || Err(Error::Invalid("mine".into()))), "mine");
        let mut unwind = || std::panic::resume_unwind(Box::new(()));
        assert!(catch_unwind(AssertUnwindSafe(|| stopwatch.time(true, &mut unwind))).is_err());
        gpu.synchronize()?;
        assert!(start.elapsed() < Duration::from_millis(490), "a hold ran to its timeout");
        Ok(())
    });
}

crate::tests![needs crate::a_card:
    a_known_time_is_read,
    the_hold_keeps_the_hosts_time_out,
    work_that_waits_times_the_hold_out,
    an_error_or_a_panic_releases_the_hold,
];
