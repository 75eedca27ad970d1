use crate::results::{Record, Status};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Fine = 0,
    CaseFailed = 1,
    BadUsage = 2,
    Regression = 3,
}

impl Exit {
    /// This code, unless one of the cases has failed.
    pub(crate) fn unless_failed(self, cases: &[Record]) -> Self {
        if cases.iter().any(|case| case.status == Status::Failed) { Self::CaseFailed } else { self }
    }
}
