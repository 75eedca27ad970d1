//! How this program was built, so that another revision can be built in the same way.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use opbench_runtime::protocol::RUN_MARK;

use super::tools::line;
use crate::base::{Result, built, ensure};
use crate::program::Target;

/// Cargo's flags that bear on what is compiled, with a value and without.
const KEPT_WITH_VALUE: &str =
    "--features -F --profile --target --config -Z --package -p --exclude --jobs -j";
const KEPT_ALONE: &str =
    "--all-features --no-default-features --workspace --all --offline --ignore-rust-version";

pub(super) struct Recipe {
    cargo: PathBuf,
    /// Where cargo ran. Its configuration files, tracked or not, are found from there.
    pub(super) folder: PathBuf,
    /// Those of that cargo, if they are known.
    variables: Option<Vec<(OsString, OsString)>>,
    pub(super) flags: Vec<String>,
    /// The manifest that cargo was given, if any.
    manifest: Option<PathBuf>,
}

/// Those flags of the cargo that runs this program which choose features. A bench target may need them.
pub(crate) fn feature_flags() -> Vec<String> {
    let mut flags = Recipe::of_running_cargo().map(|it| it.flags).unwrap_or_default().into_iter();
    let mut kept = Vec::new();
    while let Some(flag) = flags.next() {
        match &flag[..] {
            "--features" | "-F" => kept.extend([flag].into_iter().chain(flags.next())),
            "--all-features" | "--no-default-features" => kept.push(flag),
            _ => {}
        }
    }
    kept
}

impl Recipe {
    /// Repeats the command of the cargo that runs this program.
    pub(super) fn of_running_cargo() -> Option<Self> {
        let cargo = fs::canonicalize(std::env::var_os("CARGO")?).ok()?;
        let parent = |process: &PathBuf| {
            let status = fs::read_to_string(process.join("status")).ok()?;
            Some(Path::new("/proc").join(status.split_once("PPid:")?.1.split_whitespace().next()?))
        };
        // A runner may stand between cargo and this program.
        let mut ancestors =
            std::iter::successors(Some(PathBuf::from("/proc/self")), parent).take(4);
        let process =
            ancestors.find(|it| fs::read_link(it.join("exe")).is_ok_and(|it| it == cargo))?;
        let arguments = String::from_utf8(fs::read(process.join("cmdline")).ok()?).ok()?;
        let (flags, manifest) = build_flags(arguments.split('\0').skip(1))?;
        let variables = fs::read(process.join("environ")).ok()?;
        let variables = variables.split(|&byte| byte == 0).filter_map(|entry| {
            let (name, value) = entry.split_at(entry.iter().position(|&byte| byte == b'=')?);
            Some((OsString::from_vec(name.into()), OsString::from_vec(value[1..].into())))
        });
        let folder = fs::read_link(process.join("cwd")).ok()?;
        Some(Self { cargo, folder, variables: Some(variables.collect()), flags, manifest })
    }

    /// Goes by what was compiled in. That lacks the features which a dependency was given.
    pub(super) fn as_compiled(target: &Target, package: &Path) -> Result<Self> {
        let program = std::env::current_exe().unwrap_or_default();
        let profile_folder = profile_folder(&program);
        let profile = match profile_folder.and_then(|folder| folder.file_name()?.to_str()) {
            Some("debug") => "dev",
            None if built::PROFILE.starts_with("debug") => "dev",
            None | Some("release") => "bench",
            Some(custom) => custom,
        };
        let mut flags = vec![format!("--profile={profile}")];
        // The build is given a manifest anyway.
        flags.extend(
            Some(target.package_flags()).filter(|[flag, _]| flag == "-p").into_iter().flatten(),
        );
        let features = target.features.iter().filter(|&&name| name != "default");
        flags.extend(features.map(|name| format!("--features={name}")));
        flags.extend(
            (!target.features.contains(&"default")).then(|| "--no-default-features".into()),
        );
        let has_target =
            profile_folder.and_then(Path::parent).is_some_and(|it| it.ends_with(built::TARGET));
        flags.extend(has_target.then(|| format!("--target={}", built::TARGET)));

        let cargo = std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()).into();
        let recipe = Self { cargo, folder: package.into(), variables: None, flags, manifest: None };
        let rustc = std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
        let version = line(recipe.command(Path::new(&rustc)).arg("--version"))?;
        let ours = built::COMPILER;
        ensure!(
            version == ours,
            "this program was built by {ours}, and the revision would be by {version}"
        );
        Ok(recipe)
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        match &self.variables {
            Some(variables) => command.env_clear().envs(variables.iter().cloned()),
            None => command
                .env("CARGO_ENCODED_RUSTFLAGS", built::FLAGS)
                .envs(option_env!("RUSTUP_TOOLCHAIN").map(|name| ("RUSTUP_TOOLCHAIN", name))),
        };
        // A daemon that cargo starts, such as a compiler's cache, is meant to outlive the run.
        command.current_dir(&self.folder).env_remove(RUN_MARK);
        command
    }

    pub(super) fn cargo(&self) -> Command {
        self.command(&self.cargo)
    }

    /// The manifest that cargo started from, or that of its workspace.
    pub(super) fn locate(&self, of_workspace: bool) -> Result<PathBuf> {
        let mut cargo = self.cargo();
        cargo
            .args(["locate-project", "--message-format=plain"])
            .args(of_workspace.then_some("--workspace"));
        if let Some(manifest) = &self.manifest {
            cargo.arg("--manifest-path").arg(manifest);
        }
        let path = PathBuf::from(line(&mut cargo)?);
        Ok(fs::canonicalize(&path).unwrap_or(path))
    }
}

/// The folder of a program's profile: `PROFILE/deps/PROGRAM`, or `PROFILE/build/PACKAGE/HASH/out/PROGRAM`.
pub(super) fn profile_folder(program: &Path) -> Option<&Path> {
    let above =
        |name: &str, height: usize| program.ancestors().nth(height).filter(|it| it.ends_with(name));
    above("deps", 1).or(above("examples", 1)).or(above("build", 4))?.parent()
}

/// The flags to repeat, and the manifest. `None` for another command, or an alias, whose flags are hidden.
fn build_flags<'a>(
    arguments: impl Iterator<Item = &'a str>,
) -> Option<(Vec<String>, Option<PathBuf>)> {
    let mut arguments = arguments.take_while(|&argument| argument != "--");
    let (mut flags, mut manifest, mut profile) = (Vec::new(), None, None);
    let is_among = |list: &str, name: &str| list.split(' ').any(|flag| flag == name);
    while let Some(argument) = arguments.next() {
        let (name, value) = match argument.split_once('=') {
            Some((name, value)) if name.starts_with("--") => (name, Some(value)),
            _ if argument.starts_with("--") || !argument.starts_with('-') => (argument, None),
            _ => argument.split_at_checked(2).map_or((argument, None), |(name, value)| {
                (name, Some(value.trim_start_matches('=')).filter(|it| !it.is_empty()))
            }),
        };
        match name {
            "bench" if profile.is_none() => profile = Some("bench"),
            "test" if profile.is_none() => profile = Some("test"),
            "--release" | "-r" => profile = Some("release"),
            "--profile" => profile = Some(value.or_else(|| arguments.next())?),
            "--frozen" => flags.push("--offline".to_owned()),
            "--manifest-path" => manifest = Some(value.or_else(|| arguments.next())?.into()),
            "--bench" | "--color" | "--target-dir" | "--message-format" => {
                value.or_else(|| arguments.next())?;
            }
            _ if is_among(KEPT_WITH_VALUE, name) => {
                flags.extend([name, value.or_else(|| arguments.next())?].map(str::to_owned));
            }
            _ if is_among(KEPT_ALONE, name) => flags.push(name.to_owned()),
            _ if profile.is_none() && !name.starts_with('-') => return None,
            _ => {}
        }
    }
    flags.push(format!("--profile={}", profile?));
    Some((flags, manifest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_bears_on_the_build_is_repeated() {
        let flags =
            |command: &str| build_flags(command.split(' ')).map(|(flags, _)| flags.join(" "));
        for (command, expected) in [
            ("bench --features a,dep/b -- --features c", "--features a,dep/b --profile=bench"),
            (
                "--config a=1 bench -Fx -p=y --bench test sum -q",
                "--config a=1 -F x -p y --profile=bench",
            ),
            ("test -r --no-default-features --locked", "--no-default-features --profile=release"),
            ("bench --profile=fast --target t --target-dir d", "--target t --profile=fast"),
        ] {
            assert_eq!(flags(command).as_deref(), Some(expected));
        }
        assert_eq!([flags("quick bench"), flags("run --example x")], [None, None]);
    }

    #[test]
    fn the_profile_is_found_in_both_of_cargo_s_layouts() {
        for program in ["t/fast/deps/ops-12", "t/fast/build/pkg/12/out/ops-12"] {
            assert_eq!(profile_folder(Path::new(program)), Some(Path::new("t/fast")));
        }
        assert_eq!(profile_folder(Path::new("build/ops")), None);
    }
}
