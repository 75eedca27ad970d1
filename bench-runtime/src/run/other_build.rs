//! Comparing a case's answer with the one that another build has dumped.

use std::path::Path;

use opbench_kernels::DType;

use super::duty::Oracle;
use super::member::Member;
use super::trial::{Rigor, Trial};
use crate::base::{Attempt, Cause, Result};
use crate::contender::{Answer, Contender, FunctionContender};
use crate::input::Variation;
use crate::plan::{Options, resolve_in_group};
use crate::results::{Distance, OutputChange};
use crate::tensor::{Data, read_tensor};

/// `None` if either build has no answer to read, or ours differs from call to call.
pub(super) fn compare_output(
    id: &str,
    folder: &Path,
    options: &Options,
) -> Attempt<Option<OutputChange>> {
    let (group, at) = resolve_in_group(id, options.seed)?;
    let contender = FunctionContender::alone(&group[at], options)?;
    let ours = contender.answer(Variation::TIMED)?;
    let record = contender.arguments().record();
    let stem = if record.inputs.contains_key("output") { "output.result" } else { "output" };
    let theirs = Answer { names: ours.names.clone(), ..read_dumped(folder, stem)?.into() };
    // The baseline is never called. It is there for its tolerance and its comparison.
    let baseline = FunctionContender::alone(&group[0], options).ok().filter(|_| at > 0);
    let mut members = Vec::from_iter(baseline.map(|it| Member::new(it, group[0].record())));
    members.push(Member::new(contender, record));

    // With an oracle, each build may be off by the tolerance, and to either side.
    let has_oracle = at > 0 || !group[at].function.references.is_empty();
    let rigor = if has_oracle { Rigor::BothInexact } else { Rigor::Plain };
    let at = members.len() - 1;
    let variation = Variation::TIMED;
    let trial = Trial { members: &members, at, oracle: Oracle::AnswerOf(at), variation, rigor };
    if ours.data.0.is_empty() || theirs.data.0.is_empty() {
        return Ok(None);
    }
    let judgement = trial.judge(&theirs, &ours);
    let mismatch = match judgement.outcome {
        Ok(()) => None,
        Err(failure) if failure.cause != Cause::WrongAnswer => return Err(failure),
        Err(_) if !is_repeatable(trial, &ours)? => return Ok(None),
        Err(failure) => {
            Some(format!("the other build's output differs from this one's: {}", failure.reason))
        }
    };
    let distance = judgement.deviation.map(|deviation| Distance::new(deviation, None));
    let (worst, norm) = distance.map_or((None, None), |it| (it.worst, it.norm));
    Ok(Some(OutputChange { worst, norm, mismatch }))
}

/// Whether a second call gives the same. A random op's does not.
fn is_repeatable(trial: Trial<'_>, first: &Answer) -> Attempt<bool> {
    let again = trial.expected()?;
    Ok(trial.judge(&again, first).outcome.is_ok())
}

/// One file is named `stem`, and several are numbered.
fn read_dumped(folder: &Path, stem: &str) -> Result<Data> {
    let find = |stem: &str| {
        ["npy", "npz"]
            .into_iter()
            .map(|it| folder.join(format!("{stem}.{it}")))
            .find(|it| it.exists())
    };
    let paths = find(stem).into_iter().chain((0..).map_while(|at| find(&format!("{stem}.{at}"))));
    paths.map(|path| read_tensor(&path, None, DType::U64)).collect::<Result<_>>().map(Data)
}
