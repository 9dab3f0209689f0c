//! The engines that tfx can install, each pinned to its wheels.

use super::LIBRARY;

#[derive(Clone, Debug)]
pub struct Package<'a> {
    pub name: &'static str,
    pub title: &'static str,
    pub version: &'static str,
    /// Within the installed folder, which for a plugin is laid out as `site-packages` is.
    pub library: &'static str,
    /// With terms of its own, it is installed only on request.
    pub terms: Option<&'static str>,
    pub wheels: &'a [Wheel<'a>],
    pub installed_bytes: u64,
}

#[derive(Clone, Debug)]
pub struct Wheel<'a> {
    /// What pip is asked for.
    pub requirement: &'a str,
    pub sha256: &'a str,
    pub bytes: u64,
    /// The folder of the wheel that `members` are in.
    pub root: &'static str,
    pub members: &'static [&'static str],
}

pub const PACKAGES: [&Package; 4] = [&CPU, &CUDA, &PJRT_CPU, &LITERT];

pub const CPU: Package = Package {
    name: "cpu",
    title: "TensorFlow",
    version: tfx_proto::worker::CXX_VERSION,
    library: LIBRARY,
    terms: None,
    wheels: &[Wheel {
        requirement: "tensorflow-cpu==2.22.0",
        sha256: "8650f30f7d78344c8d0169dd3f3e27dc918970c27f74fe6b73c71dd54fe3d73e",
        bytes: 293_799_616,
        root: "tensorflow/",
        members: &[LIBRARY, "libtensorflow_framework.so.2"],
    }],
    installed_bytes: 881_084_648,
};

const CUDA_PLUGIN: &str = "jax_plugins/xla_cuda12/xla_cuda_plugin.so";
/// Holds `ptxas` and libdevice.
pub(crate) const CUDA_DATA: &str = "nvidia/cuda_nvcc";

pub const CUDA: Package = Package {
    name: "cuda",
    title: "jax-cuda12-pjrt",
    version: "0.10.2",
    library: CUDA_PLUGIN,
    terms: Some("It includes ptxas and libdevice, which come under NVIDIA's CUDA Toolkit End User License Agreement"),
    wheels: &[
        Wheel {
            requirement: "jax-cuda12-pjrt==0.10.2",
            sha256: "806d1fd29038b6acf5a2b289dd62192abea977ee26aef60ea295b1d28a23acf8",
            bytes: 174_364_763,
            root: "",
            members: &[CUDA_PLUGIN],
        },
        Wheel {
            requirement: "nvidia-cuda-nvcc-cu12==12.9.86",
            sha256: "5d6a0d32fdc7ea39917c20065614ae93add6f577d840233237ff08e9a38f58f0",
            bytes: 40_546_229,
            root: "",
            members: &[
                "nvidia/cuda_nvcc/bin/ptxas",
                "nvidia/cuda_nvcc/nvvm/libdevice/libdevice.10.bc",
                "nvidia_cuda_nvcc_cu12-12.9.86.dist-info/licenses/License.txt",
            ],
        },
    ],
    installed_bytes: 515_326_454,
};

const CPU_PLUGIN: &str = "xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so";

pub const PJRT_CPU: Package = Package {
    name: "pjrt-cpu",
    title: "xla-cpu-pjrt",
    version: "0.0.1",
    library: CPU_PLUGIN,
    terms: None,
    wheels: &[Wheel {
        requirement: "xla-cpu-pjrt==0.0.1",
        sha256: "55837b6b7b47daa717f2d9a5a03563ea0ceaa338d06a81a1e2d3f060d960decc",
        bytes: 63_461_052,
        root: "",
        members: &[CPU_PLUGIN],
    }],
    installed_bytes: 259_284_552,
};

const LITERT_MEMBER: &str = "ai_edge_litert/libLiteRt.so";

pub const LITERT: Package = Package {
    name: "litert",
    title: "ai-edge-litert",
    version: "2.4.1",
    library: LITERT_MEMBER,
    terms: None,
    wheels: &[Wheel {
        requirement: "ai-edge-litert==2.4.1",
        sha256: "959d893e031072c6eb24bbab139c894ab942bb6c98e689232eaf580dbab868d0",
        bytes: 21_121_666,
        root: "",
        members: &[LITERT_MEMBER],
    }],
    installed_bytes: 8_658_680,
};

impl Package<'_> {
    pub fn named(name: &str) -> Result<&'static Package<'static>, String> {
        let found = PACKAGES.into_iter().find(|package| package.name == name);
        found.ok_or_else(|| format!("the engines are {}", PACKAGES.map(|package| package.name).join(", ")))
    }

    /// How to do without an install, as the end of a sentence that advises one.
    pub fn other_way(&self) -> String {
        match self.name {
            name if name == CPU.name => ", or name a TensorFlow with `--engine PATH`".into(),
            name if name == LITERT.name => String::new(),
            name => format!(", or name a plugin with `--plugin {name}=FILE`"),
        }
    }

    pub fn wheel_bytes(&self) -> u64 {
        self.wheels.iter().map(|wheel| wheel.bytes).sum()
    }
}
