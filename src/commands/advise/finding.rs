//! One thing that is worth acting on.

use std::cmp::Reverse;

use tfx_ir::SourceLoc;
use tfx_ir::text::{short_size, short_time};
use tfx_views::Link;

pub struct Finding {
    pub kind: &'static str,
    pub cost: Price,
    pub message: String,
    pub next_step: String,
    pub line: Option<SourceLoc>,
    /// Among those of the module that is advised on.
    pub instruction: Option<usize>,
    /// For one that a report explains better than its line does.
    pub link: Option<Link>,
}

#[derive(Clone, Copy)]
pub enum Price {
    /// Measured, in each run.
    Running {
        nanos: u64,
    },
    Compiling {
        micros: Option<u64>,
        is_estimate: bool,
    },
    Bytes(u64),
}

impl Price {
    /// What each run pays comes before what is paid once, and a time before a count.
    pub fn rank(self) -> impl Ord {
        match self {
            Self::Running { nanos } => (0, Reverse(nanos)),
            Self::Compiling { micros, .. } => (1, Reverse(micros.unwrap_or(0))),
            Self::Bytes(bytes) => (2, Reverse(bytes)),
        }
    }

    pub fn nanos(self) -> Option<u64> {
        match self {
            Self::Running { nanos } => Some(nanos),
            Self::Compiling { micros, .. } => micros.map(|micros| micros.saturating_mul(1000)),
            Self::Bytes(_) => None,
        }
    }

    pub fn bytes(self) -> Option<u64> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    pub fn text(self) -> String {
        let mark = if matches!(self, Self::Compiling { is_estimate: true, .. }) { "~" } else { "" };
        let time = self.nanos().map(|nanos| format!("{mark}{}", short_time(nanos)));
        time.or(self.bytes().map(short_size)).unwrap_or("?".into())
    }
}
