//! The figures of a whole module, for which a budget can be set.

use serde::{Serialize, Serializer};
use tfx_hlo::Instruction;
use tfx_session::{Measure, SourceCosts, Stage};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Figure {
    Peak,
    Flops,
    Bytes,
    Fusions,
    Copies,
    Collectives,
}

/// One figure of one side, or why it is not known.
pub type Total = Result<u64, Lack>;

/// Each reads as the rest of a sentence that begins with the side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Lack {
    #[error("has no such module")]
    Module,
    #[error("has a loop of unknown length")]
    LoopLength,
    #[error("has instructions that cannot be counted")]
    Count,
    #[error("has a custom call of unknown arithmetic")]
    Arithmetic,
    #[error("is HLO from before optimization")]
    Optimization,
    #[error("has no buffer assignment")]
    Buffers,
}

pub struct Totals {
    /// The old and the new of each figure, in the order of [`Figure::ALL`].
    figures: [[Total; 2]; 6],
    pub new_is_unoptimized: bool,
}

impl Figure {
    pub const ALL: [Self; 6] = [Self::Peak, Self::Flops, Self::Bytes, Self::Fusions, Self::Copies, Self::Collectives];

    pub fn name(self) -> &'static str {
        ["peak", "flops", "bytes", "fusions", "copies", "collectives"][self as usize]
    }

    /// `None` for one that is a number of instructions.
    pub fn measure(self) -> Option<Measure> {
        [Measure::Memory, Measure::Flops, Measure::Bytes].get(self as usize).copied()
    }

    pub fn counts(self, instruction: Instruction) -> bool {
        match self {
            Self::Fusions => instruction.opcode() == "fusion",
            Self::Copies => matches!(instruction.opcode(), "copy" | "copy-start"),
            Self::Collectives => instruction.collective_kind().is_some(),
            Self::Peak | Self::Flops | Self::Bytes => false,
        }
    }

    pub fn text(self, figure: u64) -> String {
        self.measure().map_or_else(|| figure.to_string(), |measure| measure.text(figure))
    }

    fn total(self, costs: &SourceCosts) -> Total {
        let cost = costs.total.cost();
        match self {
            Self::Flops | Self::Bytes if costs.total.is_in_open_loop => Err(Lack::LoopLength),
            Self::Flops | Self::Bytes if cost.uncounted > 0 || cost.has_overflowed() => Err(Lack::Count),
            Self::Flops if cost.opaque_calls > 0 => Err(Lack::Arithmetic),
            Self::Flops => Ok(cost.flops),
            Self::Bytes => Ok(cost.bytes),
            _ if costs.stage != Stage::OPTIMIZED_HLO => Err(Lack::Optimization),
            // An empty or damaged file adds up to zero.
            Self::Peak => costs.dump.peak_bytes().filter(|&bytes| bytes > 0).ok_or(Lack::Buffers),
            _ => Ok(costs.module.instructions().filter(|each| self.counts(*each)).count() as u64),
        }
    }
}

impl Totals {
    pub fn of(sides: [Option<&SourceCosts>; 2]) -> Self {
        Self {
            figures: Figure::ALL.map(|figure| sides.map(|side| figure.total(side.ok_or(Lack::Module)?))),
            new_is_unoptimized: sides[1].is_some_and(|new| new.stage != Stage::OPTIMIZED_HLO),
        }
    }

    pub fn get(&self, figure: Figure) -> [Total; 2] {
        self.figures[figure as usize]
    }
}

impl Serialize for Totals {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Figure::ALL.map(|figure| (figure, self.get(figure).map(Result::ok))))
    }
}
