//! How long an x86-64 instruction is, and which address it holds.

/// The processor refuses a longer instruction.
const LONGEST: usize = 15;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Instruction {
    pub(super) len: usize,
    /// How many prefixes come before its opcode, or before the prefix of AVX.
    pub(super) prefixes: usize,
    pub(super) modrm_at: Option<usize>,
    /// Where it holds four bytes that give an address, as a distance from its own end.
    pub(super) distance_at: Option<usize>,
    /// Whether it jumps to the address in a register, as a `match` with a table does.
    pub(super) jumps_by_register: bool,
}

/// What follows an opcode.
enum Operands {
    /// A constant of this many bytes.
    Constant(usize),
    /// A ModRM byte with its address, and then a constant of this many bytes.
    ModRm(usize),
    /// The 32-bit distance of a call or a jump.
    Distance,
}

/// `None` if the bytes do not start with an instruction that is known here.
pub(super) fn decode(bytes: &[u8]) -> Option<Instruction> {
    let is_prefix = |byte: &&u8| matches!(**byte, 0x26 | 0x2e | 0x36 | 0x3e | 0x40..=0x4f | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3);
    let (prefixes, rest) = bytes.split_at(bytes.iter().take(LONGEST).take_while(is_prefix).count());
    // The decoding may look ahead of the last instruction.
    let byte = |at: usize| rest.get(at).copied().unwrap_or(0);
    let (opcode_len, operands) = match (byte(0), byte(1)) {
        (0x0f, 0x38) => (3, Operands::ModRm(0)),
        (0x0f, 0x3a) => (3, Operands::ModRm(1)),
        // AMD's `extrq` and `insertq`.
        (0x0f, 0x78) if prefixes.contains(&0x66) || prefixes.contains(&0xf2) => {
            (2, Operands::ModRm(2))
        }
        (0x0f, opcode) => (2, after_escape(opcode)),
        (0xc5, _) => (3, of_vector(1, byte(2))?),
        (0xc4, map) => (4, of_vector(map & 0x1f, byte(3))?),
        (0x62, map) => (5, of_vector(map & 0x07, byte(4))?),
        (opcode, modrm) => (1, of_one_byte(opcode, modrm >> 3 & 7, prefixes)?),
    };
    let start = prefixes.len() + opcode_len;
    let modrm_at = matches!(operands, Operands::ModRm(_)).then_some(start);
    let (len, distance_at) = match operands {
        Operands::Constant(len) => (len, None),
        Operands::Distance => (4, Some(start)),
        Operands::ModRm(constant) => {
            let modrm = byte(opcode_len);
            let is_relative = modrm & 0xc7 == 0x05;
            (address_len(modrm, byte(opcode_len + 1)) + constant, is_relative.then_some(start + 1))
        }
    };
    let jumps_by_register = byte(0) == 0xff && byte(1) & 0xf8 == 0xe0;
    let len = start + len;
    let prefixes = prefixes.len();
    (len <= bytes.len().min(LONGEST)).then_some(Instruction {
        len,
        prefixes,
        modrm_at,
        distance_at,
        jumps_by_register,
    })
}

/// The length of a ModRM byte with its index byte and its displacement.
fn address_len(modrm: u8, index: u8) -> usize {
    let has_index = modrm & 7 == 4;
    let base = if has_index { index & 7 } else { modrm & 7 };
    match modrm >> 6 {
        3 => 1,
        0 if base != 5 => 1 + usize::from(has_index),
        1 => 2 + usize::from(has_index),
        _ => 5 + usize::from(has_index),
    }
}

/// `variant` is the part of the next byte that tells apart the instructions of one opcode.
fn of_one_byte(opcode: u8, variant: u8, prefixes: &[u8]) -> Option<Operands> {
    use Operands::{Constant, Distance, ModRm};
    let is_wide = matches!(prefixes.last(), Some(0x48..=0x4f));
    let word = if prefixes.contains(&0x66) && !is_wide { 2 } else { 4 };
    Some(match opcode {
        0x00..=0x3f => match opcode & 7 {
            0..=3 => ModRm(0),
            4 => Constant(1),
            5 => Constant(word),
            _ => return None,
        },
        0x50..=0x5f | 0x6c..=0x6f | 0x90..=0x99 | 0x9b..=0x9f | 0xa4..=0xa7 | 0xaa..=0xaf => {
            Constant(0)
        }
        0xc3
        | 0xc9
        | 0xcb
        | 0xcc
        | 0xcf
        | 0xd7
        | 0xec..=0xef
        | 0xf1
        | 0xf4
        | 0xf5
        | 0xf8..=0xfd => Constant(0),
        0x6a | 0x70..=0x7f | 0xa8 | 0xb0..=0xb7 | 0xcd | 0xe0..=0xe7 | 0xeb => Constant(1),
        0xc2 | 0xca => Constant(2),
        0xc8 => Constant(3),
        0xa0..=0xa3 => Constant(if prefixes.contains(&0x67) { 4 } else { 8 }),
        0xb8..=0xbf if is_wide => Constant(8),
        0x68 | 0xa9 | 0xb8..=0xbf => Constant(word),
        0xe8 | 0xe9 => Distance,
        0x6b | 0x80 | 0x83 | 0xc0 | 0xc1 | 0xc6 => ModRm(1),
        0x69 | 0x81 | 0xc7 => ModRm(word),
        0xf6 if variant < 2 => ModRm(1),
        0xf7 if variant < 2 => ModRm(word),
        0x8f if variant == 0 => ModRm(0),
        0x63 | 0x84..=0x8e | 0xd0..=0xd3 | 0xd8..=0xdf | 0xf6 | 0xf7 | 0xfe | 0xff => ModRm(0),
        _ => return None,
    })
}

/// For the opcodes that follow `0f`.
fn after_escape(opcode: u8) -> Operands {
    match opcode {
        0x05..=0x09 | 0x0b | 0x0e | 0x30..=0x37 | 0x77 => Operands::Constant(0),
        0xa0..=0xa2 | 0xa8..=0xaa | 0xc8..=0xcf => Operands::Constant(0),
        0x80..=0x8f => Operands::Distance,
        0x0f | 0x70..=0x73 | 0xa4 | 0xac | 0xba | 0xc2 | 0xc4..=0xc6 => Operands::ModRm(1),
        _ => Operands::ModRm(0),
    }
}

/// For AVX and AVX-512, whose prefix names a map of opcodes.
fn of_vector(map: u8, opcode: u8) -> Option<Operands> {
    Some(match (map, opcode) {
        (1, 0x77) => Operands::Constant(0),
        (1, 0x70..=0x73 | 0xc2 | 0xc4..=0xc6) | (3, _) => Operands::ModRm(1),
        (1 | 2 | 5 | 6, _) => Operands::ModRm(0),
        _ => return None,
    })
}

#[cfg(test)]
#[test]
fn lengths_and_addresses_agree_with_a_full_decoder() {
    use iced_x86::{Decoder, DecoderOptions, OpKind};
    use rand::Rng;

    let mut random = crate::base::Seed(0).random();
    let starts: [&[u8]; 9] =
        [&[], &[0x66], &[0x48], &[0x0f], &[0x66, 0x0f], &[0xc5], &[0xc4], &[0x62], &[0x62, 0xf1]];
    let mut valid = 0;
    for start in starts.iter().cycle().take(500_000) {
        let mut bytes = [0; LONGEST];
        random.fill_bytes(&mut bytes);
        bytes[..start.len()].copy_from_slice(start);
        let mut decoder = Decoder::new(64, &bytes, DecoderOptions::NONE);
        let theirs = decoder.decode();
        // No compiler emits moves to control registers, whose ModRM byte has rules of its own.
        let is_control = bytes.windows(2).any(|pair| matches!(pair, [0x0f, 0x20..=0x23]));
        if theirs.is_invalid() || is_control {
            continue;
        }
        let offsets = decoder.get_constant_offsets(&theirs);
        let is_far = theirs.op0_kind() == OpKind::NearBranch64 && offsets.immediate_size() == 4;
        let distance_at = match theirs.is_ip_rel_memory_operand() {
            true => Some(offsets.displacement_offset()),
            // A transaction's abort handler lies in its own function.
            false => (is_far && theirs.mnemonic() != iced_x86::Mnemonic::Xbegin)
                .then(|| offsets.immediate_offset()),
        };
        let ours = decode(&bytes).map(|ours| (ours.len, ours.distance_at));
        assert_eq!(ours, Some((theirs.len(), distance_at)), "{bytes:02x?}");
        valid += 1;
    }
    assert!(valid > 100_000);
}
