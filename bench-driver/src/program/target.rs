use std::path::{Path, PathBuf};

use crate::base::{Context, Result};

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

    pub(crate) fn package_folder(&self) -> Result<PathBuf> {
        let folder = self.manifest_dir.filter(|folder| Path::new(folder).exists());
        std::fs::canonicalize(folder.unwrap_or(".")).context("the package's folder")
    }

    /// Cargo's flags that select its package. The name will not do if a dependency has it too, as happens to a
    /// crate that opbench itself uses.
    pub(crate) fn package_flags(&self) -> [String; 2] {
        let folder = Path::new(self.manifest_dir.unwrap_or("."));
        let lock =
            folder.ancestors().find_map(|it| std::fs::read_to_string(it.join("Cargo.lock")).ok());
        let entry = format!("name = \"{}\"", self.package());
        if lock.is_some_and(|text| text.lines().filter(|line| *line == entry).count() > 1) {
            return ["--manifest-path".into(), folder.join("Cargo.toml").display().to_string()];
        }
        ["-p".into(), self.package().into()]
    }

    /// `opbench` in cargo's target folder.
    pub(crate) fn folder(&self) -> PathBuf {
        let program = std::env::current_exe().unwrap_or_default();
        let built_in = program.ancestors().find(|folder| folder.join("CACHEDIR.TAG").exists());
        let named = std::env::var_os("CARGO_TARGET_DIR");
        let named = named.as_ref().map(Path::new).filter(|folder| folder.is_absolute());
        named.or(built_in).unwrap_or(Path::new("target")).join("opbench")
    }
}
