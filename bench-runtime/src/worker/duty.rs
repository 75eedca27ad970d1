//! Deciding what one member of a group does in a check. Nothing is run here.

use crate::input::Conversion;

/// All that the decision knows of a member.
#[derive(Clone, Copy)]
pub(super) struct Standing<'a> {
    pub(super) is_alive: bool,
    pub(super) is_selected: bool,
    /// Tells its reference from those of others, if it has one.
    pub(super) reference: Option<usize>,
    pub(super) conversions: &'a [Conversion],
    /// Whether `--reference` names it.
    pub(super) is_named: bool,
    /// Whether to call it even if its answer is compared with no other.
    pub(super) needs_a_call: bool,
}

impl Standing<'_> {
    /// One that gets its inputs rounded can say what is right only for another that gets them rounded alike.
    pub(super) fn can_judge(&self, others: &[Conversion]) -> bool {
        let mut roundings = self.conversions.iter().filter(|it| it.rounds());
        roundings.all(|ours| others.iter().any(|it| it.is_like(ours)))
    }
}

/// Where an expected output comes from. Each holds a member's position.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Oracle {
    ReferenceOf(usize),
    AnswerOf(usize),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Duty {
    Nothing,
    /// It is called, and there is nothing to compare its answer with.
    BeCalled,
    /// Its answer is what other members must match.
    BeOracle,
    Match(Oracle),
}

pub(super) fn duty(group: &[Standing], at: usize) -> Duty {
    let Standing { is_alive, is_selected, needs_a_call, .. } = group[at];
    let ours = oracle(group, at);
    let relies_on_us =
        |other: usize| other != at && group[other].is_alive && oracle(group, other) == ours;
    if !is_alive {
        Duty::Nothing
    } else if ours != Oracle::AnswerOf(at) {
        if is_selected { Duty::Match(ours) } else { Duty::Nothing }
    } else if (0..group.len()).any(relies_on_us) {
        Duty::BeOracle
    } else if is_selected && needs_a_call {
        Duty::BeCalled
    } else {
        Duty::Nothing
    }
}

/// The answer of the member that `--reference` names; or else a member's own reference; or else the
/// baseline's; or else the answer of the first member that is alive and has the op's inputs, or failing that its own.
fn oracle(group: &[Standing], at: usize) -> Oracle {
    if let Some(named) = group.iter().position(|member| member.is_named && member.is_alive) {
        return Oracle::AnswerOf(named);
    }
    // Members that have one reference share its answer, so that it is computed once.
    let reference = group[at].reference.or(group[0].reference);
    match reference.and_then(|_| group.iter().position(|member| member.reference == reference)) {
        Some(owner) => Oracle::ReferenceOf(owner),
        None => {
            let first = |rounded| group.iter().position(|it| it.is_alive && it.can_judge(rounded));
            Oracle::AnswerOf(first(&[]).or_else(|| first(group[at].conversions)).unwrap_or(at))
        }
    }
}

#[cfg(test)]
#[test]
fn each_member_is_compared_with_the_best_oracle_that_there_is() {
    use opbench_kernels::DType;
    use {Duty::*, Oracle::*};
    let plain = Standing {
        is_alive: true,
        is_selected: true,
        reference: None,
        conversions: &[],
        is_named: false,
        needs_a_call: true,
    };
    let checked = Standing { reference: Some(1), ..plain };
    let [to_halves, to_brains] = [DType::F16, DType::Bf16]
        .map(|to| [Conversion { input: "x", from: DType::F32, to, packing: None }]);
    let [halves, brains] =
        [&to_halves, &to_brains].map(|conversions| Standing { conversions, ..plain });
    for (group, duties) in [
        ([plain, plain], [BeOracle, Match(AnswerOf(0))]),
        ([checked, Standing { is_named: true, ..plain }], [Match(AnswerOf(1)), BeOracle]),
        ([checked, checked], [Match(ReferenceOf(0)), Match(ReferenceOf(0))]),
        (
            [checked, Standing { reference: Some(2), ..plain }],
            [Match(ReferenceOf(0)), Match(ReferenceOf(1))],
        ),
        ([halves, plain], [Match(AnswerOf(1)), BeOracle]),
        ([halves, halves], [BeOracle, Match(AnswerOf(0))]),
        ([halves, brains], [BeCalled, BeCalled]),
        ([plain, checked], [BeCalled, Match(ReferenceOf(1))]),
        ([Standing { needs_a_call: false, ..plain }, checked], [Nothing, Match(ReferenceOf(1))]),
        ([Standing { is_selected: false, ..plain }, plain], [BeOracle, Match(AnswerOf(0))]),
        ([Standing { is_selected: false, ..checked }, plain], [Nothing, Match(ReferenceOf(0))]),
        ([Standing { is_alive: false, ..checked }, plain], [Nothing, Match(ReferenceOf(0))]),
        ([Standing { is_alive: false, ..plain }, plain], [Nothing, BeCalled]),
    ] {
        assert_eq!([duty(&group, 0), duty(&group, 1)], duties);
    }
}
