//! Telling a wrong baseline from wrong rivals, where there is no reference to do so.

use super::duty::Oracle;
use super::trial::Trial;
use crate::base::join;
use crate::contender::Answer;

/// How the members that were compared with one other member's answer came out.
#[derive(Default)]
pub(super) struct Poll {
    pub(super) agreeing: usize,
    /// The position and the answer of each that differs from it.
    pub(super) differing: Vec<(usize, Answer)>,
}

/// Members that agree with each other against the oracle.
pub(super) struct Dissent {
    pub(super) members: Vec<usize>,
    /// Their names, as a phrase.
    pub(super) names: String,
}

impl Poll {
    /// The largest such set, if it has several members, and more than agree with the oracle.
    pub(super) fn dissent(&self, trial: Trial<'_>) -> Option<Dissent> {
        // Kernels that both leave their output's poison are no witnesses.
        let witnesses =
            Vec::from_iter(self.differing.iter().filter(|(_, answer)| answer.is_finite()));
        let agreeing_with = |&&(first, ref expected): &&(usize, Answer)| {
            let agrees = |&&&(at, ref answer): &&&(usize, Answer)| {
                let trial = Trial { at, oracle: Oracle::AnswerOf(first), ..trial };
                at == first || trial.judge(answer, expected).outcome.is_ok()
            };
            Vec::from_iter(witnesses.iter().filter(agrees).map(|(at, _)| *at))
        };
        let members = witnesses.iter().map(agreeing_with).max_by_key(Vec::len)?;
        let names = join(
            members.iter().map(|&at| format!("`{}`", trial.members[at].seen.case.contender)),
            " and ",
        );
        (members.len() > self.agreeing.max(1)).then_some(Dissent { members, names })
    }
}
