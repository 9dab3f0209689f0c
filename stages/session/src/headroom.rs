//! How much of a card's memory a program leaves free.

use tfx_compile::Device;
use tfx_ir::text::size;

use crate::footprint::Footprint;

/// JAX's allocator takes no more of a card than this, by `memory_fraction` in XLA's `GpuAllocatorConfig`.
const JAX_PERCENT: u128 = 75;

#[derive(Clone, Copy, serde::Serialize)]
pub struct Headroom {
    /// Negative if it does not fit.
    headroom_bytes: i128,
    /// The least `XLA_CLIENT_MEM_FRACTION` with which it fits, if JAX's own is too small.
    jax_mem_fraction: Option<f64>,
    #[serde(skip)]
    card_bytes: u64,
}

impl Headroom {
    /// `None` where the device has no size. TensorFlow takes nearly all of a card, so JAX's share is nothing to it.
    pub fn of(footprint: &Footprint, device: &Device, is_tensorflow: bool) -> Option<Self> {
        let (peak_bytes, card_bytes) = footprint.peak_bytes.zip(device.memory_bytes())?;
        let percent = (u128::from(peak_bytes) * 100).div_ceil(card_bytes.into());
        let is_past_jax = !is_tensorflow && (JAX_PERCENT + 1..=100).contains(&percent);
        Some(Self {
            headroom_bytes: i128::from(card_bytes) - i128::from(peak_bytes),
            jax_mem_fraction: is_past_jax.then(|| percent as f64 / 100.0),
            card_bytes,
        })
    }

    /// The rest of a sentence that begins with the program's size.
    pub fn verdict(self) -> String {
        let (card, gap) = (size(self.card_bytes), self.gap());
        match self.headroom_bytes {
            0.. if gap == card => format!(", which fits the card's {card}"),
            0.. => format!(", which fits the card's {card} with {gap} to spare"),
            _ => format!(", which does not fit the card's {card}, by {gap}"),
        }
    }

    /// For a table.
    pub fn cell(self) -> String {
        if self.headroom_bytes < 0 { format!("{} over", self.gap()) } else { self.gap() }
    }

    pub fn warning(self) -> Option<String> {
        let (fraction, share) = (self.jax_mem_fraction?, size(self.jax_bytes()));
        Some(format!(
            "JAX takes only {JAX_PERCENT}% of the card, which is {share}. Set XLA_CLIENT_MEM_FRACTION={fraction:.2} or more"
        ))
    }

    /// What JAX takes of the card unless it is told otherwise.
    pub fn jax_bytes(self) -> u64 {
        (u128::from(self.card_bytes) * JAX_PERCENT / 100) as u64
    }

    fn gap(self) -> String {
        size(self.headroom_bytes.unsigned_abs() as u64)
    }
}
