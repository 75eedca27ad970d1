//! Building a git revision of the bench target aside, as this program was built.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::Value;

use super::export::Export;
use super::recipe::Recipe;
use super::reuse::Reuse;
use super::tools::{git, line, output};
use crate::base::{Context, Result, ensure, invalid, join};
use crate::cli::{Target, tell, warn};
use crate::results::lock;

pub(super) struct Built {
    pub(super) program: PathBuf,
    /// The program and its sources stay as they are while this is held.
    pub(super) lock: File,
}

pub(super) fn build(revision: &str, target: &Target) -> Result<Built> {
    let package = target.manifest_dir.filter(|folder| Path::new(folder).exists());
    let package = fs::canonicalize(package.unwrap_or(".")).context("the package's folder")?;
    let repository = PathBuf::from(line(git(&package).args(["rev-parse", "--show-toplevel"]))?);
    let verify = ["rev-parse", "--verify", "--quiet", "--end-of-options"];
    let commit = line(git(&package).args(verify).arg(format!("{revision}^{{commit}}")));
    let commit = commit.map_err(|_| invalid!("this is neither a file nor a git revision"))?;
    let recipe = Recipe::of_this_build(target, &package)?;

    let folder = target.folder().join("against");
    let lock = lock(&folder)?;
    let folder = folder.canonicalize().context("the target folder")?;
    // Cargo looks for a package's workspace in the folders above it, but never above a `target/package`.
    let export = Export { repository: &repository, mirror: &folder.join("target/package") };
    prepare(&export, &commit, &recipe, &folder)?;

    let flags = recipe.flags.join(" ");
    tell(format_args!("Building {revision} ({}) with `{flags}`", &commit[..commit.len().min(12)]));
    let mut cargo = recipe.cargo();
    let into = folder.join("target");
    cargo
        .env("CARGO_TARGET_DIR", &into)
        .env("CARGO_BUILD_BUILD_DIR", &into)
        .stderr(Stdio::inherit());
    cargo.args(["bench", "--no-run", "--message-format=json-render-diagnostics"]);
    cargo.arg("--manifest-path").arg(export.copy_of(&recipe.locate(false)?));
    cargo.args(&recipe.flags).args(["--bench", target.name()]);
    let messages = String::from_utf8_lossy(&output(&mut cargo)?).into_owned();
    let messages = Vec::from_iter(messages.lines().flat_map(serde_json::from_str::<Value>));
    refuse_new_code(&messages, &repository, &folder, &commit)?;
    let program = bench_in(&messages, &export.copy_of(&package), target)?;
    Ok(Built { program, lock })
}

/// Writes the sources and the target folder, unless those of an earlier run serve.
fn prepare(export: &Export<'_>, commit: &str, recipe: &Recipe, folder: &Path) -> Result<()> {
    let workspace = recipe.locate(true)?;
    let workspace = workspace.parent().unwrap_or(&workspace);
    // The program's name holds a hash of its features, its flags and its dependencies.
    let program = std::env::current_exe().unwrap_or_default();
    let purpose = format!("{commit}\n{}\n{}\n", export.repository.display(), program.display());
    let note = folder.join("prepared-for");
    if fs::read_to_string(&note).is_ok_and(|earlier| earlier == purpose) && export.mirror.exists() {
        return Ok(());
    }
    let into = folder.join("target");
    fs::write(&note, "").context(note.display())?;
    if into.exists() {
        fs::remove_dir_all(&into).context(into.display())?;
    }
    let changed = export.write(commit, workspace.starts_with(export.repository))?;
    let reuse = Reuse { export, workspace, changed: &changed };
    reuse.fill(&into).context("copying the compiled dependencies")?;
    fs::write(&note, purpose).context(note.display())
}

/// A full path in a manifest or in cargo's configuration leads out of the copy, and into the working tree.
fn refuse_new_code(
    messages: &[Value],
    repository: &Path,
    folder: &Path,
    commit: &str,
) -> Result<()> {
    let local = messages
        .iter()
        .filter(|it| it["package_id"].as_str().is_some_and(|it| it.starts_with("path+")));
    let packages =
        local.filter_map(|message| Path::new(message["manifest_path"].as_str()?).parent());
    for package in packages.filter(|it| it.starts_with(repository) && !it.starts_with(folder)) {
        let is_unchanged =
            output(git(repository).args(["diff", "--quiet", commit, "--"]).arg(package)).is_ok();
        ensure!(
            is_unchanged,
            "the revision was built with your working tree's {}, which has changed since; depend on it by a relative path in Cargo.toml",
            package.display()
        );
    }
    Ok(())
}

fn bench_in(messages: &[Value], package: &Path, target: &Target) -> Result<PathBuf> {
    let benches = Vec::from_iter(messages.iter().filter(|it| it["target"]["kind"][0] == "bench"));
    let is_ours = |it: &&Value| {
        it["manifest_path"].as_str().is_some_and(|it| Path::new(it).parent() == Some(package))
    };
    let bench = benches
        .iter()
        .copied()
        .find(is_ours)
        .or(benches.first().copied().filter(|_| benches.len() == 1));
    let bench = bench
        .ok_or_else(|| invalid!("cargo built no benchmark `{}` for this package", target.name()))?;
    let features = Vec::from_iter(
        bench["features"].as_array().into_iter().flatten().filter_map(Value::as_str),
    );
    if features != target.features {
        let [theirs, ours] = [&features[..], target.features].map(|names| join(names, ", "));
        warn(format!(
            "the revision's manifest turns on the features [{theirs}], and this one's [{ours}]"
        ));
    }
    bench["executable"]
        .as_str()
        .map(PathBuf::from)
        .ok_or_else(|| invalid!("cargo built no program"))
}
