//! The files that a run reads. No output may take the place of one.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use opbench_runtime::plan::{Case, Plan};

use super::args::Args;
use crate::base::{Result, bail, unique};
use crate::program::Target;
use crate::results::Store;

pub(super) struct Sources(Vec<(PathBuf, Use)>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Use {
    /// A merge's JSON holds all that its files did, so it may replace one.
    Merged,
    Read,
}

impl Sources {
    pub(super) fn of(args: &Args, target: &Target, plan: &Plan) -> Self {
        let baselines = [&args.baseline, &args.save_baseline].into_iter().flatten();
        let of_peers = args.peer.iter().filter_map(|command| shlex::split(command)).flatten();
        let read = (args.selection.workload.iter().cloned())
            .chain(args.against.iter().cloned().chain(of_peers).map(PathBuf::from))
            .chain(baselines.flat_map(|name| Store::of(target).baselines().path(name)))
            .chain(std::env::current_exe())
            .chain(plan.groups.iter().flatten().flat_map(Case::files));
        let merged = args.merge.iter().map(|path| (path.clone(), Use::Merged));
        Self(unique(read.map(|path| (path, Use::Read)).chain(merged)))
    }

    /// `keeps_all` says that the output is a file of results with every case that was read.
    pub(super) fn refuse_to_replace(&self, output: &Path, keeps_all: bool) -> Result<()> {
        let identity = |path: &Path| {
            path.metadata().ok().filter(|it| it.is_file()).map(|it| (it.dev(), it.ino()))
        };
        let Some(ours) = identity(output) else { return Ok(()) };
        let mut guarded =
            self.0.iter().filter(|(_, purpose)| !(keeps_all && *purpose == Use::Merged));
        if let Some((source, _)) = guarded.find(|(path, _)| identity(path) == Some(ours)) {
            bail!(
                "{} would replace {}, which this run reads; name another file",
                output.display(),
                source.display()
            );
        }
        Ok(())
    }
}
