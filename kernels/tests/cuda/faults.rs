//! Failures that the stand-in simulates. Each needs a process of its own.

use std::process::Command;

use opbench_kernels::Result;
use opbench_kernels::cuda::{Gpu, Stopwatch};

use crate::launch::triple;
use crate::{assert_fails, test_name, with_gpu};

/// Runs the calling test again in a child process on the stand-in. `set_up` gives that its environment.
pub(crate) fn in_child(set_up: impl FnOnce(&mut Command), test: impl FnOnce() -> Result<()>) {
    const VARIABLE: &str = "TEST_RUNS_IN_CHILD";
    if std::env::var_os(VARIABLE).is_some() {
        return test().unwrap();
    }
    with_gpu(|gpu| {
        if !gpu.is_emulated() {
            crate::say_skipped("only the stand-in driver simulates faults");
            return Ok(());
        }
        let mut child = Command::new(std::env::current_exe().unwrap());
        set_up(child.args(["--exact", &test_name()]).env(VARIABLE, "1"));
        let output = child.output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && text.contains("1 passed"), "{output:?}");
        Ok(())
    });
}

fn with_fault(fault: &str, test: impl FnOnce() -> Result<()>) {
    in_child(|child| _ = child.env("CUDA_STANDIN_FAULT", fault), test);
}

fn assert_unavailable(fault: &str, expected: &str) {
    with_fault(fault, || {
        assert_fails(Gpu::new(0), expected);
        assert_eq!(Gpu::new(0).unwrap_err().to_string().lines().count(), 1);
        Ok(())
    });
}

#[test]
fn a_missing_device_is_named() {
    assert_unavailable("no-device", "no CUDA device 0: the driver sees 0");
}

#[test]
fn an_ordinal_past_the_last_is_named() {
    with_gpu(|_| {
        assert_fails(Gpu::new(1 << 32), "no CUDA device 4294967296");
        Ok(())
    });
}

#[test]
fn an_old_driver_is_named() {
    assert_unavailable("old-driver", "too old (11.8)");
}

#[test]
fn a_refused_launch_does_no_harm() {
    with_fault("launch:triple", || {
        let gpu = Gpu::new(0)?;
        let refused = triple(&gpu, &gpu.zeros(1)?, &mut gpu.zeros(1)?);
        assert_fails(refused, "cannot launch kernel `triple`");
        gpu.synchronize()
    });
}

#[test]
fn a_fault_gives_no_time_and_lasts() {
    with_fault("fault:triple", || {
        let gpu = Gpu::new(0)?;
        let (x, mut y, mut stopwatch) = (gpu.zeros(1)?, gpu.zeros(1)?, Stopwatch::new(&gpu)?);
        // An empty grid loads the kernel without running it.
        triple(&gpu, &gpu.zeros(0)?, &mut y)?;
        assert_fails(stopwatch.time(true, &mut || triple(&gpu, &x, &mut y)), "LAUNCH_FAILED");
        assert_fails(gpu.synchronize(), "LAUNCH_FAILED");
        assert_fails(gpu.download(&y), "LAUNCH_FAILED");
        Ok(())
    });
}

/// The stand-in's thread can lose its core between reading the two clocks, so this takes a majority.
fn assert_throttled(fault: &str, expected: bool) {
    with_fault(fault, || {
        let gpu = Gpu::new(0)?;
        let mut stopwatch = Stopwatch::new(&gpu)?;
        let mut is_throttled = || stopwatch.time(true, &mut || Ok(())).unwrap().is_throttled;
        assert!((0..9).filter(|_| is_throttled() == expected).count() > 4);
        Ok(())
    });
}

#[test]
fn a_slow_clock_is_throttled() {
    assert_throttled("throttled", true);
}

#[test]
fn a_full_clock_is_not_throttled() {
    assert_throttled("none", false);
}
