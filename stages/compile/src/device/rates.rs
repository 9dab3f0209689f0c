//! The most that a card can do in a nanosecond.

use regex_lite::Regex;
use tfx_proto::stream_executor::GpuDeviceInfoProto;
use tfx_proto::xla::PrimitiveType;

/// How much faster than the card's memory its L2 cache is, by `kL2CacheSpeedup` in XLA's performance model.
const CACHE_SPEEDUP: f64 = 2.5;

#[derive(Clone, Debug)]
pub struct Rates {
    memory_bytes: f64,
    cache_size: f64,
    /// FLOPs in 32 bits, outside the matrix units. Zero if the description does not tell.
    scalar_flops: f64,
    /// The FLOPs of the matrix units, by the bits of an element.
    matrix_flops: Vec<(u32, f64)>,
}

impl Rates {
    pub(super) fn of(card: &GpuDeviceInfoProto, description: &str) -> Option<Self> {
        // A multiply-add is one op, and two FLOPs.
        let flops = |ops: f64, clock: f32| (2.0 * ops * f64::from(card.core_count) * f64::from(clock)).max(0.0);
        let described = card.matrix_unit_description.iter().flat_map(|units| &units.rate_infos);
        let described = described.filter_map(|(&element, rate)| {
            let bits = bits(PrimitiveType::try_from(element).ok()?.as_str_name())?;
            Some((bits, flops(f64::from(rate.units_per_core) * f64::from(rate.ops_per_clock), rate.clock_rate_ghz)))
        });
        let mut matrix_flops: Vec<_> = described.collect();
        if matrix_flops.is_empty() {
            matrix_flops
                .extend(known_ops(description).into_iter().map(|(bits, ops)| (bits, flops(ops, card.clock_rate_ghz))));
        }
        (card.memory_bandwidth > 0).then(|| Self {
            memory_bytes: card.memory_bandwidth as f64 / 1e9,
            cache_size: card.l2_cache_size.max(0) as f64,
            scalar_flops: flops(card.fpus_per_core as f64, card.clock_rate_ghz),
            matrix_flops,
        })
    }

    /// A kernel can find a cacheful of what it reads in the cache, and leave a cacheful of what it writes there.
    pub fn nanos_to_move(&self, read: f64, written: f64) -> f64 {
        let uncached = (read - self.cache_size).max(0.0) + (written - self.cache_size).max(0.0);
        uncached.max((read + written) / CACHE_SPEEDUP) / self.memory_bytes
    }

    /// For a matrix product of elements such as `bf16`. Zero if the card's rate for those is not known.
    pub fn nanos_to_multiply(&self, flops: f64, element: &str) -> f64 {
        let rates = self.matrix_flops.iter().filter(|(each, _)| Some(*each) == bits(element));
        let rate = rates.map(|(_, rate)| rate.max(self.scalar_flops)).reduce(f64::max);
        rate.filter(|&rate| rate > 0.0).map_or(0.0, |rate| flops / rate)
    }

    /// For any other arithmetic. Narrow elements are packed, and go up to four times as fast.
    pub fn nanos_to_compute(&self, flops: f64, element: &str) -> f64 {
        let rate = self.scalar_flops * if bits(element) >= Some(32) { 1.0 } else { 4.0 };
        if rate > 0.0 { flops / rate } else { 0.0 }
    }
}

/// Of a type such as `bf16` or `F8E5M2`. A complex number is multiplied part by part.
fn bits(element: &str) -> Option<u32> {
    let number = element.trim_start_matches(char::is_alphabetic).split(char::is_alphabetic).next()?;
    Some(number.parse::<u32>().ok()? / if element.starts_with(['c', 'C']) { 2 } else { 1 })
}

/// The multiply-adds of a core's four matrix units in one tick of the card's clock, by bits. 32 bits means TF32.
///
/// These are from XLA's `cuda_core_info_table.cc`, which gives Hopper's as twice the A100's, at a slower clock.
fn known_ops(description: &str) -> Vec<(u32, f64)> {
    const HOPPER_CLOCK: f64 = 0.924;
    let a100 = [(8, 2048.0), (16, 1024.0), (32, 512.0), (64, 64.0)];
    match ["major", "minor"].map(|part| capability(description, part).unwrap_or(0)) {
        [8, 0] => a100.into(),
        [9, _] => a100.map(|(bits, ops)| (bits, ops * 2.0 * if bits == 64 { 1.0 } else { HOPPER_CLOCK })).into(),
        _ => Vec::new(),
    }
}

/// The schemas leave this message out.
fn capability(description: &str, part: &str) -> Option<u32> {
    let field = Regex::new(&format!(r"(?m)^[^#\n]*cuda_compute_capability[^}}>]*\b{part}\s*:\s*(\d+)"));
    field.ok()?.captures(description)?[1].parse().ok()
}

#[cfg(test)]
mod tests {
    use crate::Device;

    #[test]
    fn the_cards_have_the_teraflops_of_their_data_sheets() {
        for (card, expected) in
            [("cuda:a100", [624.0, 312.0, 156.0, 19.5]), ("cuda:h100", [1979.0, 989.0, 495.0, 67.0])]
        {
            let rates = card.parse::<Device>().unwrap().rates().unwrap();
            for (element, teraflops) in ["s8", "bf16", "f32", "f64"].into_iter().zip(expected) {
                let seconds = rates.nanos_to_multiply(teraflops * 1e12, element) / 1e9;
                assert!((seconds - 1.0).abs() < 0.005, "{card} {element}: {seconds}");
            }
        }
    }

    #[test]
    fn the_newer_cards_have_the_rates_of_their_descriptions() {
        // NVIDIA states 989 and 2,250 dense teraflops of bf16.
        for (card, teraflops) in [("cuda:h200", 989.0), ("cuda:b200", 2250.0)] {
            let seconds =
                card.parse::<Device>().unwrap().rates().unwrap().nanos_to_multiply(teraflops * 1e12, "bf16") / 1e9;
            assert!((seconds - 1.0).abs() < 0.02, "{card}: {seconds}");
        }
    }

    #[test]
    fn a_description_gives_its_own_rates_or_none() {
        let card = |units: &str| {
            let info = "device_memory_size: 1 memory_bandwidth: 1 core_count: 10 cuda_compute_capability { major: 7 }";
            Device::card("card", &format!("gpu_device_info {{ {info} {units} }}")).unwrap().rates().unwrap()
        };
        assert_eq!(card("").nanos_to_multiply(1e6, "f16"), 0.0);
        let units = "matrix_unit_description { rate_infos { key: 10 value { clock_rate_ghz: 2 units_per_core: 5 ops_per_clock: 50 } } }";
        assert_eq!(card(units).nanos_to_multiply(1e6, "f16"), 100.0);
    }
}
