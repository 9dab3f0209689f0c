//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use clap::{Args, Parser, Subcommand};
use tfx_compile::engine::{CUDA, PJRT_CPU, Package, Search};
use tfx_compile::{Cache, Config, WORKER_COMMAND};
use tfx_model::{Function, OpenOptions};
use tfx_python::{Python, Quantize, Trust};
use tfx_session::{ReadOptions, RunMode, Stage};

use crate::commands::bisect::BisectOptions;
use crate::commands::extract::ExtractOptions;
use crate::commands::fit::FitOptions;
use crate::commands::tune::TuneOptions;
use crate::{places, preferences};

pub const EXIT_STATUS: &str =
    "Exit status: 0 fine; 1 a finding, such as a refusal or a mismatch; 2 tfx could not do the job.";

#[derive(Parser)]
#[command(version, about, after_help = EXIT_STATUS, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Step through a model or a running program in the terminal UI, in a REPL, or by a script
    #[command(mut_arg("path", |path| path.index(1).required(false).required_unless_present("program")))]
    #[command(override_usage = "tfx explore [OPTIONS] <PATH>\n       tfx explore [OPTIONS] -- <COMMAND>...")]
    Explore {
        #[command(flatten)]
        target: TargetOptions,
        /// Use the line REPL, not the full screen
        #[arg(long)]
        repl: bool,
        /// Reload when the model is saved again, or run the program again when one of its files is
        #[arg(long)]
        watch: bool,
        /// Run a command such as ':stage hlo', then exit; may be repeated
        #[arg(short = 'c', long = "command", value_name = "COMMAND")]
        commands: Vec<String>,
        /// Have the program dump each of XLA's passes too, which is slower
        #[arg(long, requires = "program")]
        passes: bool,
        /// Trace the program's run too, which gives the time of each instruction
        #[arg(long, requires = "program")]
        profile: bool,
        /// A program to run, such as `python train.py`. Its modules appear as it compiles them
        #[arg(index = 2, last = true, value_name = "COMMAND", conflicts_with = "path")]
        program: Vec<OsString>,
    },
    /// Run a program, and keep what XLA compiles for it in a folder that the other commands open
    Record {
        /// The folder, which must be new or empty [default: tfx-recording]
        #[arg(short, long = "output", value_name = "DIR")]
        output_folder: Option<PathBuf>,
        /// Dump each of XLA's passes too, which is slower
        #[arg(long)]
        passes: bool,
        /// Trace the run too, which gives the time of each instruction
        #[arg(long)]
        profile: bool,
        /// The program and its arguments, such as `python train.py`. tfx exits with its status
        #[arg(last = true, required = true, value_name = "COMMAND")]
        program: Vec<OsString>,
    },
    /// Show the lines of your program, each with its FLOPs and bytes in one run
    Source {
        #[command(flatten)]
        target: TargetOptions,
    },
    /// List a model's functions, inputs, outputs and variables
    Info {
        #[command(flatten)]
        target: TargetOptions,
    },
    /// Infer the shape of each tensor of a function
    Shapes {
        #[command(flatten)]
        target: TargetOptions,
    },
    /// List all that stops XLA from compiling a function
    Check {
        #[command(flatten)]
        target: TargetOptions,
    },
    /// List the auto-clusters that TensorFlow makes of a function
    Clusters {
        #[command(flatten)]
        target: TargetOptions,
    },
    /// Print one stage of a function
    Ir {
        #[command(flatten)]
        target: TargetOptions,
        /// Such as graph, hlo, passes, optimized_hlo, dot, buffer_assignment, llvm_ir or ptx; `:help` lists all
        /// [default: hlo, or else what an HLO file has]
        #[arg(long)]
        stage: Option<Stage>,
        /// Write to FILE, not to standard output
        #[arg(short, long, value_name = "FILE")]
        output_file: Option<PathBuf>,
    },
    /// Compile a function, and show its signature and where the time went
    Compile {
        #[command(flatten)]
        target: TargetOptions,
    },
    /// Run a function or a module on the CPU, and time it
    Run {
        #[command(flatten)]
        target: TargetOptions,
    },
    /// Tell which functions of a recording or a dump compiled again, at what cost, and why
    Recompiles {
        #[command(flatten)]
        target: TargetOptions,
        /// List each compile of this function, and no other function
        #[arg(id = "only", value_name = "FUNCTION")]
        function: Option<String>,
    },
    /// Run a function or a module on the CPU and time each instruction, or show the times of an XProf profile
    Profile {
        #[command(flatten)]
        target: TargetOptions,
    },
    /// Rank what is worth acting on, each with its cost, its line and a next step
    Advise {
        #[command(flatten)]
        target: TargetOptions,
    },
    /// Compare two HLO files, dumps or models, by structure
    Diff {
        #[command(flatten)]
        target: TargetOptions,
        /// What to compare it with
        other: String,
        /// hlo or optimized_hlo [default: the later one that both have]
        #[arg(long)]
        stage: Option<Stage>,
        /// Show the two side by side
        #[arg(long)]
        split: bool,
        /// Show all of a large change
        #[arg(long)]
        all: bool,
        /// A budget for growth, such as peak=+5% or peak=2GB; may be repeated. Status 1 then means that one is exceeded
        #[arg(long, value_name = "FIGURE=LIMIT")]
        max: Vec<String>,
    },
    /// Find the largest batch, or other dimension, that fits a card or a given size. This runs what follows `--`
    #[command(mut_arg("path", |path| path.index(1).required(false).required_unless_present("program")))]
    #[command(override_usage = "tfx fit [OPTIONS] <PATH>\n       tfx fit [OPTIONS] -- <COMMAND>...")]
    Fit {
        #[command(flatten)]
        target: TargetOptions,
        #[command(flatten)]
        options: FitOptions,
    },
    /// Run the program, and find the first of XLA's passes that changes its results
    Bisect {
        #[command(flatten)]
        target: TargetOptions,
        #[command(flatten)]
        options: BisectOptions,
    },
    /// Run the program under several of XLA's CPU flags, and name the fastest
    Tune {
        #[command(flatten)]
        target: TargetOptions,
        #[command(flatten)]
        options: TuneOptions,
    },
    /// Write one instruction as a module that stands alone
    Extract {
        #[command(flatten)]
        target: TargetOptions,
        #[command(flatten)]
        options: ExtractOptions,
    },
    /// Write a function as TensorFlow Lite. This runs the model, to compare the two
    Convert {
        #[command(flatten)]
        target: TargetOptions,
        /// The .tflite file to write
        #[arg(short, long, value_name = "FILE")]
        output_file: PathBuf,
    },
    /// Manage the libraries that do the compiling
    Engine {
        #[command(subcommand)]
        action: EngineAction,
    },
    /// Print the completion script for a shell
    Completions {
        /// bash, zsh, fish, elvish or powershell
        #[arg(hide_possible_values = true)]
        shell: clap_complete::Shell,
    },
    /// Print the man page
    Man,
}

/// Apart from [`Cli`], so that no help or completion offers it.
#[derive(Parser)]
pub struct Worker {
    #[arg(long)]
    pub plugin: bool,
    pub library: PathBuf,
    pub op_libraries: Vec<PathBuf>,
}

impl Worker {
    pub fn from_arguments() -> Option<Self> {
        (std::env::args_os().nth(1)? == WORKER_COMMAND).then(|| Self::parse_from(std::env::args_os().skip(1)))
    }
}

#[derive(Args, Clone)]
pub struct TargetOptions {
    /// A TensorFlow, Keras or TensorFlow Lite model, HLO, StableHLO, a JAX export, an XLA dump or a recording, or - for standard input
    #[arg(required = true)]
    pub path: Option<PathBuf>,
    /// Print results as JSON, each on one line
    #[arg(long)]
    pub json: bool,

    /// A signature, a library function, an auto-cluster such as cluster_0, a module of a dump, or `main` for the top-level graph
    #[arg(long = "fn", value_name = "NAME", help_heading = WHAT)]
    pub function: Option<String>,
    /// A shape, such as x=8,128 or x=f32[batch,128]; on an inner node, cuts the graph there
    #[arg(long, value_name = "NAME=SHAPE", help_heading = WHAT)]
    input: Vec<String>,
    /// A concrete input, such as size=4,32 or x=@file.npy
    #[arg(long, value_name = "NAME=VALUES", help_heading = WHAT)]
    value: Vec<String>,
    /// The size of a named dimension, such as batch=8; one that is left open compiles as 1, or the least that an export allows
    #[arg(long, value_name = "NAME=SIZE", help_heading = WHAT)]
    dim: Vec<String>,
    /// A tensor to return, in place of the function's own results
    #[arg(long, value_name = "NAME", help_heading = WHAT)]
    output: Vec<String>,
    /// Take the gradient of the sum of the float outputs, with respect to the trainable variables or else the float inputs
    #[arg(long, help_heading = WHAT)]
    pub grad: bool,
    /// A tfcompile config, whose feeds and fetches cut the top-level graph
    #[arg(long, value_name = "FILE", help_heading = WHAT)]
    config: Option<String>,
    /// The tags of the MetaGraph to open, such as serve,gpu
    #[arg(long, value_delimiter = ',', help_heading = WHAT)]
    tags: Vec<String>,
    /// Ignore the shapes that the file stores for its nodes
    #[arg(long, help_heading = WHAT)]
    no_stored_shapes: bool,

    /// The device to compile for: cpu, a card such as cuda:h100, cuda:a100 or cuda:b200, or cuda:FILE; for TensorFlow Lite, gpu or xnnpack [default: cpu]
    #[arg(long, help_heading = HOW)]
    device: Option<String>,
    /// How `convert` and the stage tflite quantize: none, dynamic, float16 or int8. int8 runs the model, on the samples that --value gives
    #[arg(long, value_name = "HOW", help_heading = HOW)]
    pub quantize: Option<Quantize>,
    /// Added to the engine's XLA_FLAGS
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, help_heading = HOW)]
    xla_flags: Vec<String>,
    #[command(flatten)]
    engine: EngineChoice,
    /// The fewest ops that make an auto-cluster [TensorFlow's default: 4]
    #[arg(long, value_name = "OPS", value_parser = clap::value_parser!(u32).range(1..=i32::MAX.into()), help_heading = HOW)]
    pub min_cluster_size: Option<u32>,
    /// A shared library of custom ops, for the engine to load; may be repeated
    #[arg(long, value_name = "FILE", help_heading = HOW)]
    load_op_library: Vec<PathBuf>,
    /// Neither read nor write the compile cache
    #[arg(long, help_heading = HOW)]
    no_cache: bool,
    /// The size to which the compile cache is trimmed [default: 2GB]
    #[arg(long, value_name = "SIZE", env = "TFX_CACHE_SIZE", help_heading = HOW)]
    cache_size: Option<ByteSize>,
    /// Never fetch an engine
    #[arg(long, help_heading = HOW)]
    offline: bool,
    /// Stop a compile that takes longer
    #[arg(long, value_name = "SECS", value_parser = seconds, help_heading = HOW)]
    timeout: Option<Duration>,

    /// The Python that loads a Keras file, makes a gradient or converts, or its environment [default: the active one, tfx's own, or that on PATH]
    #[arg(long, value_name = "PATH", env = "TFX_PYTHON", help_heading = KERAS)]
    python: Option<PathBuf>,
    /// Run the code that a Keras file holds, such as a Lambda layer's
    #[arg(long, help_heading = KERAS)]
    trust: bool,
    /// Run this Python file, for the custom layers, losses and functions that it defines; may be repeated
    #[arg(long, value_name = "FILE", help_heading = KERAS)]
    custom_objects: Vec<PathBuf>,
}

const WHAT: &str = "What to compile";
const HOW: &str = "How to compile";
const KERAS: &str = "Keras files";

#[derive(Args, Clone)]
pub struct EngineChoice {
    /// TensorFlow's C library, or a folder or Python environment that holds it
    #[arg(long = "engine", id = "engine", value_name = "PATH", env = "TFX_ENGINE", help_heading = HOW)]
    path: Option<PathBuf>,
    /// A PJRT plugin to use for an engine, such as cuda=xla_cuda_plugin.so
    #[arg(long, value_name = "ENGINE=FILE", value_parser = plugin, help_heading = HOW)]
    plugin: Vec<(&'static str, PathBuf)>,
}

impl EngineChoice {
    pub fn search(&self) -> Result<Search> {
        let given = self.path.clone().or(preferences::get().engine.clone());
        Ok(Search { given, plugins: self.plugin.clone(), ..places::engines()? })
    }
}

fn plugin(text: &str) -> Result<(&'static str, PathBuf), &'static str> {
    let named = |(name, path): (&str, &str)| {
        Some(([CUDA.name, PJRT_CPU.name].into_iter().find(|known| *known == name)?, path.into()))
    };
    text.split_once('=').and_then(named).ok_or("write cuda=FILE or pjrt-cpu=FILE")
}

#[derive(Subcommand)]
pub enum EngineAction {
    /// Show the engines that tfx finds, and which one it uses
    List {
        #[command(flatten)]
        engine: EngineChoice,
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
    },
    /// Fetch the pinned engine with pip
    Install {
        /// cpu, cuda, pjrt-cpu or litert
        #[arg(default_value = "cpu", value_parser = Package::named)]
        kind: &'static Package<'static>,
    },
    /// Delete the engine that tfx installed
    Remove {
        /// cpu, cuda, pjrt-cpu or litert
        #[arg(default_value = "cpu", value_parser = Package::named)]
        kind: &'static Package<'static>,
    },
}

impl TargetOptions {
    pub fn read_options(&self) -> Result<ReadOptions> {
        let given = self.python.clone().or(preferences::get().python.clone());
        let search = tfx_python::Search { given, environments: places::python_environments() };
        Ok(ReadOptions {
            model: OpenOptions { tags: self.tags.clone(), no_stored_shapes: self.no_stored_shapes },
            python: Python { search, cache: self.cache()? },
            trust: Trust { embedded_code: self.trust, custom_objects: locate(&self.custom_objects, "Python file")? },
        })
    }

    fn cache(&self) -> Result<Option<Cache>> {
        let folder = (!self.no_cache).then(places::cache).transpose()?;
        let size = self.cache_size.or(preferences::get().cache_size).unwrap_or(ByteSize::gb(2));
        Ok(folder.map(|folder| Cache { folder, max_bytes: size.as_u64() }))
    }

    pub fn compile_config(&self, mode: RunMode) -> Result<Config> {
        Ok(Config {
            op_libraries: locate(&self.load_op_library, "op library")?,
            program: places::own_binary()?,
            search: self.engine.search()?,
            cache: self.cache()?,
            offline: self.offline,
            warms_up: mode != RunMode::OneShot,
            timeout: self.timeout,
        })
    }

    /// The commands that the options stand for, in the order in which they depend on each other.
    pub fn as_commands(&self) -> impl Iterator<Item = (&'static str, Vec<String>)> {
        // The clusters that are meant are the gradient's.
        let (cluster, function): (Vec<_>, Vec<_>) =
            self.function.iter().cloned().partition(|name| self.grad && Function::stem(name) == "cluster");
        // Samples would hide the dimensions that they fill.
        let (early_dims, dims): (Vec<_>, Vec<_>) = self.dim.iter().cloned().partition(|_| self.quantize.is_some());
        let commands = [
            ("quantize", self.quantize.iter().filter(|way| **way != Quantize::None).map(Quantize::to_string).collect()),
            ("config", self.config.iter().cloned().collect()),
            ("fn", function),
            ("output", self.output.clone()),
            ("input", self.input.clone()),
            ("dim", early_dims),
            ("value", self.value.clone()),
            ("dim", dims),
            ("grad", self.grad.then(|| "on".into()).into_iter().collect()),
            ("fn", cluster),
            ("device", self.device.iter().cloned().collect()),
            ("flags", self.xla_flags.clone()),
        ];
        commands.into_iter().filter(|(_, arguments)| !arguments.is_empty())
    }
}

fn locate(files: &[PathBuf], what: &str) -> Result<Vec<PathBuf>> {
    let each = |path: &PathBuf| path.canonicalize().with_context(|| format!("there is no {what} {}", path.display()));
    files.iter().map(each).collect()
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("write a number of seconds above 0")
}
