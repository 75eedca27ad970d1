//! Building a git revision of the bench target aside. The user's working tree is only read.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::base::{Context, Result, ensure, invalid};
use crate::cli::Target;

/// Runs a command, and returns what it printed.
fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.output().context(&program)?;
    ensure!(
        output.status.success(),
        "{program} failed. {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}

/// Returns the path of the revision's benchmark binary.
pub(super) fn build(revision: &str, target: &Target) -> Result<PathBuf> {
    let package = fs::canonicalize(
        target.manifest_dir.filter(|folder| Path::new(folder).exists()).unwrap_or("."),
    )
    .context("the package's folder")?;
    let git =
        |folder: &Path, args: &[&str]| output(Command::new("git").arg("-C").arg(folder).args(args));
    let repository = PathBuf::from(git(&package, &["rev-parse", "--show-toplevel"])?);
    let commit = git(
        &package,
        &[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ],
    );
    let commit = commit.map_err(|_| invalid!("this is neither a file nor a git revision"))?;

    let folder =
        std::path::absolute(target.folder().join("against")).context("the target folder")?;
    let lock = fs::create_dir_all(&folder).and_then(|()| File::create(folder.join("lock")));
    let _lock = lock.and_then(|lock| lock.lock().map(|()| lock)).context(folder.display())?;
    // Under the target folder, cargo could take the user's workspace for the copy's.
    let mirror = tempfile::Builder::new()
        .prefix("opbench-")
        .tempdir()
        .context("a folder for the sources")?;
    let copy = mirror_ancestors(&repository, mirror.path()).context("a folder for the sources")?;
    let archive = mirror.path().join(".opbench.tar");
    output(
        Command::new("git")
            .arg("-C")
            .arg(&repository)
            .args(["archive", "--format=tar", "-o"])
            .arg(&archive)
            .arg(&commit),
    )?;
    // With the commit's own dates, cargo could take an earlier revision's build for fresh.
    output(Command::new("tar").arg("-xmf").arg(&archive).arg("-C").arg(&copy))?;
    let in_copy = |path: &Path| copy.join(path.strip_prefix(&repository).unwrap_or(Path::new("")));
    // A lock file that is not committed still decides the versions that our side was built with.
    for folder in package.ancestors().filter(|folder| {
        folder.starts_with(&repository) && !in_copy(folder).join("Cargo.lock").exists()
    }) {
        let _ = fs::copy(folder.join("Cargo.lock"), in_copy(folder).join("Cargo.lock"));
    }

    let (short, profile) = (&commit[..commit.len().min(12)], our_profile());
    eprintln!("Building {revision} ({short}) with the profile `{profile}` and default features");
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo
        .current_dir(in_copy(&package))
        .env("CARGO_TARGET_DIR", folder.join("target"))
        .stderr(Stdio::inherit());
    cargo.args([
        "bench",
        "--no-run",
        "--profile",
        &profile,
        "--message-format=json-render-diagnostics",
        "-p",
        target.package(),
        "--bench",
        target.name(),
    ]);
    let messages = output(&mut cargo)?;
    let artifacts =
        messages.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let mut benches = artifacts.filter(|message| message["target"]["kind"][0] == "bench");
    let built = benches
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .ok_or_else(|| invalid!("cargo built no benchmark"))?;
    // Another run may build another revision in the same place while this one is still measuring.
    let kept = folder.join(format!("{}-{}-{commit}", target.package(), target.name()));
    let fresh = kept.with_extension("new");
    fs::copy(built, &fresh).and_then(|_| fs::rename(fresh, &kept)).context(kept.display())?;
    Ok(kept)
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
        for entry in fs::read_dir(&original)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.file_name() != step)
        {
            std::os::unix::fs::symlink(entry.path(), copy.join(entry.file_name()))?;
        }
        original.push(step);
        copy.push(step);
        fs::create_dir(&copy)?;
    }
    Ok(copy)
}
