//! The commands that run cases again.

use opbench_runtime::plan::CaseKey;

use super::args::Args;
use crate::base::join;
use crate::program::Target;
use crate::revision::feature_flags;

/// The shell command that runs these cases alone, with `more` flags than those that every replay needs.
pub(crate) fn replay(ids: &[CaseKey], more: &[&str], args: &Args, target: &Target) -> String {
    let program = std::env::args().next().unwrap_or_default();
    let build = [&target.package_flags()[..], &feature_flags()].concat();
    let cargo = ["cargo", "bench"].into_iter().chain(build.iter().map(String::as_str));
    let cargo = cargo.chain(["--bench", target.name(), "--"]);
    let mut words = if target.is_binary { vec![&program[..], "--bench"] } else { cargo.collect() };
    let (ids, flags) = (Vec::from_iter(ids.iter().map(CaseKey::to_string)), flags(args));
    words.push("--exact");
    words.extend(ids.iter().map(String::as_str).chain(more.iter().copied()));
    flags.iter().for_each(|(flag, value)| words.extend([flag, &value[..]]));
    shlex::Quoter::new().allow_nul(true).join(words).expect("only a nul cannot be quoted")
}

/// For a case that has failed, or is fragile.
pub(crate) fn replay_of_fault(
    id: &CaseKey,
    is_fragile: bool,
    args: &Args,
    target: &Target,
) -> String {
    // Cases that are only checked share a process, so one may have failed for what another has left there.
    // Alone, it is only fragile.
    let is_strict = is_fragile || !args.times();
    replay(std::slice::from_ref(id), is_strict.then_some("--strict").as_slice(), args, target)
}

fn flags(args: &Args) -> Vec<(&'static str, String)> {
    let card = args.options().gpu;
    let flags = [
        ("--seed", Some(args.selection.seed.to_string())),
        ("--threads", (!args.threads.is_empty()).then(|| join(&args.threads, ","))),
        ("--isa", (!args.tiers.is_empty()).then(|| join(&args.tiers, ","))),
        ("--cache", args.cache.map(|cache| cache.to_string())),
        ("--timeout", args.timeout.map(|timeout| timeout.to_string())),
        ("--max-memory", args.max_memory.map(|bytes| bytes.to_string())),
        ("--reference", args.reference.clone()),
        ("--device", (card > 0).then(|| format!("cuda:{card}"))),
    ];
    let peers = args.peer.iter().map(|peer| ("--peer", Some(peer.clone())));
    let builds = args.builds.iter().map(|way| ("--build", Some(way.text.clone())));
    flags
        .into_iter()
        .chain(builds)
        .chain(peers)
        .filter_map(|(flag, value)| Some((flag, value?)))
        .collect()
}
