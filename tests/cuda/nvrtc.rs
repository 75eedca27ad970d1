//! Finding an NVRTC that suits. Copies of the stand-in's pose as other versions.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use opbench::kernels::Result;
use opbench::kernels::cuda::{Card, CudaKernel, Gpu};

use crate::faults::{in_child, opening_fails_in_one_line};
use crate::launch::{one_block, triple};
use crate::{assert_fails, test_name};

fn stand_in() -> PathBuf {
    std::env::var_os("CUDA_STANDIN_BUILD").expect("env.sh sets it").into()
}

/// A file in a folder of the calling test's own.
fn own(path: &str) -> PathBuf {
    stand_in().join("tests").join(test_name().replace(':', "-")).join(path)
}

/// `pretence` is its major and minor version, and the one architecture that it knows.
fn install(path: &Path, pretence: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::copy(stand_in().join("lib/libnvrtc.so"), path).unwrap();
    fs::write(format!("{}.txt", path.display()), pretence).unwrap();
}

/// Leaves the loader only the driver and what is installed in `own("lib")`.
fn hide_the_usual(child: &mut Command) {
    fs::create_dir_all(own("lib")).unwrap();
    let _ = std::os::unix::fs::symlink(stand_in().join("lib/libcuda.so"), own("lib/libcuda.so"));
    child.env("LD_LIBRARY_PATH", own("lib"));
}

fn assert_refused(pretence: &str, expected: &str) {
    let set_up = |child: &mut Command| {
        install(&own("libnvrtc.so"), pretence);
        child.env("OPBENCH_NVRTC", own("libnvrtc.so"));
    };
    in_child(set_up, || opening_fails_in_one_line(expected));
}

fn one_that_is_newer_than_the_driver_is_named() {
    assert_refused("14 0 90", "libnvrtc.so does not suit this CUDA 13 driver");
}

fn one_that_does_not_know_the_card_is_named() {
    assert_refused("12 8 80", "cannot compile for this card's sm_90");
}

fn a_missing_one_is_named() {
    in_child(
        |child| _ = child.env("OPBENCH_NVRTC", "nowhere"),
        || {
            assert_fails(Gpu::new(0), "no NVRTC (libnvrtc): check OPBENCH_NVRTC, which is nowhere");
            Ok(())
        },
    );
}

fn an_old_toolkit_does_not_hide_a_wheel() {
    let wheel = || own("site/nvidia/cu13/lib/libnvrtc.so.13");
    let set_up = |child: &mut Command| {
        hide_the_usual(child);
        install(&own("lib/libnvrtc.so"), "11 8 90");
        install(&wheel(), "13 0 90");
        child.env("PYTHONPATH", own("site"));
    };
    in_child(set_up, || {
        let compiler = Card::find(0)?.compiler();
        // A toolkit that is installed on this machine comes before any wheel.
        if compiler.contains(&*stand_in().to_string_lossy()) {
            assert_eq!(compiler, format!("NVRTC 13.0 at {}", wheel().display()));
            let gpu = Gpu::new(0)?;
            triple(&gpu, &gpu.zeros(1)?, &mut gpu.zeros(1)?)?;
        }
        assert!(!compiler.starts_with("NVRTC 11"), "{compiler}");
        Ok(())
    });
}

fn the_real_wheel_finds_its_builtins_and_headers() {
    let set_up = |child: &mut Command| {
        child.env("OPBENCH_NVRTC", stand_in().join("nvrtc/nvidia/cu13/lib/libnvrtc.so.13"));
    };
    in_child(set_up, || -> Result<()> {
        let source = "#include <cuda_bf16.h>\nextern \"C\" __global__ void k(__nv_bfloat16*) {}";
        // SAFETY: the kernel does not load.
        let outcome =
            unsafe { Gpu::new(0)?.launch(&CudaKernel::new("k", source), one_block(1), ()) };
        // It has compiled, to real machine code, which the stand-in cannot run.
        assert_fails(outcome, "cannot load kernel `k`: invalid kernel image");
        Ok(())
    });
}

crate::tests![needs crate::the_stand_in:
    one_that_is_newer_than_the_driver_is_named,
    one_that_does_not_know_the_card_is_named,
    a_missing_one_is_named,
    an_old_toolkit_does_not_hide_a_wheel,
    the_real_wheel_finds_its_builtins_and_headers,
];
