//! From the command line to one of the modes, and from its outcome to an exit code.

use std::process::ExitCode;

use opbench_runtime::plan::Plan;
use opbench_runtime::protocol::WORKER_FLAG;
use opbench_runtime::worker::serve;

use super::environment::clear_the_way_for_cuda;
use super::hunt::command::hunt;
use super::list::list;
use super::merge::merge;
use super::profile::profile;
use super::sweep::sweep;
use crate::base::{Context, Result, say, tell};
use crate::cli::{Exit, help, parse_args};
use crate::process::Keeper;
use crate::program::{Target, serve_as_janitor};

/// All that a benchmark binary does.
pub fn main(target: Target) -> ExitCode {
    let outcome = match std::env::args_os().nth(1).is_some_and(|first| first == WORKER_FLAG) {
        true if serve_as_janitor() => Ok(Exit::Fine),
        true => Keeper::from_arguments()
            .map_or_else(serve, Keeper::run)
            .map(|()| Exit::Fine)
            .context(format_args!("{WORKER_FLAG} is for a run to pass")),
        false => run(&target),
    };
    let exit = outcome.unwrap_or_else(|error| {
        tell(format_args!("error: {error}"));
        Exit::BadUsage
    });
    ExitCode::from(exit as u8)
}

/// An error here means bad usage. A case that fails is no error: it goes into the results.
fn run(target: &Target) -> Result<Exit> {
    let Some(args) = parse_args(std::env::args_os().skip(1).collect())? else {
        say(help());
        return Ok(Exit::Fine);
    };
    let args = &args.completed();
    if !args.merge.is_empty() {
        return merge(args, target);
    }
    let plan = Plan::new(&args.selection)?;
    clear_the_way_for_cuda(&plan, args)?;
    if args.list {
        list(&plan, args, target)
    } else if let Some(seconds) = args.hunt {
        hunt(&plan, seconds, args, target)
    } else if let Some(seconds) = args.profile {
        profile(&plan, seconds, args, target)
    } else if args.criterion && args.times() {
        #[cfg(feature = "criterion")]
        return super::criterion::sweep_with_criterion(&plan, args, target);
        #[cfg(not(feature = "criterion"))]
        crate::base::bail!("--criterion needs opbench's feature `criterion`; add it in Cargo.toml")
    } else {
        sweep(&plan, args, target)
    }
}
