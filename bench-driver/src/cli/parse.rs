//! From the command line and the `OPBENCH_*` variables to [`Args`].
//!
//! lexopt splits the words. clap would add a seventh to the time of a user's first build.

use std::ffi::{OsStr, OsString};

use lexopt::Arg::{Long, Short, Value};

use super::args::Args;
use super::combinations::check_combination;
use super::flags::{ALIASES, FILTER, Flag, LIBTEST, SECTIONS};
use super::value::FlagValue;
use crate::base::{Context, Result, ensure, invalid};

const OFF: [&str; 6] = ["0", "f", "false", "n", "no", "off"];

/// `None` if the words ask for help. A flag overrides its variable.
pub(crate) fn parse_args(words: Vec<OsString>) -> Result<Option<Args>> {
    let mut args = Args::default();
    let mut given = Vec::new();
    let mut parser = lexopt::Parser::from_args(words);
    while let Some(word) = parser.next().map_err(|error| invalid!("{error}"))? {
        let (typed, filter) = match word {
            Long(name) => (format!("--{name}"), None),
            Short(letter) => (format!("-{letter}"), None),
            Value(filter) => (FILTER.to_owned(), Some(filter)),
        };
        let alias = ALIASES.iter().find(|(_, others)| others.split(' ').any(|it| it == typed));
        let flag @ (usage, ..) = match alias.map_or(&typed[..], |(name, _)| name) {
            "--help" => return Ok(None),
            name => find(name)?,
        };
        let most = if usage.ends_with("...") { usize::MAX } else { usage.matches(' ').count() };
        let values = match name_of(flag) {
            // Its value is itself made of flags. Cargo puts `--bench` last.
            "--build" => Vec::from_iter(parser.value().ok().filter(|it| it != "--bench")),
            _ => {
                let values =
                    (most > 0).then(|| parser.values().ok()).flatten().into_iter().flatten();
                values.take(most).chain(filter).collect()
            }
        };
        if values.is_empty() {
            ensure!(most == 0 || usage.contains(" ["), "{typed} needs a value, as in `{usage}`");
            set(&mut args, flag, &typed, None)?;
        }
        values.iter().try_for_each(|value| set(&mut args, flag, &typed, Some(value)))?;
        given.push(name_of(flag));
    }
    let typed = given.len();
    for (flag, variable) in documented().zip(flag_variables()) {
        // CI systems set a variable to nothing where they mean to leave it out.
        let Some(value) = std::env::var_os(&variable).filter(|it| !it.is_empty()) else { continue };
        let is_switch = flag.0.starts_with('-') && !flag.0.contains(' ');
        let is_off = is_switch && OFF.iter().any(|off| value.eq_ignore_ascii_case(off));
        if !is_off && !given.contains(&name_of(flag)) {
            set(&mut args, flag, &variable, Some(&value))?;
            given.push(name_of(flag));
        }
    }
    check_combination(&args, &given, typed)?;
    Ok(Some(args))
}

fn set(args: &mut Args, (.., set): &Flag, origin: &str, value: Option<&OsStr>) -> Result<()> {
    let text = value.unwrap_or_default().to_string_lossy();
    set(args, FlagValue(value)).context(format_args!("invalid value '{text}' for {origin}"))
}

/// The name of each documented flag's variable.
pub(crate) fn flag_variables() -> impl Iterator<Item = String> {
    let name = |flag| name_of(flag).trim_start_matches('-').replace('-', "_").to_uppercase();
    documented().map(move |flag| format!("OPBENCH_{}", name(flag)))
}

fn documented() -> impl Iterator<Item = &'static Flag> {
    SECTIONS.iter().flat_map(|(_, flags)| *flags)
}

fn name_of((usage, ..): &Flag) -> &'static str {
    usage.split(' ').next().unwrap_or(usage)
}

fn find(name: &str) -> Result<&'static Flag> {
    documented().chain(LIBTEST).find(|flag| name_of(flag) == name).ok_or_else(|| {
        let nearest = documented().map(name_of).min_by_key(|it| strsim::osa_distance(it, name));
        invalid!(
            "there is no flag {name}; the nearest is {}, and --help lists all",
            nearest.unwrap_or("")
        )
    })
}

pub(crate) fn help() -> String {
    let mut text =
        "Checks and times the registered benchmarks\n\nUsage: cargo bench -- [FILTER]... [FLAGS]\n"
            .to_owned();
    for (title, flags) in SECTIONS {
        let width = flags.iter().map(|(usage, ..)| usage.len()).max().unwrap_or(0);
        text += &format!("\n{title}:\n");
        text.extend(flags.iter().map(|(usage, help, _)| format!("  {usage:width$}  {help}\n")));
    }
    text + "\nEach flag has a variable: --max-time is OPBENCH_MAX_TIME, and FILTER is OPBENCH_FILTER.\n\
            Exit codes: 0 fine, 1 a case failed, 2 bad usage, 3 a regression.\n"
}
