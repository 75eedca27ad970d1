//! `--dump`.

use std::path::{Path, PathBuf};

use super::member::Member;
use crate::base::{Attempt, Context, Seed};
use crate::contender::{write_arguments, write_parts};
use crate::input::Variation;
use crate::plan::{CaseInfo, CaseKey};

/// The case's own folder among those of a dump.
pub fn dump_folder(root: &Path, key: &CaseKey) -> PathBuf {
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let name: String = format!("{}-{}", key.op, key.contender).chars().take(48).map(safe).collect();
    root.join(format!("{name}-{:012x}", Seed(0).with_text(&key.to_string()).0 >> 16))
}

/// What the files of its answer are called.
pub(super) fn output_stem(case: &CaseInfo) -> &'static str {
    if case.inputs.contains_key("output") { "output.result" } else { "output" }
}

/// Writes one case's folder. A case that cannot give an answer still gets its inputs written.
pub(super) fn dump(root: &Path, Member { contender, seen, .. }: &Member<'_>) -> Attempt<()> {
    let folder = dump_folder(root, &seen.case.id);
    std::fs::create_dir_all(&folder).context(folder.display())?;
    contender.blame().step(|| {
        write_arguments(
            &folder,
            &seen.case,
            contender.arguments(),
            Variation::TIMED,
            false,
            &|arg| arg.role.is_input(),
        )
    })?;
    let Ok(answer) = contender.answer(Variation::TIMED) else { return Ok(()) };
    Ok(write_parts(&folder, output_stem(&seen.case), &answer.data.0, false)?)
}
