//! The files that a run writes. All are checked before anything is measured.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use opbench_runtime::plan::Plan;

use super::args::Args;
use super::json_files::JsonFiles;
use super::sources::Sources;
use crate::base::disk::{is_stream, resolve, write_atomic};
use crate::base::{Context, Result, ensure, invalid, join, warn};
use crate::program::Target;
use crate::report;
use crate::results::{Results, Store, check_replaceable};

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
    fn text(self, results: &Results) -> String {
        match self {
            Self::Csv => report::csv(results),
            Self::Markdown { limit } => report::markdown(results, limit),
            Self::Html => report::html(results),
            Self::Dispatch => report::dispatch_table(results),
            Self::Bencher => report::bencher(results),
            Self::BencherV1 => report::bencher_v1(results),
            Self::GithubAction => report::github_action(results),
        }
    }

    fn write(self, path: &Path, results: &Results) -> Result<()> {
        let text = self.text(results);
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
    json_files: JsonFiles,
    reports: Vec<(PathBuf, Report)>,
    has_started: bool,
}

impl Outputs {
    pub(crate) fn new(args: &Args, target: &Target, plan: &Plan, has_cases: bool) -> Result<Self> {
        let (files, store) = (&args.files, Store::of(target));
        let mut claimed = Vec::new();
        let sources = LazyCell::new(|| Sources::of(args, target, plan));
        let mut claim = |path: &Path, keeps_all: bool| -> Result<PathBuf> {
            sources.refuse_to_replace(path, keeps_all)?;
            check_replaceable(path)?;
            let absolute = if is_stream(path) { std::path::absolute(path) } else { resolve(path) };
            let absolute = absolute.context(path.display())?;
            let name = path.display();
            ensure!(!claimed.contains(&absolute), "two outputs are both written to {name}");
            claimed.push(absolute);
            let ours = store.claim_output(path, has_cases)?;
            if ours != path {
                sources.refuse_to_replace(&ours, keeps_all)?;
                check_replaceable(&ours)?;
                warn(format!("{name} holds another target's output; writing {}", ours.display()));
            }
            Ok(ours)
        };
        let mut json_files = JsonFiles::default();
        if let Some(path) = &files.json {
            json_files.add_file(claim(path, !args.selection.narrows())?, true);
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
        let reports =
            asked.map(|(path, it)| Ok((claim(path, false)?, it))).collect::<Result<_>>()?;
        if let Some(folder) = &files.dump {
            std::fs::create_dir_all(folder)
                .and_then(|()| tempfile::tempfile_in(folder))
                .context(format_args!("--dump {}", folder.display()))?;
        }
        if let Some(name) = &args.save_baseline {
            store.baselines().check_name_and_file(name)?;
        }
        if args.times() && has_cases && !args.list && args.merge.is_empty() && args.hunt.is_none() {
            match check_replaceable(&store.last_run_path()) {
                Ok(()) => json_files.add_file(store.last_run_path(), false),
                Err(error) => json_files
                    .go_on_after(format_args!("this run is not kept as the last run: {error}")),
            }
        }
        Ok(Self { json_files, reports, has_started: false })
    }

    pub(crate) fn is_asked_for(&self) -> bool {
        self.json_files.has_files() || !self.reports.is_empty()
    }

    /// Puts new cases on disk. From the first on, no report of an earlier run is left to be taken for this one's.
    pub(crate) fn append(&mut self, results: &Results) {
        self.json_files.append(results);
        if !std::mem::replace(&mut self.has_started, true) {
            self.draft_reports(results);
        }
    }

    /// As [`Self::append`], where the header or earlier cases have changed.
    pub(crate) fn rewrite(&mut self, results: &Results) {
        self.json_files.rewrite(results);
    }

    /// Writes the reports of a run that has not ended. An error here is met again at the end.
    pub(crate) fn draft_reports(&self, results: &Results) {
        let unfinished = Results { interrupted: true, ..results.clone() };
        for (path, report) in self.reports.iter().filter(|(path, _)| !is_stream(path)) {
            let _ = write_atomic(path, report.text(&unfinished));
        }
    }

    /// Writes all that is not written yet. If one file fails, the others are still written.
    pub(crate) fn finish(self, results: &Results) -> Result<()> {
        let written = self.reports.iter().map(|(path, report)| report.write(path, results));
        let errors = join(written.filter_map(Result::err), "; ");
        self.json_files
            .finish(results, if errors.is_empty() { Ok(()) } else { Err(invalid!("{errors}")) })
    }
}
