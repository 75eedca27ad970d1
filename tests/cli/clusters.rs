//! Runs on several hosts that share a target folder, whose `flock` fails or does not reach other hosts.

use std::process::Command;

use opbench::prelude::*;

use crate::support::{Run, Sandbox, need, tests};

/// Lustre answers so if it is mounted with `noflock`, and with `localflock` each host has locks of its own.
const FILE_SYSTEM: &str = r#"
#include <errno.h>
#include <stdlib.h>
#include <string.h>
int flock(int file, int operation) { errno = ENOSYS; return getenv("LOCAL_LOCKS") ? 0 : -1; }
int gethostname(char* name, size_t size) { strncpy(name, getenv("HOST"), size); return 0; }
"#;

#[op_bench(configs = { n in [1, 2, 3, 4, 5, 6] }, tags = ["cluster"])]
fn on_a_cluster(n: u64) -> u64 {
    3 * n
}

fn preloading() -> Result<(), String> {
    need(cfg!(all(target_os = "linux", target_env = "gnu")), "Linux with glibc")
}

fn hosts_that_save_at_once_lose_no_case_and_no_program() {
    for locks in ["NO_LOCKS", "LOCAL_LOCKS"] {
        let sandbox = Sandbox::new();
        sandbox.write("lustre.c", FILE_SYSTEM);
        Run::of(
            Command::new("cc")
                .args(["-shared", "-fPIC", "-o", "lustre.so", "lustre.c"])
                .current_dir(sandbox.path("")),
        )
        .exits(0);
        let on_host = |host: u64, flags: &str| {
            let mut command =
                sandbox.command(&format!("--bench --op on_a_cluster --max-time 0.002 {flags}"));
            Run::of(
                command
                    .env("LD_PRELOAD", sandbox.path("lustre.so"))
                    .env("HOST", format!("node{host}"))
                    .env(locks, "1"),
            )
        };
        std::thread::scope(|scope| {
            for n in 1..=6 {
                scope.spawn(move || {
                    on_host(n, &format!("--set n={n} --save-baseline shared"))
                        .exits(0)
                        .never_says("lock")
                });
            }
        });
        let stored = sandbox.json("target/opbench/opbench-tests/cli/baselines/shared.json");
        assert_eq!(stored["cases"].as_array().unwrap().len(), 6, "{stored}");
        on_host(7, "--baseline shared --check").exits(0).never_says("program");
    }
}

tests![needs preloading: hosts_that_save_at_once_lose_no_case_and_no_program];
