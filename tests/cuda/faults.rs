//! Failures that the stand-in simulates. Each needs a process of its own.

use std::process::Command;

use opbench::kernels::Result;
use opbench::kernels::cuda::{Gpu, Stopwatch};

use crate::launch::triple;
use crate::{IN_CHILD, assert_fails, is_child, test_name, with_gpu};

/// Runs the calling test again in a child process on the stand-in. `set_up` gives that its environment.
pub(crate) fn in_child(set_up: impl FnOnce(&mut Command), test: impl FnOnce() -> Result<()>) {
    if is_child() {
        return test().unwrap();
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    set_up(child.args(["--exact", test_name()]).env(IN_CHILD, "1"));
    let output = child.output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains("1 passed"), "{output:?}");
}

fn with_fault(fault: &str, test: impl FnOnce() -> Result<()>) {
    in_child(|child| _ = child.env("CUDA_STANDIN_FAULT", fault), test);
}

fn assert_unavailable(fault: &str, expected: &str) {
    with_fault(fault, || opening_fails_in_one_line(expected));
}

pub(crate) fn opening_fails_in_one_line(expected: &str) -> Result<()> {
    assert_fails(Gpu::new(0), expected);
    assert_eq!(Gpu::new(0).unwrap_err().to_string().lines().count(), 1);
    Ok(())
}

fn a_missing_device_is_named() {
    assert_unavailable("no-device", "no CUDA device 0: the driver sees 0");
}

fn an_ordinal_past_the_last_is_named() {
    with_gpu(|_| {
        assert_fails(Gpu::new(1 << 32), "no CUDA device 4294967296");
        Ok(())
    });
}

fn an_old_driver_is_named() {
    assert_unavailable("old-driver", "too old (11.8)");
}

fn a_toolkits_stub_is_named() {
    let stubs = || std::env::var("CUDA_STANDIN_BUILD").unwrap() + "/stubs";
    in_child(
        |child| _ = child.env("LD_LIBRARY_PATH", stubs()),
        || {
            assert_fails(Gpu::new(0), &format!("{}/libcuda.so is a toolkit's stub", stubs()));
            Ok(())
        },
    );
}

fn launches_that_block_give_no_time() {
    with_fault("blocking-launches", || {
        assert_fails(Stopwatch::new(&Gpu::new(0)?), "a launch blocks the host");
        Ok(())
    });
}

fn a_refused_launch_does_no_harm() {
    with_fault("launch:triple", || {
        let gpu = Gpu::new(0)?;
        let refused = triple(&gpu, &gpu.zeros(1)?, &mut gpu.zeros(1)?);
        assert_fails(refused, "cannot launch kernel `triple`");
        gpu.synchronize()
    });
}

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

fn assert_throttled(fault: &str, expected: bool) {
    with_fault(fault, || {
        let gpu = Gpu::new(0)?;
        let mut stopwatch = Stopwatch::new(&gpu)?;
        assert_eq!(stopwatch.time(true, &mut || Ok(()))?.is_throttled, expected);
        Ok(())
    });
}

fn a_slow_clock_is_throttled() {
    assert_throttled("throttled", true);
}

fn a_full_clock_is_not_throttled() {
    assert_throttled("none", false);
}

crate::tests![needs crate::the_stand_in:
    a_missing_device_is_named,
    an_old_driver_is_named,
    a_toolkits_stub_is_named,
    launches_that_block_give_no_time,
    a_refused_launch_does_no_harm,
    a_fault_gives_no_time_and_lasts,
    a_slow_clock_is_throttled,
    a_full_clock_is_not_throttled,
];

crate::tests![needs crate::a_card:
    an_ordinal_past_the_last_is_named,
];
