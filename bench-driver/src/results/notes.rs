//! A results file holds each note as its words.

use opbench_runtime::protocol::Note;
use serde::{Deserialize, Deserializer, Serializer};

pub(super) fn serialize<S: Serializer>(notes: &[Note], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(notes.iter().map(Note::to_string))
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<Note>, D::Error> {
    Ok(Vec::<String>::deserialize(deserializer)?.into_iter().map(Note::Stored).collect())
}
