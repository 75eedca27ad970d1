//! The files that a run writes. All are checked before anything is measured.

use std::path::{Path, PathBuf};

use super::args::Args;
use super::console::warn;
use super::target::Target;
use crate::base::{Context, Result, ensure};
use crate::report;
use crate::results::{Journal, Record, Results, check_replaceable, write_atomic};

type Render = fn(&Results) -> String;

pub(crate) struct Outputs {
    /// Written group by group.
    journal_paths: Vec<PathBuf>,
    journals: Vec<Journal>,
    reports: Vec<(PathBuf, Render)>,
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
        let mut journal_paths = Vec::from_iter(files.json.as_deref().map(&mut claim).transpose()?);
        let reports: [(_, Render); 6] = [
            (&files.csv, report::csv),
            (&files.markdown, report::markdown),
            (&files.html, report::html),
            (&files.dispatch, report::dispatch_table),
            (&files.bencher, report::bencher),
            (&files.github_benchmark, report::github_action),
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
                Ok(()) => journal_paths.push(store.last_run_path()),
                Err(error) => warn(format_args!("this run is not kept as the last run: {error}")),
            }
        }
        Ok(Self { journal_paths, journals: Vec::new(), reports })
    }

    pub(crate) fn is_asked_for(&self) -> bool {
        !self.journal_paths.is_empty() || !self.reports.is_empty()
    }

    /// Puts finished cases on disk. Earlier files stay whole until there is something to replace them with.
    pub(crate) fn append(&mut self, header: &Results, records: &[Record]) -> Result<()> {
        for path in self.journal_paths.drain(..) {
            self.journals.push(Journal::create(&path, header)?);
        }
        self.journals.iter_mut().try_for_each(|journal| journal.append(records))
    }

    /// As [`Self::append`], in place of all cases so far.
    pub(crate) fn rewrite(&mut self, header: &Results, records: &[Record]) -> Result<()> {
        self.journal_paths.extend(self.journals.drain(..).map(Journal::into_path));
        self.append(&Results { cases: records.to_vec(), ..header.clone() }, &[])
    }

    /// Writes all that is not written yet. If one file fails, the others are still written.
    pub(crate) fn finish(self, results: &Results) -> Result<()> {
        let mut outcomes: Vec<_> = self.journals.into_iter().map(Journal::finish).collect();
        outcomes.extend(self.journal_paths.iter().map(|path| results.write(path)));
        outcomes.extend(self.reports.iter().map(|(path, text)| write_atomic(path, text(results))));
        outcomes.into_iter().collect()
    }
}
