//! From a revision's name to its program.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use super::export::{Export, RunFiles, export};
use super::manifests::{config_flag, relative_variables};
use super::mirror::Mirror;
use super::recipe::{Recipe, profile_folder};
use super::reuse::reuse_dependencies;
use super::tools::{git, line, output};
use crate::base::{Context, Lock, Result, ensure, invalid, join, tell, warn};
use crate::program::{Surroundings, Target};

/// Where the loader looks for shared libraries. Cargo sets it for the programs that it runs.
pub(super) const LIBRARY_PATH: &str =
    if cfg!(target_os = "macos") { "DYLD_FALLBACK_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };

pub(crate) struct Built {
    pub(crate) program: PathBuf,
    /// What cargo would have given it, in place of what leads to the working tree and its build.
    pub(crate) surroundings: Surroundings,
}

/// The program and its sources stay as they are while the lock is held.
pub(crate) fn build(revision: &str, target: &Target, files: &RunFiles) -> Result<(Built, Lock)> {
    let package = target.package_folder()?;
    let repository = PathBuf::from(line(git(&package).args(["rev-parse", "--show-toplevel"]))?);
    let verify = ["rev-parse", "--verify", "--quiet", "--end-of-options"];
    let commit = line(git(&package).args(verify).arg(format!("{revision}^{{commit}}")));
    let commit = commit.map_err(|_| invalid!("this is neither a file nor a git revision"))?;
    let recipe = recipe_of_this_build(target, &package)?;

    let folder = target.folder().join("against");
    let lock = Lock::take(&folder)?;
    let folder = folder.canonicalize().context("the target folder")?;
    let workspace = recipe.locate(true)?.with_file_name("");
    let project = if repository.starts_with(&workspace) { workspace } else { repository.clone() };
    // Cargo looks for a package's workspace in the folders above it, but never above a `target/package`.
    let mirror = Mirror { folder: folder.join("target/package"), repository, project };
    let Export { omissions, .. } = prepare(&mirror, &commit, &folder, files)?;
    omissions.iter().for_each(warn);

    let flags = recipe.flags.join(" ");
    tell(format_args!("Building {revision} ({}) with `{flags}`", &commit[..commit.len().min(12)]));
    let mut cargo = recipe.cargo();
    let into = folder.join("target");
    let mut paths = relative_variables(&recipe.folder, &mirror);
    for (name, path) in &paths {
        cargo.env(name, path).arg(config_flag(name, path));
    }
    let manifest = mirror.copy_of(&recipe.locate(false)?);
    let messages =
        compile(cargo, &manifest, &recipe.flags, &into, target).map_err(
            |error| match &omissions {
                Some(omissions) => invalid!("{error}Some files were {omissions}"),
                None => error,
            },
        )?;
    refuse_new_code(&messages, &mirror.repository, &folder, &commit)?;
    let package = mirror.copy_of(&package);
    let (program, features) = bench_in(&messages, &package, target)?;
    if features != target.features {
        let [theirs, ours] = [&features[..], target.features].map(|names| join(names, ", "));
        warn(format!(
            "the revision's manifest turns on the features [{theirs}], and this one's [{ours}]"
        ));
    }
    paths.push(("CARGO_MANIFEST_PATH".into(), package.join("Cargo.toml")));
    paths.push(("CARGO_MANIFEST_DIR".into(), package));
    let paths = paths.into_iter().map(|(name, path)| (name.into(), path.into()));
    let libraries = (LIBRARY_PATH.into(), library_path(&messages, &program, &into)?);
    // A relative path must lead to the revision's file, whether a kernel reads it or writes it.
    let working_folder = mirror.copy_of(&std::env::current_dir().context("the working folder")?);
    fs::create_dir_all(&working_folder).context(working_folder.display())?;
    let surroundings = Surroundings {
        variables: paths.chain([libraries]).collect(),
        working_folder: Some(working_folder),
    };
    Ok((Built { surroundings, program }, lock))
}

/// A recipe that is only inferred must give this very program, or another build would differ in more than its sources.
pub(super) fn recipe_of_this_build(target: &Target, package: &Path) -> Result<Recipe> {
    if let Some(recipe) = Recipe::of_running_cargo() {
        return Ok(recipe);
    }
    let recipe = Recipe::as_compiled(target, package)?;
    let ours = std::env::current_exe().context("this program")?;
    let into =
        std::path::absolute(target.folder().with_file_name("")).context("the target folder")?;
    let messages =
        compile(recipe.cargo(), &package.join("Cargo.toml"), &recipe.flags, &into, target)?;
    let (again, _) = bench_in(&messages, package, target)?;
    // Cargo's name for a program holds a hash of the features of all its dependencies. A copy has lost that name.
    let is_copy = || fs::read(&again).is_ok_and(|it| fs::read(&ours).is_ok_and(|ours| it == ours));
    ensure!(
        again.file_name() == ours.file_name() || is_copy(),
        "`cargo bench {}` does not give this program, so another build cannot be made in the same way; \
         run it by `cargo bench` with no alias, or compare with a binary",
        recipe.flags.join(" ")
    );
    Ok(recipe)
}

/// Has cargo build the bench target into a target folder of its own. Returns cargo's messages.
pub(super) fn compile(
    mut cargo: Command,
    manifest: &Path,
    flags: &[String],
    into: &Path,
    target: &Target,
) -> Result<Vec<Value>> {
    cargo.env("CARGO_TARGET_DIR", into).env("CARGO_BUILD_BUILD_DIR", into).stderr(Stdio::inherit());
    cargo.args(["bench", "--no-run", "--message-format=json-render-diagnostics"]);
    cargo.arg("--manifest-path").arg(manifest).args(flags).args(["--bench", target.name()]);
    Ok(String::from_utf8_lossy(&output(&mut cargo)?)
        .lines()
        .flat_map(serde_json::from_str)
        .collect())
}

/// Writes the sources and the target folder. Those of an earlier run for this commit are brought up to date.
fn prepare(mirror: &Mirror, commit: &str, folder: &Path, files: &RunFiles) -> Result<Export> {
    // The program's name holds a hash of its features, its flags and its dependencies.
    let program = std::env::current_exe().unwrap_or_default();
    let purpose =
        format!("copies of {commit}\n{}\n{}\n", mirror.repository.display(), program.display());
    let note = folder.join("prepared-for");
    if fs::read_to_string(&note).is_ok_and(|earlier| earlier == purpose) && mirror.folder.exists() {
        return export(mirror, commit, false, files);
    }
    let into = folder.join("target");
    fs::write(&note, "").context(note.display())?;
    if into.exists() {
        fs::remove_dir_all(&into).context(into.display())?;
    }
    let export = export(mirror, commit, true, files)?;
    reuse_dependencies(&program, &export.packages, &into)
        .context("copying the compiled dependencies")?;
    fs::write(&note, purpose).context(note.display())?;
    Ok(export)
}

/// The folders of the revision's own shared libraries, and then those that no build of the working tree fills.
pub(super) fn library_path(messages: &[Value], program: &Path, into: &Path) -> Result<OsString> {
    let linked = messages.iter().filter_map(|it| it["linked_paths"].as_array()).flatten();
    let linked = linked
        .filter_map(Value::as_str)
        .map(|it| Path::new(it.split_once('=').map_or(it, |it| it.1)));
    let own = linked
        .filter(|it| it.starts_with(into))
        .chain(profile_folder(program))
        .chain(program.parent());
    let this_program = std::env::current_exe().unwrap_or_default();
    let inherited = std::env::var_os(LIBRARY_PATH).unwrap_or_default();
    let is_other = |it: &PathBuf| {
        it.is_absolute() && profile_folder(&this_program).is_none_or(|ours| !it.starts_with(ours))
    };
    let others = std::env::split_paths(&inherited).filter(is_other);
    std::env::join_paths(own.map(PathBuf::from).chain(others)).context(LIBRARY_PATH)
}

/// A path in cargo's configuration, or in a package beside the project, leads out of the copy, and into the working tree.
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

/// The program, and the features that it was built with.
pub(super) fn bench_in<'a>(
    messages: &'a [Value],
    package: &Path,
    target: &Target,
) -> Result<(PathBuf, Vec<&'a str>)> {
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
    let program = bench["executable"].as_str().ok_or_else(|| invalid!("cargo built no program"))?;
    Ok((program.into(), features))
}
