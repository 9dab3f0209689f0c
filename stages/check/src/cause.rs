//! Why an operand is no constant, in the words that `check` and a refused compile share.

use tfx_ir::Hint;

/// Why a value is not known at compile time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Input,
    Variable,
    /// A random number, or other state.
    State,
    /// It changes from one turn to the next.
    Loop,
    /// The size of a tensor whose shape depends on data.
    DynamicSize,
    /// An op that takes such a size, and loses its upper bound.
    LostBound,
}

impl Source {
    /// Whether the user can give its value.
    pub fn takes_value(self) -> bool {
        matches!(self, Self::Input | Self::Variable)
    }

    /// What the operand depends on. `name` is the input or the node at the end of the chain.
    pub fn describe(self, name: &str) -> String {
        match self {
            Self::Input => format!("input `{name}`"),
            Self::Variable => format!("variable `{name}`"),
            Self::State => format!("the random or stateful `{name}`"),
            Self::Loop => format!("what loop `{name}` changes"),
            Self::DynamicSize => format!("a size that only a run tells, `{name}`"),
            Self::LostBound => format!("a size that only a run tells, whose upper bound XLA loses at `{name}`"),
        }
    }

    /// What to change in the program.
    pub fn remedy(self) -> Hint {
        Hint::from(match self {
            Self::Input | Self::Variable => "Use a fixed size or a mask",
            Self::State => "Compute it before the compiled function, or use a fixed size and a mask",
            Self::Loop => "Use a size that holds for all turns and a mask, or unroll the loop",
            Self::DynamicSize | Self::LostBound => {
                "Pad the tensor to a fixed size, or use `tf.where(mask, a, b)` in place of selecting"
            }
        })
    }
}
