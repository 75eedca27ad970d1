//! Writing a case's tensors into a folder, for a peer or for `--dump`.

use std::path::Path;

use super::builder::{ArgumentBuilder, DescribedArgument};
use crate::base::{Context, Result};
use crate::input::{Description, Variation};
use crate::plan::CaseInfo;
use crate::tensor::{Part, write_tensor};

/// Writes `case.json`, and the files of each argument that is wanted. A packed one has its values there, unless
/// the reader `wants_blocks`.
pub(crate) fn write_arguments(
    folder: &Path,
    case: &CaseInfo,
    builder: &ArgumentBuilder,
    variation: Variation<'_>,
    wants_blocks: bool,
    is_wanted: &dyn Fn(&DescribedArgument) -> bool,
) -> Result<()> {
    let mut case = case.clone();
    for arg in builder.args.iter().filter(|arg| is_wanted(arg)) {
        let (parts, info) = builder.parts_and_info(arg, 0, variation, wants_blocks)?;
        write_parts(folder, arg.name, &parts, matches!(arg.description, Description::List(_)))?;
        // A probe's strides and offsets differ from the timed ones.
        let list = if arg.role.is_out() { &mut case.outputs } else { &mut case.inputs };
        list.extend(
            info.map(|info| {
                (arg.name.to_owned(), if wants_blocks { info } else { info.unpacked() })
            }),
        );
    }
    let json = serde_json::to_string_pretty(&case).expect("it is plain data");
    std::fs::write(folder.join("case.json"), json + "\n").context(folder.display())
}

/// Writes other values of an input, under the name `input@values`.
pub(super) fn write_draw(
    folder: &Path,
    builder: &ArgumentBuilder,
    arg: &DescribedArgument,
    values: usize,
    wants_blocks: bool,
) -> Result<()> {
    let (parts, _) = builder.parts_and_info(arg, values, Variation::TIMED, wants_blocks)?;
    write_parts(
        folder,
        &format!("{}@{values}", arg.name),
        &parts,
        matches!(arg.description, Description::List(_)),
    )
}

/// The files are numbered if they are a list, or if there are several.
pub(crate) fn write_parts(folder: &Path, name: &str, parts: &[Part], is_list: bool) -> Result<()> {
    for (at, part) in parts.iter().enumerate() {
        let stem = if is_list || parts.len() > 1 { &format!("{name}.{at}") } else { name };
        write_tensor(&folder.join(stem), part)?;
    }
    Ok(())
}
