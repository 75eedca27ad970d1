use iced_x86::{Decoder, DecoderOptions, EncodingKind, FlowControl, OpKind, Register};
use rand::Rng;

use super::*;
use crate::base::Seed;

/// Valid instructions from random bytes, each as a full decoder and as we read it.
fn drawn() -> impl Iterator<Item = (iced_x86::Instruction, Operation)> {
    let mut random = Seed(1).random();
    let starts: [&[u8]; 10] = [
        &[],
        &[0x48],
        &[0x4b],
        &[0x0f],
        &[0x66, 0x0f],
        &[0xf3, 0x0f],
        &[0xc5],
        &[0xc4, 0xe2],
        &[0x62, 0xf1],
        &[0x62, 0x92],
    ];
    starts.into_iter().cycle().take(400_000).filter_map(move |start| {
        let mut bytes = [0; 15];
        random.fill_bytes(&mut bytes);
        bytes[..start.len()].copy_from_slice(start);
        let theirs = Decoder::new(64, &bytes, DecoderOptions::NONE).decode();
        // No compiler emits short addresses or moves to control registers.
        let is_unusual =
            bytes.contains(&0x67) || bytes.windows(2).any(|it| matches!(it, [0x0f, 0x20..=0x23]));
        (!theirs.is_invalid() && !is_unusual).then(|| (theirs, Operation::decode(&bytes).unwrap()))
    })
}

#[test]
fn jumps_and_addresses_agree_with_a_full_decoder() {
    let number = |it: Register| it.is_gpr64().then(|| it.number() as u8);
    let mut addresses = 0;
    for (theirs, ours) in drawn() {
        if let Flow::Branch(by) | Flow::Jump(Some(by)) | Flow::Call(Some(by)) = ours.flow {
            assert_eq!(ours.len.wrapping_add_signed(by), theirs.near_branch_target(), "{theirs:?}");
        }
        let is_branch = theirs.flow_control() == FlowControl::ConditionalBranch;
        assert_eq!(matches!(ours.flow, Flow::Branch(_)), is_branch, "{theirs:?}");
        let Some(memory) = ours.memory.filter(|_| !theirs.is_vsib()) else { continue };
        let index = number(theirs.memory_index()).map(|it| (it, theirs.memory_index_scale() as u8));
        assert_eq!(
            (memory.base, memory.index),
            (number(theirs.memory_base()), index),
            "{theirs:?}"
        );
        assert_eq!(memory.is_relative, theirs.is_ip_rel_memory_operand(), "{theirs:?}");
        let is_usual = ["Vmovups", "Vmovss", "Vaddps", "Vaddsd", "Vbroadcastss", "Vfmadd231ps"]
            .contains(&&*format!("{:?}", theirs.mnemonic()));
        if !memory.is_relative && (is_usual || theirs.encoding() != EncodingKind::EVEX) {
            assert_eq!(memory.displacement, theirs.memory_displacement64() as i64, "{theirs:?}");
        }
        addresses += 1;
    }
    assert!(addresses > 30_000, "{addresses}");
}

#[test]
fn arithmetic_agrees_with_its_name() {
    let mut seen = [0; 3];
    for (theirs, ours) in drawn() {
        let name = format!("{:?}", theirs.mnemonic()).to_lowercase();
        let name = name.trim_start_matches('v');
        let starts = |stems: &str| stems.split(' ').any(|it| name.starts_with(it));
        let is_float = ["ss", "sd", "ps", "pd"].iter().any(|it| name.ends_with(it));
        // AMD's old form with four operands has no digits in its name.
        let is_fused = starts("fmadd fmsub fnmadd fnmsub") && name.contains('3');
        if starts("gatherd gatherq pgather scatterd scatterq pscatter") {
            assert!(matches!(ours.work, Work::Gather { .. }), "{theirs:?}");
            seen[0] += 1;
        } else if is_float && (starts("add sub mul div sqrt min max") || is_fused) {
            let is_scalar = name.ends_with("ss") || name.ends_with("sd");
            let expected = Work::Arithmetic {
                bits: (!is_scalar).then(|| 8 * theirs.op0_register().size() as u16),
                is_fused,
                divides: starts("div sqrt"),
            };
            assert_eq!(ours.work, expected, "{theirs:?}");
            seen[1] += 1;
        } else if starts("movups movaps movdq movss") && theirs.op0_kind() == OpKind::Memory {
            assert!(ours.memory.is_none_or(|it| it.is_store), "{theirs:?}");
            seen[2] += 1;
        } else if ["div", "idiv"].contains(&name) {
            assert_eq!(ours.work, Work::Integer { divides: true }, "{theirs:?}");
        }
    }
    assert!(seen.iter().all(|&count| count > 3), "{seen:?}");
}
