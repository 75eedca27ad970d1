//! The cases that a comparison has not measured. The gate and every report take them from here.

use opbench_runtime::plan::{CaseInfo, CaseKey};

use super::json::Results;
use super::record::Record;
use super::uncompared::Gap;
use crate::base::{Cause, unique};

const MISSING: &str = "this run lacks it";

pub(crate) struct Unmeasured<'a> {
    pub(crate) id: &'a CaseKey,
    pub(crate) cause: Gap,
    pub(crate) reason: &'a str,
    pub(crate) is_waived: bool,
}

impl Unmeasured<'_> {
    /// One line, which starts with the id.
    pub(crate) fn text(&self) -> String {
        let waived = if self.is_waived { " (waived)" } else { "" };
        format!("{}{waived}: {}", self.id, self.reason.lines().next().unwrap_or_default())
    }
}

impl Results {
    /// The cases that the other side may have timed, and that have no verdict.
    pub(crate) fn unmeasured(&self) -> Vec<Unmeasured<'_>> {
        let missing = self.missing.iter().map(|id| (id, Gap::Missing, MISSING));
        let others =
            self.cases.iter().filter_map(|case| Some((&case.id, case.uncompared.as_ref()?)));
        let others = others.map(|(id, it)| (id, it.cause, &it.reason[..]));
        let all = missing.chain(others).filter(|(_, cause, _)| *cause != Gap::Added);
        all.map(|(id, cause, reason)| Unmeasured {
            id,
            cause,
            reason,
            is_waived: self.is_waived(id),
        })
        .collect()
    }

    /// The ops that its workload calls, with or without a kernel.
    pub(crate) fn model_ops(&self) -> Vec<String> {
        unique(self.workload.iter().flat_map(|it| &it.rows).map(|row| row.op.clone()))
    }

    /// A record that stands for each missing case, for a report that has a row for each case.
    pub(crate) fn missing_records(&self) -> impl Iterator<Item = Record> {
        self.missing.iter().map(|id| {
            let params = id.params.iter().map(|(name, value)| {
                (name.clone(), serde_json::from_str(value).unwrap_or_else(|_| value[..].into()))
            });
            let case = CaseInfo {
                id: id.clone(),
                op: id.op.clone(),
                contender: id.contender.clone(),
                params: params.collect(),
                ..CaseInfo::default()
            };
            let uncompared = Some(Gap::Missing.because(MISSING));
            Record { uncompared, ..Record::of(case, &Default::default()) }
                .stopped(Cause::Skip.with(MISSING.to_owned()))
        })
    }

    pub(crate) fn added(&self) -> impl Iterator<Item = &CaseKey> {
        let added = self
            .cases
            .iter()
            .filter(|case| case.uncompared.as_ref().is_some_and(|it| it.cause == Gap::Added));
        added.map(|case| &case.id)
    }
}
