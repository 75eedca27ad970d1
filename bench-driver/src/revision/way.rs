//! Another way to build the working tree, as `--build` names it.

use std::fs::{self, File};
use std::path::Path;
use std::time::SystemTime;

use super::build::{Built, LIBRARY_PATH, bench_in, compile, library_path, recipe_of_this_build};
use super::recipe::Recipe;
use super::reuse::reuse_dependencies;
use crate::base::{Context, Lock, Result, Seed, bail, built, ensure, invalid, sort_by_key, tell};
use crate::program::{Surroundings, Target};

/// The name of the build that is running.
pub(crate) const DEFAULT_BUILD: &str = "default";
/// A way's target folder serves again, so only so many are kept beside those that the run needs.
const MOST_IDLE_FOLDERS: usize = 3;
const SWITCHES: [&str; 2] = ["--all-features", "--no-default-features"];

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Way {
    pub(crate) name: String,
    /// As it was typed.
    pub(crate) text: String,
    compiler_flags: Vec<String>,
    cargo_flags: Vec<String>,
    profile: Option<String>,
    variables: Vec<(String, String)>,
}

impl Way {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let split =
            |text: &str| shlex::split(text).ok_or_else(|| invalid!("a quote is not closed"));
        let mut words = split(text)?.into_iter().peekable();
        let name = words.next_if(|it| it.ends_with(':') && !it.contains('='));
        let name = name.map_or(text.trim().to_owned(), |it| it.trim_end_matches(':').to_owned());
        ensure!(
            words.peek().is_some() && !name.is_empty(),
            "expected a way to build, such as `-C target-cpu=native`"
        );
        ensure!(name != DEFAULT_BUILD, "`{DEFAULT_BUILD}` is the name of this build");
        let mut way = Self { name, text: text.to_owned(), ..Self::default() };
        while let Some(word) = words.next() {
            let (flag, attached) =
                word.split_once('=').map_or((&word[..], None), |(a, b)| (a, Some(b)));
            let mut value = || {
                attached
                    .map(str::to_owned)
                    .or_else(|| words.next())
                    .ok_or_else(|| invalid!("{flag} needs a value"))
            };
            match (flag, attached) {
                ("-C" | "-Z" | "--cfg", _) => {
                    way.compiler_flags.extend([flag.to_owned(), value()?])
                }
                ("-F" | "--features" | "--config", _) => {
                    way.cargo_flags.extend([flag.to_owned(), value()?])
                }
                ("--profile", _) => way.profile = Some(value()?),
                (_, None) if SWITCHES.contains(&flag) => way.cargo_flags.push(word),
                ("RUSTFLAGS", Some(flags)) => way.compiler_flags.extend(split(flags)?),
                _ if word.starts_with("-C") || word.starts_with("-Z") => {
                    way.compiler_flags.push(word)
                }
                (_, Some(value))
                    if !flag.is_empty()
                        && flag.chars().all(|it| matches!(it, 'A'..='Z' | '0'..='9' | '_')) =>
                {
                    way.variables.push((flag.to_owned(), value.to_owned()))
                }
                _ => bail!(
                    "`{word}` is none of -C, -Z, --cfg, --features, --all-features, --no-default-features, --profile, --config and NAME=VALUE"
                ),
            }
        }
        Ok(way)
    }

    /// Equal for ways that differ only in their names.
    fn folder_name(&self) -> String {
        let unnamed = Self { name: String::new(), text: String::new(), ..self.clone() };
        format!("{:016x}", Seed(0).with_text(&format!("{unnamed:?}")).0)
    }

    fn build(
        &self,
        into: &Path,
        package: &Path,
        recipe: &Recipe,
        target: &Target,
    ) -> Result<Built> {
        // A build script may read a variable without telling cargo, so then nothing that is compiled can serve.
        if !into.exists()
            && self.compiler_flags.is_empty()
            && self.profile.is_none()
            && self.variables.is_empty()
        {
            reuse_dependencies(&std::env::current_exe().unwrap_or_default(), &[], into)
                .context("copying the compiled dependencies")?;
        }
        tell(format_args!("Building with `{}`", self.text));
        let mut cargo = recipe.cargo();
        cargo.envs(self.variables.iter().cloned());
        if !self.compiler_flags.is_empty() {
            let ours = built::FLAGS.split('\x1f').filter(|it| !it.is_empty());
            let flags = Vec::from_iter(ours.chain(self.compiler_flags.iter().map(String::as_str)));
            cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
        }
        let is_kept = |flag: &&String| self.profile.is_none() || !flag.starts_with("--profile=");
        let mut flags = Vec::from_iter(recipe.flags.iter().filter(is_kept).cloned());
        // Cargo refuses a switch that comes twice.
        flags.retain(|it| !(SWITCHES.contains(&&it[..]) && self.cargo_flags.contains(it)));
        flags.extend(self.cargo_flags.iter().cloned());
        flags.extend(self.profile.iter().map(|it| format!("--profile={it}")));
        let messages = compile(cargo, &recipe.locate(false)?, &flags, into, target)?;
        let (program, _) = bench_in(&messages, package, target)?;
        let mut variables =
            Vec::from_iter(self.variables.iter().map(|(name, value)| (name.into(), value.into())));
        variables.push((LIBRARY_PATH.into(), library_path(&messages, &program, into)?));
        File::open(into)
            .and_then(|it| it.set_modified(SystemTime::now()))
            .context(into.display())?;
        Ok(Built { program, surroundings: Surroundings { variables, working_folder: None } })
    }
}

/// The programs stay as they are while the file is held.
pub(crate) fn build_each(ways: &[Way], target: &Target) -> Result<(Vec<Built>, Lock)> {
    ensure!(
        !target.is_binary,
        "--build is for bench targets, and this program is a binary or an example"
    );
    let package = target.package_folder()?;
    let recipe = recipe_of_this_build(target, &package)?;
    let folder = target.folder().join("ways");
    let lock = Lock::take(&folder)?;
    let folder = folder.canonicalize().context("the target folder")?;
    let is_idle = |it: &fs::DirEntry| {
        it.path().is_dir() && ways.iter().all(|way| it.file_name() != *way.folder_name())
    };
    let mut idle =
        Vec::from_iter(fs::read_dir(&folder).into_iter().flatten().flatten().filter(is_idle));
    sort_by_key(&mut idle, |it| {
        it.metadata().and_then(|it| it.modified()).unwrap_or(SystemTime::UNIX_EPOCH)
    });
    idle.iter().rev().skip(MOST_IDLE_FOLDERS).for_each(|it| _ = fs::remove_dir_all(it.path()));
    let build = |way: &Way| {
        way.build(&folder.join(way.folder_name()), &package, &recipe, target)
            .context(format_args!("--build '{}'", way.text))
    };
    Ok((ways.iter().map(build).collect::<Result<_>>()?, lock))
}

#[cfg(test)]
#[test]
fn each_word_goes_to_the_compiler_to_cargo_or_to_the_environment() {
    let way = Way::parse("fast: -C target-cpu=native -Copt-level=2 --features=a,b --profile lto CC='gcc -O3' RUSTFLAGS='--cfg x'").unwrap();
    assert_eq!(way.compiler_flags, ["-C", "target-cpu=native", "-Copt-level=2", "--cfg", "x"]);
    assert_eq!(way.cargo_flags, ["--features", "a,b"]);
    assert_eq!((&way.name[..], way.profile.as_deref()), ("fast", Some("lto")));
    assert_eq!(way.variables, [("CC".to_owned(), "gcc -O3".to_owned())]);
    assert_eq!(
        Way::parse("-F simd").unwrap().folder_name(),
        Way::parse("other: -F simd").unwrap().folder_name()
    );
    for bad in ["", "name:", "-C", "native", "target-cpu=native", "default: -F a", "A='b"] {
        assert!(Way::parse(bad).is_err(), "{bad}");
    }
}
