//! Building a git revision of the bench target aside. The user's working tree is only read.

use std::fs::{self};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::base::{Context, Result, ensure, invalid};
use crate::cli::Target;
use crate::results::lock;

/// Runs a command, and returns what it printed.
fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.output().context(&program)?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed. {}", complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}

fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.arg("-C").arg(folder);
    git
}

/// Returns the path of the revision's benchmark binary.
pub(super) fn build(revision: &str, target: &Target) -> Result<PathBuf> {
    let package = target.manifest_dir.filter(|folder| Path::new(folder).exists());
    let package = fs::canonicalize(package.unwrap_or(".")).context("the package's folder")?;
    let repository = PathBuf::from(output(git(&package).args(["rev-parse", "--show-toplevel"]))?);
    let verify = ["rev-parse", "--verify", "--quiet", "--end-of-options"];
    let commit = output(git(&package).args(verify).arg(format!("{revision}^{{commit}}")));
    let commit = commit.map_err(|_| invalid!("this is neither a file nor a git revision"))?;

    let folder =
        std::path::absolute(target.folder().join("against")).context("the target folder")?;
    let _lock = lock(&folder)?;
    // Under the target folder, cargo could take the user's workspace for the copy's.
    let mirror = tempfile::TempDir::with_prefix("opbench-").context("a folder for the sources")?;
    let copy = mirror_ancestors(&repository, mirror.path()).context("a folder for the sources")?;
    let archive = mirror.path().join(".opbench.tar");
    output(git(&repository).args(["archive", "--format=tar", "-o"]).arg(&archive).arg(&commit))?;
    // With the commit's own dates, cargo could take an earlier revision's build for fresh.
    output(Command::new("tar").arg("-xmf").arg(&archive).arg("-C").arg(&copy))?;
    let in_copy = |path: &Path| copy.join(path.strip_prefix(&repository).unwrap_or(Path::new("")));
    // A lock file that is not committed still decides the versions that our side was built with.
    let folders = package.ancestors().filter(|folder| folder.starts_with(&repository));
    for file in folders.map(|folder| folder.join("Cargo.lock")).filter(|it| !in_copy(it).exists()) {
        let _ = fs::copy(&file, in_copy(&file));
    }

    let (short, profile) = (&commit[..commit.len().min(12)], our_profile());
    eprintln!("Building {revision} ({short}) with the profile `{profile}` and default features");
    let built = cargo_build(&in_copy(&package), &folder.join("target"), &profile, target)?;
    // Another run may build another revision in the same place while this one is still measuring.
    let kept = folder.join(format!("{}-{}-{commit}", target.package(), target.name()));
    let fresh = kept.with_extension("new");
    fs::copy(built, &fresh).and_then(|_| fs::rename(fresh, &kept)).context(kept.display())?;
    Ok(kept)
}

fn cargo_build(package: &Path, into: &Path, profile: &str, target: &Target) -> Result<PathBuf> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(package).env("CARGO_TARGET_DIR", into).stderr(Stdio::inherit());
    cargo.args(["bench", "--no-run", "--message-format=json-render-diagnostics"]);
    cargo.args(["--profile", profile, "-p", target.package(), "--bench", target.name()]);
    let messages = output(&mut cargo)?;
    let messages = messages.lines().flat_map(serde_json::from_str::<serde_json::Value>);
    let mut benches = messages.filter(|message| message["target"]["kind"][0] == "bench");
    let built = benches.find_map(|message| message["executable"].as_str().map(PathBuf::from));
    built.ok_or_else(|| invalid!("cargo built no benchmark"))
}

/// The profile of this build, which cargo tells only by the folder: `PROFILE/deps/PROGRAM`.
fn our_profile() -> String {
    let program = std::env::current_exe().unwrap_or_default();
    let folder = program.parent().filter(|folder| folder.ends_with("deps")).and_then(Path::parent);
    match folder.and_then(|folder| folder.file_name()?.to_str()) {
        None | Some("release") => "bench",
        Some("debug") => "dev",
        Some(custom) => custom,
    }
    .to_owned()
}

/// Makes an empty folder under `mirror` whose surroundings link to those of the repository, so that path
/// dependencies such as `../other` still resolve.
fn mirror_ancestors(repository: &Path, mirror: &Path) -> std::io::Result<PathBuf> {
    let (mut original, mut copy) = (PathBuf::from("/"), mirror.to_path_buf());
    for step in repository.iter().skip(1) {
        let entries = fs::read_dir(&original).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_name() != step) {
            std::os::unix::fs::symlink(entry.path(), copy.join(entry.file_name()))?;
        }
        original.push(step);
        copy.push(step);
        fs::create_dir(&copy)?;
    }
    Ok(copy)
}
