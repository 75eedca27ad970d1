//! What a new process does for another worker's probe.

use std::rc::Rc;

use super::alone::with_its_baseline;
use super::duty::Oracle;
use super::trial::{Rigor, Trial};
use crate::base::{Attempt, Cause, Context, Result};
use crate::check::Leniency;
use crate::contender::{ArgumentCache, Contender, FunctionContender};
use crate::input::{Alteration, Rewrite, Variation};
use crate::measure::process::other_threads_cpu_ns;
use crate::measure::{wall_clock, with_jitter};
use crate::plan::{CaseKey, Options, resolve};
use crate::protocol::Reply;
use crate::tensor::write_tensor;

/// If other threads have done nothing in this share of the time, the kernel has none that could race.
const FIRST_SHARE: f64 = 0.1;
const LEAST_BUSY_SHARE: f64 = 0.02;

/// The arguments that the rivals of one probe share.
#[derive(Default)]
pub(super) struct Shared {
    timed: Rc<ArgumentCache>,
    contended: Rc<ArgumentCache>,
}

/// Calls a case once. An answer that is wanted and differs from the `known` one goes into a folder, which the asker removes.
pub(super) fn call(
    key: &CaseKey,
    known: Option<u32>,
    shared: &Shared,
    options: &Options,
) -> Attempt<Reply> {
    let case = resolve(&key.to_string(), options.seed)?;
    let contender = FunctionContender::alone(&case, options, shared.timed.clone())?;
    let answer = contender.answer(Variation::TIMED)?;
    contender.arguments().free_its_own();
    if known.is_none_or(|known| known == answer.fingerprint()) {
        return Ok(Reply::Done {});
    }
    let write = || {
        let folder = tempfile::tempdir().context("a folder for an answer")?;
        let parts = answer.data.0.iter().enumerate();
        let files = parts.map(|(at, part)| write_tensor(&folder.path().join(at.to_string()), part));
        let files = files.collect::<Result<_>>()?;
        let _ = folder.keep();
        Result::<_>::Ok(Reply::Answer { files })
    };
    // A full disk is no fault of the kernel's.
    write().map_err(|error| Cause::Skip.with(error.to_string()))
}

/// Calls a case for about `ns` while its first thread is held up at random. Fails if its calls differ.
/// If it `contends`, integer inputs take few values, so that threads which index by them write to the same places.
pub(super) fn shake(
    key: &CaseKey,
    ns: f64,
    contends: bool,
    shared: &Shared,
    options: &Options,
) -> Attempt<()> {
    let cache = if contends { &shared.contended } else { &shared.timed };
    let Ok(mut members) = with_its_baseline(key, options, cache) else { return Ok(()) };
    let at = members.len() - 1;
    let rewrite = contends.then_some(Rewrite::Alter(Alteration::Contended));
    let variation = Variation { rewrite, ..Variation::TIMED };
    let first = match members[at].contender.answer(variation) {
        Err(failure) if failure.cause != Cause::StrayWrite => return Ok(()),
        outcome => outcome?,
    };
    members[at].seen.case = members[at].contender.arguments().info();
    let contender = &members[at].contender;
    let rigor = Rigor::Lenient(Leniency::new(&first.data));
    let trial = Trial { members: &members, at, oracle: Oracle::AnswerOf(at), variation, rigor };
    let (start, busy_ns, fingerprint) = (wall_clock(), other_threads_cpu_ns(), first.fingerprint());
    while first.is_finite() && wall_clock() - start < ns {
        let again = with_jitter(|| contender.answer(variation))?;
        if again.fingerprint() != fingerprint {
            trial
                .verdict(&again, &first)
                .outcome
                .or_else(|it| if it.cause == Cause::WrongAnswer { Err(it) } else { Ok(()) })?;
        }
        let spent = wall_clock() - start;
        if spent > FIRST_SHARE * ns && other_threads_cpu_ns() - busy_ns < LEAST_BUSY_SHARE * spent {
            break;
        }
    }
    contender.arguments().free_its_own();
    Ok(())
}
