//! What a function is compiled for.

mod rates;

use std::str::FromStr;
use std::sync::Arc;
use std::{fmt, io};

use tfx_ir::{Diagnostic, Hint, Suggestion};
use tfx_model::{did_you_mean, read_small_file};
use tfx_proto::stream_executor::gpu_device_info_proto::ComputeCapability;
use tfx_proto::stream_executor::{GpuDeviceInfoProto, GpuTargetConfigProto};
use tfx_proto::text;

pub use self::rates::Rates;

const MESSAGE: &str = "stream_executor.GpuTargetConfigProto";

/// Each card's name, with its description.
macro_rules! cards {
    ($($name:literal),*) => {
        [$((concat!("cuda:", $name), include_str!(concat!("../../../assets/devices/", $name, ".txtpb")))),*]
    };
}
const CARDS: [(&str, &str); 14] = cards![
    "p100",
    "v100",
    "a100",
    "a100_sxm_80",
    "a100_pcie_80",
    "a6000",
    "h100",
    "h100_pcie",
    "h200",
    "b200",
    "b300",
    "gb200",
    "gb300",
    "rtx6000pro"
];

/// XLA's own names for the two that have short ones here.
const LONG_NAMES: [(&str, &str); 2] = [("cuda:a100_sxm_40", "cuda:a100"), ("cuda:h100_sxm", "cuda:h100")];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Device {
    #[default]
    Cpu,
    /// A card that is described by a text `GpuTargetConfigProto`, and need not be there.
    Cuda { name: Arc<str>, description: Arc<str>, memory_bytes: u64 },
}

impl Device {
    pub fn names() -> impl Iterator<Item = &'static str> + Clone {
        ["cpu"].into_iter().chain(CARDS.map(|(name, _)| name))
    }

    /// Whether a word is meant as a device, even if there is no such device.
    pub fn is_name(word: &str) -> bool {
        word == "cpu" || word.starts_with("cuda:") || word.starts_with("tpu:")
    }

    /// JAX's name for its kind.
    pub(crate) fn platform(&self) -> &'static str {
        if *self == Self::Cpu { "cpu" } else { "cuda" }
    }

    pub fn memory_bytes(&self) -> Option<u64> {
        match self {
            Self::Cpu => None,
            Self::Cuda { memory_bytes, .. } => Some(*memory_bytes),
        }
    }

    /// `None` for the CPU, and for a card whose description has no bandwidth.
    pub fn rates(&self) -> Option<Rates> {
        let Self::Cuda { description, .. } = self else { return None };
        Rates::of(
            &text::parse::<GpuTargetConfigProto>(MESSAGE, description).ok()?.message.gpu_device_info?,
            description,
        )
    }

    /// How a compile for it differs from one on the device itself.
    pub fn caveat(&self) -> Option<&'static str> {
        (*self != Self::Cpu).then_some("nothing was autotuned")
    }

    fn card(name: &str, description: &str) -> Result<Self, Diagnostic> {
        let config = match text::parse::<GpuTargetConfigProto>(MESSAGE, description) {
            Ok(parsed) => parsed.message,
            Err(text::Error::OtherMessage(_)) => GpuTargetConfigProto::default(),
            Err(error) => return Err(format!("`{name}` is no text GpuTargetConfigProto: {error}").into()),
        };
        let is_amd = |info: &GpuDeviceInfoProto| {
            matches!(info.compute_capability, Some(ComputeCapability::RocmComputeCapability(_)))
        };
        let is_cuda = config.platform_name.is_empty() || config.platform_name.eq_ignore_ascii_case("cuda");
        if !is_cuda || config.gpu_device_info.as_ref().is_some_and(is_amd) {
            let error = Diagnostic::from(format!("`{name}` is no NVIDIA card, and tfx compiles for no other GPU"));
            return Err(error.with_hint(Hint::new(
                "Open a dump from that card, or use {} for a rough size",
                [Suggestion::option("device", "cuda:h100")],
            )));
        }
        let memory = config.gpu_device_info.and_then(|info| u64::try_from(info.device_memory_size).ok());
        let memory_bytes = memory
            .filter(|&bytes| bytes > 0)
            .ok_or_else(|| format!("`{name}` has no `device_memory_size`. It is to be a text GpuTargetConfigProto"))?;
        Ok(Self::Cuda { name: name.into(), description: description.into(), memory_bytes })
    }
}

impl FromStr for Device {
    type Err = Diagnostic;

    fn from_str(name: &str) -> Result<Self, Diagnostic> {
        let name = LONG_NAMES.iter().find(|(long, _)| long.eq_ignore_ascii_case(name)).map_or(name, |(_, short)| short);
        if let Some((name, description)) = CARDS.iter().find(|(card, _)| card.eq_ignore_ascii_case(name)) {
            return Self::card(name, description);
        }
        match name.strip_prefix("cuda:").map(read_small_file) {
            Some(Ok(bytes)) => Self::card(name, &encoding_rs::UTF_8.decode(&bytes).0.replace('\r', "\n")),
            Some(Err(error)) if error.kind() == io::ErrorKind::FileTooLarge => {
                Err(format!("`{name}` is no description of a card: {error}").into())
            }
            _ if name.eq_ignore_ascii_case("cpu") => Ok(Self::Cpu),
            _ if name.starts_with("tpu") => {
                let message = format!("there is no device `{name}`: tfx does not compile for TPUs");
                let hint = Hint::new(
                    "{} gives a rough size, and `:memory` on a dump from a TPU the exact one",
                    [Suggestion::option("device", "cuda:h100")],
                );
                Err(Diagnostic::from(message).with_hint(hint))
            }
            _ => Err(format!(
                "there is no device `{name}`. {} `cuda:FILE` takes a description of another card",
                did_you_mean(name, Self::names())
            )
            .into()),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Cpu => "cpu",
            Self::Cuda { name, .. } => name,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn memory(description: &str) -> Result<Option<u64>, String> {
        Device::card("card", description).map(|card| card.memory_bytes()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_description_is_read_as_a_text_proto() {
        assert!(Device::names().all(|name| name.parse::<Device>().is_ok()));
        assert_eq!(memory("gpu_device_info { device_memory_size: 64 }"), Ok(Some(64)));
        let odd = "device_description_str: 'device_memory_size: 1 #' newer { a: 1 } gpu_device_info < device_memory_size: 0x40 >";
        assert_eq!(memory(odd), Ok(Some(64)));
        for without in ["", "other: 1", "gpu_device_info {}", "gpu_device_info { device_memory_size: -1 }"] {
            assert!(memory(without).unwrap_err().contains("has no `device_memory_size`"), "{without}");
        }
        assert!(memory("gpu_device_info { device_memory_size: 64").unwrap_err().contains("opens on line 1"));
    }
}
