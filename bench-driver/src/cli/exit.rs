use crate::results::Record;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Fine = 0,
    CaseFailed = 1,
    BadUsage = 2,
    Regression = 3,
}

impl Exit {
    /// This code, unless one of the cases has failed. Under `--strict`, a fragile one has.
    pub(crate) fn unless_failed(self, cases: &[Record], is_strict: bool) -> Self {
        if cases.iter().any(|case| case.has_failed(is_strict)) { Self::CaseFailed } else { self }
    }
}
