//! How wide the vectors of a kernel are.

use std::collections::BTreeMap;

use iced_x86::{Instruction, OpKind};
use itertools::Itertools;

/// Parts of the mnemonics that compute. Scalar code also has packed logic and shuffles, so those would prove nothing.
const ARITHMETIC: [&str; 14] =
    ["add", "sub", "mul", "div", "sqrt", "rcp", "min", "max", "cmp", "cvt", "round", "rndscale", "psl", "psr"];

/// Counts of the instructions in the code, however often each runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Vectors {
    /// By their bits, the instructions that compute on whole vectors.
    pub arithmetic: BTreeMap<usize, usize>,
    /// Those that compute on one float.
    pub scalar: usize,
    /// The bits of the widest vector that it stores, or 0.
    pub widest_store: usize,
    /// The functions outside it that it calls, such as `sinf`.
    pub calls: Vec<String>,
}

impl Vectors {
    pub(crate) fn of(instructions: &[Instruction]) -> Self {
        let mut vectors = Self::default();
        for each in instructions {
            let registers = (0..each.op_count()).filter(|&operand| each.op_kind(operand) == OpKind::Register);
            let registers = registers.map(|operand| each.op_register(operand));
            let sizes = registers.filter(|register| register.is_vector_register()).map(|register| register.size());
            let Some(bits) = sizes.max().map(|bytes| 8 * bytes) else { continue };
            let mnemonic = format!("{:?}", each.mnemonic()).to_lowercase();
            if ARITHMETIC.iter().any(|part| mnemonic.contains(part)) {
                // It has the size of the operand that may be in memory, even where that is a register.
                match each.memory_size().is_packed()
                    || each.is_broadcast()
                    || mnemonic.trim_start_matches('v').starts_with('p')
                {
                    true => *vectors.arithmetic.entry(bits).or_default() += 1,
                    false => vectors.scalar += 1,
                }
            } else if each.op0_kind() == OpKind::Memory && each.memory_size().size() >= 16 {
                vectors.widest_store = vectors.widest_store.max(8 * each.memory_size().size());
            }
        }
        vectors
    }

    /// The width that most of its vector arithmetic has.
    pub fn bits(&self) -> Option<usize> {
        self.arithmetic.iter().max_by_key(|(bits, count)| (**count, **bits)).map(|(bits, _)| *bits)
    }

    /// Such as `256 bits, in 84 of its 91 arithmetic instructions`.
    pub fn describe(&self) -> String {
        let all = self.scalar + self.arithmetic.values().sum::<usize>();
        let computing = self.calls.iter().filter(|name| !name.starts_with("mem")).join(", ");
        match self.bits() {
            None if !computing.is_empty() => format!("none, it calls {computing} for each element"),
            Some(bits) if !computing.is_empty() => format!("{bits} bits, but it calls {computing} for each element"),
            Some(bits) if self.arithmetic[&bits] == all => format!("{bits} bits, in all of its arithmetic"),
            Some(bits) => format!("{bits} bits, in {} of {all} arithmetic instructions", self.arithmetic[&bits]),
            None if self.scalar > 0 => "none, it computes one float at a time".into(),
            None if self.widest_store > 0 => format!("{} bits, for moving data only", self.widest_store),
            None => "none".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use iced_x86::Decoder;

    use super::*;

    const VADDPS_YMM: &[u8] = &[0xc5, 0xfc, 0x58, 0xc1];
    const VADDPS_ZMM: &[u8] = &[0x62, 0xf1, 0x7c, 0x48, 0x58, 0xc1];
    const VPSLLD_YMM: &[u8] = &[0xc5, 0xfd, 0x72, 0xf0, 0x17];
    const VADDSS: &[u8] = &[0xc5, 0xfa, 0x58, 0xc1];
    const VXORPS_XMM: &[u8] = &[0xc5, 0xf8, 0x57, 0xc0];
    const STORE_YMM: &[u8] = &[0xc5, 0xfc, 0x11, 0x07];
    const STORE_FLOAT: &[u8] = &[0xc5, 0xfa, 0x11, 0x07];

    fn described(code: &[&[u8]]) -> String {
        Vectors::of(&Vec::from_iter(Decoder::new(64, &code.concat(), 0))).describe()
    }

    #[test]
    fn only_packed_arithmetic_counts_as_vectors() {
        assert_eq!(described(&[VADDPS_ZMM, STORE_YMM]), "512 bits, in all of its arithmetic");
        assert_eq!(described(&[VADDPS_YMM, VPSLLD_YMM, VADDSS]), "256 bits, in 2 of 3 arithmetic instructions");
        assert_eq!(described(&[VXORPS_XMM, VADDSS, STORE_FLOAT]), "none, it computes one float at a time");
        assert_eq!(described(&[VXORPS_XMM, STORE_YMM]), "256 bits, for moving data only");
        assert_eq!(described(&[STORE_FLOAT]), "none");
    }
}
