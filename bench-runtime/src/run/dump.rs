//! `--dump`.

use std::path::Path;

use super::member::Member;
use crate::base::{Attempt, Context, Seed};
use crate::contender::{write_arguments, write_parts};
use crate::input::Variation;

/// Writes one case's folder. A case that cannot give an answer still gets its inputs written.
pub(super) fn dump(root: &Path, Member { contender, record, .. }: &Member<'_>) -> Attempt<()> {
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let name: String =
        format!("{}-{}", record.op, record.contender).chars().take(48).map(safe).collect();
    let folder = root.join(format!("{name}-{:012x}", Seed(0).with_text(&record.id).0 >> 16));
    std::fs::create_dir_all(&folder).context(folder.display())?;
    contender.blame().step(|| {
        write_arguments(&folder, record, contender.arguments(), Variation::TIMED, &|arg| {
            arg.role.is_input()
        })
    })?;
    let Ok(answer) = contender.answer(Variation::TIMED) else { return Ok(()) };
    let name = if record.inputs.contains_key("output") { "output.result" } else { "output" };
    Ok(write_parts(&folder, name, &answer.data.0, false)?)
}
