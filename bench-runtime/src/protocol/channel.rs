//! Messages on a socket: one JSON object a line, whose `type` names a variant of an enum.
//!
//! serde's `tag` attribute has this form too. But it is slow to compile, and it cannot read floats if a
//! user's crate turns on serde_json's `arbitrary_precision`.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub struct Channel {
    stream: BufReader<UnixStream>,
    /// What has arrived of the next message. It is kept when a read times out.
    line: Vec<u8>,
}

impl Channel {
    pub fn new(stream: UnixStream) -> Self {
        Self { stream: BufReader::new(stream), line: Vec::new() }
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.stream.get_mut().write_all((encode(message)? + "\n").as_bytes())
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        self.stream.read_until(b'\n', &mut self.line)?;
        if self.line.last() != Some(&b'\n') {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        decode(&std::mem::take(&mut self.line))
            .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
    }
}

/// From serde's `{"time":{"ns":1}}` to `{"type":"time","ns":1}`.
#[inline(never)]
pub(super) fn encode(message: &impl Serialize) -> serde_json::Result<String> {
    let text = serde_json::to_string(message)?;
    let (name, fields) = text[1..text.len() - 1].split_once(":{").expect("each variant has braces");
    Ok(format!(r#"{{"type":{name}{}{fields}"#, if fields == "}" { "" } else { "," }))
}

// A generic function that is never inlined is compiled in this crate alone, and not again in the driver.
#[inline(never)]
fn decode<T: DeserializeOwned>(line: &[u8]) -> serde_json::Result<T> {
    #[derive(Deserialize)]
    struct Tagged {
        r#type: String,
    }
    let name = serde_json::to_vec(&serde_json::from_slice::<Tagged>(line)?.r#type)?;
    serde_json::from_slice(&[b"{", &name[..], b":", line, b"}"].concat())
}
