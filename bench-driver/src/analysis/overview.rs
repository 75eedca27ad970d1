//! What one profile shows by itself.

use super::facts::Facts;
use super::listing::listing;
use super::loops::regions;
use super::sampled::Sampled;
use crate::results::{Explanation, HotLoop, Share};

const MOST_NAMED: usize = 8;
const LEAST_SHARE: f64 = 0.01;
const FEWEST_SAMPLES: usize = 100;

pub(crate) fn overview(sampled: &Sampled) -> Explanation {
    if let Some(launches) = sampled.launches.clone() {
        let unseen = "it makes no launch through `Gpu::launch`; to see a library's kernels, run --profile under Nsight";
        let remarks = Vec::from_iter(launches.is_empty().then(|| unseen.to_owned()));
        return Explanation { launches, remarks, ..Explanation::default() };
    }
    let largest = |all: Vec<(String, f64)>| {
        let notable = all.into_iter().take(MOST_NAMED).filter(|(_, share)| *share >= LEAST_SHARE);
        Vec::from_iter(notable.map(|(name, share)| Share { name, share }))
    };
    let lines = sampled.shares_by(|it| sampled.line_at(it));
    let has_names = sampled.program().is_some_and(|it| it.has_names());
    let mut remarks = Vec::new();
    if sampled.count < FEWEST_SAMPLES {
        remarks.push(
            "these are too few samples to rely on; a longer --max-time takes more".to_owned(),
        );
    }
    let in_program = sampled.shares_by(|it| {
        sampled
            .locate(it)
            .zip(sampled.program())
            .filter(|((a, _), b)| std::ptr::eq(*a, *b))
            .map(drop)
    });
    if !has_names {
        remarks.push(
            "the program has no symbols; for names, build with CARGO_PROFILE_BENCH_STRIP=none"
                .to_owned(),
        );
    } else if in_program
        .iter()
        .any(|(_, share)| lines.iter().map(|it| it.1).sum::<f64>() < share / 2.0)
    {
        remarks.push(
            "for source lines, build with CARGO_PROFILE_BENCH_DEBUG=line-tables-only".to_owned(),
        );
    }
    let (regions, seen) = regions(sampled);
    let hot_loop = regions.first().filter(|it| !it.instructions.is_empty()).map(|region| HotLoop {
        function: region.function.name.clone(),
        is_loop: region.is_loop,
        share: region.share,
        facts: Facts::of(region, &seen, sampled).words(has_names),
        instructions: listing(region, &seen, sampled).unwrap_or_else(|why| {
            remarks.push(format!("for the assembly, install binutils: {why}"));
            Vec::new()
        }),
    });
    if !cfg!(target_arch = "x86_64") {
        remarks.push("the hot loop is shown only on x86-64".to_owned());
    }
    Explanation {
        samples: sampled.count,
        threads: sampled.threads,
        waiting_share: sampled.waiting_share,
        functions: largest(sampled.shares_by(|it| Some(sampled.function_at(it).name.clone()))),
        lines: largest(lines),
        hot_loop,
        remarks,
        ..Explanation::default()
    }
}
