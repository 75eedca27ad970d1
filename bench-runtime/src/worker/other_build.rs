//! Comparing a case's inputs and answer with those that another build has dumped.

use std::path::Path;

use indexmap::IndexMap;
use opbench_kernels::DType;
use serde::Deserialize;

use super::alone::with_its_baseline;
use super::dump::output_stem;
use super::duty::Oracle;
use super::trial::{Rigor, Trial};
use crate::base::{Attempt, Cause, Context, Result, guarded};
use crate::check::{Judge, Tolerance};
use crate::contender::{Answer, ArgumentBuilder};
use crate::input::Variation;
use crate::plan::{CaseKey, Options};
use crate::protocol::{AnswerChange, Distance, OutputChange};
use crate::tensor::{Data, TensorInfo, inputs_identity, read_tensor};

/// Fails only if this build's case does.
pub(super) fn compare_with_dump(
    key: &CaseKey,
    folder: &Path,
    options: &Options,
) -> Attempt<AnswerChange> {
    let mut members = with_its_baseline(key, options, &Default::default())?;
    let at = members.len() - 1;
    let contender = &members[at].contender;
    let ours = contender.answer(Variation::TIMED)?;
    let case = contender.arguments().info();
    let read = || {
        Result::<_>::Ok((
            other_input(contender.arguments(), folder)?,
            read_dumped(folder, output_stem(&case))?,
        ))
    };
    let theirs = match guarded(read) {
        Ok((None, data)) => Answer { names: ours.names.clone(), ..data.into() },
        Ok((Some(name), _)) => return Ok(AnswerChange::OtherInput(name)),
        Err(failure) => return Ok(AnswerChange::Unreadable(failure.reason)),
    };
    if ours.data.0.is_empty() || theirs.data.0.is_empty() {
        return Ok(AnswerChange::Incomparable);
    }
    members[at].seen.case = case;

    // With an oracle, each build may be off by the tolerance, and to either side.
    let has_oracle =
        at > 0 || !members[at].contender.arguments().case.function.references.is_empty();
    let rigor = if has_oracle { Rigor::BothInexact } else { Rigor::Plain };
    let trial = Trial {
        members: &members,
        at,
        oracle: Oracle::AnswerOf(at),
        variation: Variation::TIMED,
        rigor,
    };
    let judgement = trial.judge(&theirs, &ours);
    let mismatch = match judgement.outcome {
        Ok(()) => None,
        Err(failure) if failure.cause != Cause::WrongAnswer => {
            return Ok(AnswerChange::Unreadable(failure.reason));
        }
        Err(_) if !is_repeatable(trial, &ours)? => {
            let changes = Cause::WrongAnswer.with("its answer differs from call to call".into());
            return if has_oracle { Err(changes) } else { Ok(AnswerChange::Unrepeatable) };
        }
        Err(failure) => {
            Some(format!("the other build's output differs from this one's: {}", failure.reason))
        }
    };
    let distance = judgement.deviation.map(|deviation| Distance::new(deviation, None));
    let (worst, norm) = distance.map_or((None, None), |it| (it.worst, it.norm));
    Ok(AnswerChange::Compared(OutputChange { worst, norm, mismatch }))
}

/// The first input that only one build has, or that has another description or other values there.
fn other_input(arguments: &ArgumentBuilder, folder: &Path) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct Dumped {
        inputs: IndexMap<String, TensorInfo>,
    }
    let text = std::fs::read(folder.join("case.json")).context("case.json")?;
    let theirs = serde_json::from_slice::<Dumped>(&text).context("case.json")?.inputs;
    let ours = arguments.info().inputs;
    let identity = |all: &IndexMap<String, TensorInfo>, name: &str| {
        all.get(name).map(|info| inputs_identity([(name, info)].into_iter()))
    };
    if let Some(name) =
        ours.keys().chain(theirs.keys()).find(|it| identity(&ours, it) != identity(&theirs, it))
    {
        return Ok(Some(name.clone()));
    }
    // A description does not show what a function such as `from_fn`'s gives.
    for arg in arguments.inputs().filter(|arg| ours.contains_key(arg.name)) {
        let [ours, theirs] =
            [Data(arguments.parts(arg, Variation::TIMED)?), read_dumped(folder, arg.name)?];
        if Judge::plain(Tolerance::DEFAULT).compare(&theirs, &ours, &[]).is_err() {
            return Ok(Some(arg.name.to_owned()));
        }
    }
    Ok(None)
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
