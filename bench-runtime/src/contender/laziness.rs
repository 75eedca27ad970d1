//! Finding a closure from set-up that leaves work out after its first call.
//!
//! A plain function shows that when its input is edited, or its output poisoned. But a closure borrows its
//! arguments, so they must not be changed under it. What its calls touch is watched instead.

use std::rc::Rc;

use super::builder::ArgumentBuilder;
use super::sets::ArgumentSets;
use crate::base::{Attempt, Cause, Result};
use crate::input::{Placement, Sharing, Touches, Variation};

/// How many parts of one buffer were touched in each phase.
struct Touched {
    argument: &'static str,
    is_out: bool,
    by_set_up: u32,
    by_first_call: u32,
    by_later_call: u32,
}

/// Fails if the function's closure does less on a later call. Returns the outputs that its set-up writes.
pub(super) fn audit_closure(builder: &Rc<ArgumentBuilder>) -> Attempt<Vec<&'static str>> {
    // valgrind reports each watched access as invalid, and cannot go on after one.
    if std::env::var("LD_PRELOAD").is_ok_and(|libraries| libraries.contains("vgpreload")) {
        return Ok(Vec::new());
    }
    // A system call cannot use a protected page, so an error here is no fault of the function's.
    let all = touched(builder).unwrap_or_default();
    for &Touched { argument, is_out, by_set_up, by_first_call, by_later_call } in &all {
        let why = match is_out {
            true if 2 * by_later_call < by_first_call.max(by_set_up) => {
                format!("a later call did not write all of `{argument}`")
            }
            false if 2 * by_later_call < by_first_call => format!(
                "a later call read far less of `{argument}` than the first, so it keeps something of that input from call to call"
            ),
            _ => continue,
        };
        return Err(
            Cause::WrongAnswer.with(format!("it does not do its work on every call: {why}"))
        );
    }
    Ok(all.iter().filter(|it| it.is_out && it.by_set_up > 0).map(|it| it.argument).collect())
}

fn touched(builder: &Rc<ArgumentBuilder>) -> Result<Vec<Touched>> {
    // This placement gives each buffer pages of its own.
    let variation = Variation {
        placement: Placement::AtPageStart,
        sharing: Sharing::Nobody,
        ..Variation::TIMED
    };
    let sets = ArgumentSets::single(builder, variation)?;
    let spans =
        sets.set(0).flat_map(|(arg, held)| held.built.spans.iter().map(move |it| (arg, held, it)));
    let spans = Vec::from_iter(spans.filter(|(arg, held, it)| {
        held.built.is_built_in && it.outlives_its_buffer() && !arg.role.is_scratch()
    }));
    let touches = Touches::watch(spans.iter().map(|&(arg, _, span)| (span, arg.role.is_out())));
    let call = || {
        sets.with_batch(0..1, &mut |batch| {
            batch.prepare(0, 1);
            batch.run()
        })
    };
    let phase = |work: &dyn Fn() -> Result<()>| {
        let (outcome, parts) = touches.during(work);
        outcome.map(|()| parts)
    };
    let [set_up, first, later] = [phase(&|| sets.set_up())?, phase(&call)?, phase(&call)?];
    sets.release();
    // A call may have put another buffer in an output's place.
    let kept = spans.iter().enumerate().filter(|(_, (arg, held, _))| {
        !arg.role.is_out() || sets.elements(arg, &held.built).is_some()
    });
    let touched = kept.map(|(at, (arg, ..))| Touched {
        argument: arg.name,
        is_out: arg.role.is_out(),
        by_set_up: set_up[at],
        by_first_call: first[at],
        by_later_call: later[at],
    });
    Ok(touched.collect())
}
