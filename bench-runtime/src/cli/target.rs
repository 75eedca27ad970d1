use std::path::{Path, PathBuf};

use super::args::Args;
use crate::plan::Case;
use crate::results::{Record, Store};

/// The cargo target that `main!` was expanded in.
#[derive(Debug, Clone, Copy)]
#[expect(missing_docs, reason = "only generated code names these")]
pub struct Target {
    pub package: Option<&'static str>,
    pub crate_name: Option<&'static str>,
    pub is_binary: bool,
    pub manifest_dir: Option<&'static str>,
    pub file: &'static str,
    pub features: &'static [&'static str],
}

impl Target {
    pub(crate) fn package(&self) -> &'static str {
        self.package.unwrap_or("opbench")
    }

    /// Cargo tells only the crate's name, in which hyphens have become underscores. The file's has them.
    pub(crate) fn name(&self) -> &'static str {
        let crate_name = self.crate_name.unwrap_or("bench");
        let mut parts = self.file.trim_end_matches(".rs").rsplit('/').take(2);
        parts.find(|part| part.replace('-', "_") == crate_name).unwrap_or(crate_name)
    }

    pub(crate) fn label(&self) -> String {
        format!("{}/{}", self.package(), self.name())
    }

    /// `opbench` in cargo's target folder.
    pub(crate) fn folder(&self) -> PathBuf {
        let program = std::env::current_exe().unwrap_or_default();
        let built_in = program.ancestors().find(|folder| folder.join("CACHEDIR.TAG").exists());
        let named = std::env::var_os("CARGO_TARGET_DIR");
        let named = named.as_ref().map(Path::new).filter(|folder| folder.is_absolute());
        named.or(built_in).unwrap_or(Path::new("target")).join("opbench")
    }

    pub(crate) fn store(&self) -> Store {
        Store::new(&self.folder(), &self.label())
    }

    /// The shell command that runs these cases alone.
    pub(crate) fn replay(&self, ids: &[&str], is_strict: bool, args: &Args) -> String {
        let program = std::env::args().next().unwrap_or_default();
        let cargo = ["cargo", "bench", "-p", self.package(), "--bench", self.name(), "--"];
        let mut words = if self.is_binary { vec![&program[..], "--bench"] } else { cargo.into() };
        words.push("--exact");
        words.extend(ids);
        words.extend(is_strict.then_some("--strict"));
        let flags = args.replay_flags();
        flags.iter().for_each(|(flag, value)| words.extend([flag, &value[..]]));
        shlex::Quoter::new().allow_nul(true).join(words).expect("only a nul cannot be quoted")
    }

    /// Gives each failed or fragile record the command that runs it alone.
    pub(crate) fn add_replays(&self, records: &mut [Record], group: &[Case], args: &Args) {
        for record in records.iter_mut().filter(|record| record.has_failed(true)) {
            let ours = group.iter().find(|case| case.id == record.id);
            // A peer's case runs whenever its group does.
            let ours = ours.or(group.iter().find(|case| case.is_selected));
            let is_fragile = !record.fragile.is_empty();
            record.replay = ours.map(|case| self.replay(&[&case.id], is_fragile, args));
        }
    }
}
