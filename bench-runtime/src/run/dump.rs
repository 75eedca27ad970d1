//! `--dump`.

use std::path::Path;

use super::member::Member;
use crate::base::{Context, Failure, Seed};
use crate::contender::{ArgumentCache, write_arguments, write_parts};
use crate::input::Variation;
use crate::registry::Role;

/// Writes one case's folder. A case that cannot give an answer still gets its inputs written.
pub(super) fn dump(
    root: &Path,
    member: &Member<'_>,
    cache: &mut ArgumentCache,
) -> Result<(), Failure> {
    let Member { contender, record, .. } = member;
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let name =
        String::from_iter(format!("{}-{}", record.op, record.contender).chars().take(48).map(safe));
    let folder = root.join(format!("{name}-{:012x}", Seed(0).with_text(&record.id).0 >> 16));
    std::fs::create_dir_all(&folder).context(folder.display())?;
    contender.blame().step(|| {
        write_arguments(&folder, record, contender.arguments(), Variation::TIMED, Role::is_input)
    })?;
    let Ok(answer) = contender.answer(Variation::TIMED, cache) else { return Ok(()) };
    let name = if record.inputs.contains_key("output") { "output.result" } else { "output" };
    Ok(write_parts(&folder, name, &answer.data.0, false)?)
}
