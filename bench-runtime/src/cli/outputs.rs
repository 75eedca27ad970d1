//! The files that a run writes. All are checked before anything is measured.

use std::path::{Path, PathBuf};

use super::args::Args;
use super::console::warn;
use super::keeper::{Keeper, Purpose};
use super::target::Target;
use crate::base::{Context, Result, ensure, invalid, join};
use crate::report;
use crate::results::{Record, Results, check_replaceable, write_atomic};

#[derive(Clone, Copy, PartialEq)]
enum Report {
    Csv,
    Markdown { limit: usize },
    Html,
    Dispatch,
    Bencher,
    BencherV1,
    GithubAction,
}

impl Report {
    fn write(self, path: &Path, results: &Results) -> Result<()> {
        let text = match self {
            Self::Csv => report::csv(results),
            Self::Markdown { limit } => report::markdown(results, limit),
            Self::Html => report::html(results),
            Self::Dispatch => report::dispatch_table(results),
            Self::Bencher => report::bencher(results),
            Self::BencherV1 => report::bencher_v1(results),
            Self::GithubAction => report::github_action(results),
        };
        if self == Self::GithubAction && text.trim() == "[]" {
            let name = path.display();
            warn(format_args!(
                "{name} is an empty list, as nothing was timed; github-action-benchmark fails on that"
            ));
        }
        write_atomic(path, text)
    }
}

pub(crate) struct Outputs {
    keeper: Keeper,
    reports: Vec<(PathBuf, Report)>,
}

impl Outputs {
    pub(crate) fn new(args: &Args, target: &Target, has_cases: bool) -> Result<Self> {
        let (files, store) = (&args.files, target.store());
        let mut claimed = Vec::new();
        let mut claim = |path: &Path| -> Result<PathBuf> {
            check_replaceable(path)?;
            let absolute = std::path::absolute(path).context(path.display())?;
            let name = path.display();
            ensure!(!claimed.contains(&absolute), "two outputs are both written to {name}");
            claimed.push(absolute);
            let ours = store.claim_output(path, has_cases)?;
            if ours != path {
                check_replaceable(&ours)?;
                warn(format!("{name} holds another target's output; writing {}", ours.display()));
            }
            Ok(ours)
        };
        let mut keeper = Keeper::default();
        if let Some(path) = &files.json {
            keeper.add_file(claim(path)?, Purpose::Asked);
        }
        let limit = files.markdown_limit.map_or(report::GITHUB_COMMENT_LIMIT, |it| it as usize);
        let reports = [
            (&files.csv, Report::Csv),
            (&files.markdown, Report::Markdown { limit }),
            (&files.html, Report::Html),
            (&files.dispatch, Report::Dispatch),
            (&files.bencher, Report::Bencher),
            (&files.bencher_v1, Report::BencherV1),
            (&files.github_benchmark, Report::GithubAction),
        ];
        let asked = reports.into_iter().filter_map(|(path, it)| Some((path.as_deref()?, it)));
        let reports = asked.map(|(path, it)| Ok((claim(path)?, it))).collect::<Result<_>>()?;
        if let Some(folder) = &files.dump {
            std::fs::create_dir_all(folder)
                .and_then(|()| tempfile::tempfile_in(folder))
                .context(format_args!("--dump {}", folder.display()))?;
        }
        if let Some(name) = &args.save_baseline {
            store.check_baseline_name_and_file(name)?;
        }
        if args.times() && has_cases && !args.list && args.merge.is_empty() && args.hunt.is_none() {
            match check_replaceable(&store.last_run_path()) {
                Ok(()) => keeper.add_file(store.last_run_path(), Purpose::LastRun),
                Err(error) => keeper
                    .go_on_after(format_args!("this run is not kept as the last run: {error}")),
            }
        }
        Ok(Self { keeper, reports })
    }

    pub(crate) fn is_asked_for(&self) -> bool {
        self.keeper.has_files() || !self.reports.is_empty()
    }

    /// Puts finished cases on disk.
    pub(crate) fn append(&mut self, header: &Results, records: &[Record]) {
        self.keeper.append(header, records);
    }

    /// As [`Self::append`], in place of all cases so far.
    pub(crate) fn rewrite(&mut self, header: &Results, records: &[Record]) {
        self.keeper.rewrite(header, records);
    }

    /// Writes all that is not written yet. If one file fails, the others are still written.
    pub(crate) fn finish(self, results: &Results) -> Result<()> {
        let written = self.reports.iter().map(|(path, report)| report.write(path, results));
        let errors = join(written.filter_map(Result::err), "; ");
        self.keeper
            .finish(results, if errors.is_empty() { Ok(()) } else { Err(invalid!("{errors}")) })
    }
}
