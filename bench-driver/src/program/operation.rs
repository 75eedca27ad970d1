//! What an x86-64 instruction does, as far as that explains a time.

use super::x86::decode;

pub(crate) const RSP: u8 = 4;
pub(crate) const RBP: u8 = 5;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Operation {
    pub(crate) len: u64,
    /// Its map and its opcode. The scalar form and all vector forms have the same.
    pub(crate) code: (u8, u8),
    pub(crate) flow: Flow,
    pub(crate) work: Work,
    pub(crate) memory: Option<Memory>,
}

/// Distances count from the end of the instruction. An indirect one has none.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Flow {
    Next,
    Branch(i64),
    Jump(Option<i64>),
    Call(Option<i64>),
    Return,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Work {
    /// On the general registers.
    Integer {
        divides: bool,
    },
    /// Arithmetic on one float, or on a vector of so many bits.
    Arithmetic {
        bits: Option<u16>,
        is_fused: bool,
        divides: bool,
    },
    /// Moves, shuffles and masks, which scalar code makes with whole vectors too.
    Movement {
        bits: Option<u16>,
    },
    Gather {
        bits: u16,
    },
    /// A copy or a fill in one instruction, a pause, or a call of the system.
    Opaque,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Memory {
    pub(crate) base: Option<u8>,
    /// A register, and its factor.
    pub(crate) index: Option<(u8, u8)>,
    pub(crate) displacement: i64,
    /// Whether the displacement counts from the end of the instruction.
    pub(crate) is_relative: bool,
    pub(crate) is_store: bool,
}

impl Memory {
    pub(crate) fn address(&self, registers: &[u64; 16]) -> u64 {
        let value = |register: u8| registers[usize::from(register)];
        let indexed = self.index.map_or(0, |(it, factor)| value(it).wrapping_mul(factor.into()));
        self.base.map_or(0, value).wrapping_add(indexed).wrapping_add_signed(self.displacement)
    }
}

/// The prefix that chooses among the forms of a vector opcode.
#[derive(Clone, Copy, PartialEq)]
enum Prefix {
    None,
    P66,
    F3,
    F2,
}

/// What the prefixes say, in any of their three encodings.
struct Head {
    map: u8,
    opcode: u8,
    form: Prefix,
    bits: u16,
    is_avx: bool,
    /// AVX-512 multiplies a short displacement by the size of the operand.
    displacement_unit: i64,
    /// What is added to the numbers of the index and the base.
    extensions: [u8; 2],
}

impl Head {
    fn read(prefixes: &[u8], rest: &[u8], modrm: u8) -> Self {
        let byte = |at: usize| rest.get(at).copied().unwrap_or(0);
        let rex = prefixes.last().copied().filter(|it| it & 0xf0 == 0x40).unwrap_or(0);
        let forms = [(0xf2, Prefix::F2), (0xf3, Prefix::F3), (0x66, Prefix::P66)];
        let plain = |map, opcode| Self {
            map,
            opcode,
            form: forms.iter().find(|it| prefixes.contains(&it.0)).map_or(Prefix::None, |it| it.1),
            bits: 128,
            is_avx: false,
            displacement_unit: 1,
            extensions: [rex << 2 & 8, rex << 3 & 8],
        };
        let avx = |map, opcode, inverted: u8, last: u8| Self {
            form: [Prefix::None, Prefix::P66, Prefix::F3, Prefix::F2][usize::from(last & 3)],
            bits: 128 << (last >> 2 & 1),
            is_avx: true,
            extensions: [!inverted >> 3 & 8, !inverted >> 2 & 8],
            ..plain(map, opcode)
        };
        match (byte(0), byte(1)) {
            (0x0f, 0x38) => plain(2, byte(2)),
            (0x0f, 0x3a) => plain(3, byte(2)),
            (0x0f, opcode) => plain(1, opcode),
            (0xc5, last) => avx(1, byte(2), 0xff, last),
            (0xc4, first) => avx(first & 0x1f, byte(3), first, byte(2)),
            (0x62, first) => {
                let (broadcasts, has_registers) = (byte(3) & 0x10 != 0, modrm >> 6 == 3);
                let bits = if broadcasts && has_registers {
                    512
                } else {
                    128 << (byte(3) >> 5 & 3).min(2)
                };
                let head = Self { bits, ..avx(first & 7, byte(4), first, byte(2)) };
                let is_one = broadcasts || head.is_scalar() || head.moves_one_element();
                let element = 4 << (byte(2) >> 7);
                Self { displacement_unit: if is_one { element } else { (bits / 8).into() }, ..head }
            }
            (opcode, _) => plain(0, opcode),
        }
    }

    fn is_fused(&self) -> bool {
        matches!((self.map, self.opcode), (2 | 6, 0x96..=0x9f | 0xa6..=0xaf | 0xb6..=0xbf))
    }

    fn is_scalar(&self) -> bool {
        match (self.map, self.opcode) {
            (1 | 5, 0x2e | 0x2f) | (3, 0x0a | 0x0b | 0x27 | 0x51 | 0x55 | 0x57 | 0x67) => true,
            (
                1 | 5,
                0x2a
                | 0x2c
                | 0x2d
                | 0x51..=0x53
                | 0x58..=0x5a
                | 0x5c..=0x5f
                | 0x78
                | 0x79
                | 0x7b
                | 0xc2,
            ) => {
                matches!(self.form, Prefix::F3 | Prefix::F2)
            }
            (2, 0x43 | 0x4d | 0x4f) => true,
            (_, opcode) => self.is_fused() && opcode & 0x0f >= 9 && opcode & 1 == 1,
        }
    }

    fn moves_one_element(&self) -> bool {
        match (self.map, self.opcode) {
            (1 | 5, 0x10 | 0x11) => matches!(self.form, Prefix::F3 | Prefix::F2),
            (1, 0x12 | 0x13 | 0x16 | 0x17 | 0x6e | 0x7e | 0xc4 | 0xc5 | 0xd6) => true,
            (2, 0x18 | 0x19 | 0x58 | 0x59 | 0x78..=0x7c) => true,
            (map, opcode) => map == 3 && matches!(opcode, 0x14..=0x17 | 0x20..=0x22),
        }
    }

    /// `variant` is the part of the ModRM byte that tells apart the instructions of one opcode.
    fn work(&self, variant: u8) -> Work {
        let bits = self.bits;
        match (self.map, self.opcode) {
            (0, 0x90 | 0xa4 | 0xa5 | 0xaa | 0xab) if self.form == Prefix::F3 => Work::Opaque,
            (1, 0x05) => Work::Opaque,
            (0, opcode) => Work::Integer { divides: matches!(opcode, 0xf6 | 0xf7) && variant >= 6 },
            (2, 0x90..=0x93 | 0xa0..=0xa3) if self.is_avx => Work::Gather { bits },
            _ if self.moves_one_element() => Work::Movement { bits: None },
            (
                1,
                0x10..=0x15 | 0x28 | 0x29 | 0x2b | 0x50 | 0x54..=0x57 | 0x6f | 0x70 | 0x7f | 0xc6,
            )
            | (1, 0xdb | 0xdf | 0xe7 | 0xeb | 0xef | 0xf0)
            | (2, 0x14 | 0x15 | 0x1a | 0x1b | 0x2a | 0x2c..=0x2f | 0x5a | 0x5b | 0x8c | 0x8e)
            | (3, 0x04..=0x06 | 0x0c..=0x0e | 0x18..=0x1b | 0x25 | 0x38..=0x3b | 0x4a | 0x4b) => {
                Work::Movement { bits: Some(bits) }
            }
            (1, 0x2a..=0x2f | 0x51..=0x76 | 0x78..=0x7d | 0xc2 | 0xd0..=0xfe)
            | (2 | 3, ..0xe0)
            | (5 | 6, _) => Work::Arithmetic {
                bits: (!self.is_scalar()).then_some(bits),
                is_fused: self.is_fused(),
                divides: matches!((self.map, self.opcode), (1 | 5, 0x51 | 0x5e)),
            },
            _ => Work::Integer { divides: false },
        }
    }

    fn is_store(&self) -> bool {
        match (self.map, self.opcode) {
            (0, 0x88 | 0x89 | 0xc6 | 0xc7) | (2, 0x2e | 0x2f | 0x8e) => true,
            (1, 0x11 | 0x13 | 0x17 | 0x29 | 0x2b | 0x7f | 0xc3 | 0xd6 | 0xe7) => true,
            (1, 0x7e) => self.form != Prefix::F3,
            (map, opcode) => {
                map == 3 && matches!(opcode, 0x14..=0x17 | 0x19 | 0x1b | 0x1d | 0x39 | 0x3b)
            }
        }
    }

    /// `bytes` start at the ModRM byte.
    fn memory(&self, bytes: &[u8]) -> Option<Memory> {
        let (mode, field) = (bytes[0] >> 6, bytes[0] & 7);
        // Addresses that are only computed or prefetched.
        let is_unread = matches!((self.map, self.opcode), (0, 0x8d) | (1, 0x0d | 0x18..=0x1f));
        if mode == 3 || is_unread {
            return None;
        }
        let sib = (field == 4).then(|| bytes[1]);
        let index = sib.map(|it| ((it >> 3 & 7) + self.extensions[0], 1 << (it >> 6)));
        let base = sib.map_or(field, |it| it & 7);
        let has_base = mode != 0 || base != RBP;
        let rest = &bytes[1 + usize::from(sib.is_some())..];
        let displacement = match mode {
            0 if has_base => 0,
            1 => i64::from(rest[0] as i8) * self.displacement_unit,
            _ => i32::from_le_bytes(*rest.first_chunk()?).into(),
        };
        Some(Memory {
            base: has_base.then_some(base + self.extensions[1]),
            index: index.filter(|(register, _)| *register != RSP),
            displacement,
            is_relative: !has_base && sib.is_none(),
            is_store: self.is_store(),
        })
    }
}

impl Operation {
    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let instruction = decode(bytes)?;
        let bytes = &bytes[..instruction.len];
        let (prefixes, rest) = bytes.split_at(instruction.prefixes);
        let modrm = instruction.modrm_at.map_or(0, |at| bytes[at]);
        let (head, variant) = (Head::read(prefixes, rest, modrm), modrm >> 3 & 7);
        let near = i64::from(bytes[bytes.len() - 1] as i8);
        let far = bytes.last_chunk().map_or(0, |it| i32::from_le_bytes(*it).into());
        let flow = match (head.map, head.opcode) {
            (0, 0x70..=0x7f | 0xe0..=0xe3) => Flow::Branch(near),
            (1, 0x80..=0x8f) if !head.is_avx => Flow::Branch(far),
            (0, 0xeb) => Flow::Jump(Some(near)),
            (0, 0xe9) => Flow::Jump(Some(far)),
            (0, 0xe8) => Flow::Call(Some(far)),
            (0, 0xff) if variant == 2 => Flow::Call(None),
            (0, 0xff) if variant == 4 => Flow::Jump(None),
            (0, 0xc2 | 0xc3) => Flow::Return,
            _ => Flow::Next,
        };
        let work = head.work(variant);
        // A gather's index is a vector, and a thread's own variables lie in a segment.
        let has_plain_address = !matches!(work, Work::Gather { .. }) && !prefixes.contains(&0x64);
        let memory = instruction
            .modrm_at
            .filter(|_| has_plain_address)
            .and_then(|at| head.memory(&bytes[at..]));
        Some(Self { len: bytes.len() as u64, code: (head.map, head.opcode), flow, work, memory })
    }
}

#[cfg(test)]
mod tests;
