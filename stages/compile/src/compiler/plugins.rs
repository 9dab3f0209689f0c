//! Compiles through a PJRT plugin: for a card, or of a program that is no TensorFlow function.

use prost::Message;
use tfx_hlo::{Artifact, DumpedModule, Module, Partitioning};
use tfx_proto::worker::{self, PjrtCompile};
use tfx_proto::xla::{CompileOptionsProto, ExecutableBuildOptionsProto};

use super::{Attempt, Compiler, host_cpu, key};
use crate::engine::{CUDA, CUDA_DATA, Engine, PJRT_CPU, Package};
use crate::run::Run;
use crate::worker::Setup;
use crate::{Compilation, Device, Error, Goal, Input, Job, TaskContext};

impl Compiler {
    pub(super) fn through_plugin(&mut self, job: &Job, mut context: TaskContext) -> Result<Compilation, Error> {
        let package = package_for(&job.device);
        let engine = self.engine(package, &mut context)?;
        let lowered = match &job.input {
            Input::Module(module) => Compilation::stored(module),
            Input::Plan(_) => {
                let lowering =
                    Job { goal: Goal::LoweredProto, device: Device::Cpu, xla_flags: String::new(), ..job.clone() };
                self.compile(&lowering, context.reborrow())?
            }
        };
        let request = request(&lowered.dump, &job.device)?;
        let setup = setup(&engine, &job.device, &job.xla_flags, job.goal);
        let hardware = request.card.clone().unwrap_or_else(host_cpu);
        let key = key(&setup, job.goal, &[&request.program, &request.options, hardware.as_bytes()]);
        self.find_or_compile(job, &job.device, &[(job.goal, key)], |compiler| {
            let mut run = Run::new(context, job.goal, compiler.config.timeout);
            if !lowered.cached {
                run.recorder.carry(&lowered.timeline);
            }
            let mut worker = compiler.worker(setup, &mut run)?;
            let outcome = run.compile_program(&mut worker, worker::Job::Pjrt(request));
            let engine_version = engine.version.unwrap_or_default();
            Ok(Attempt { run, worker, outcome, engine_title: package.title, engine_version })
        })
    }
}

pub(super) fn package_for(device: &Device) -> &'static Package<'static> {
    if *device == Device::Cpu { &PJRT_CPU } else { &CUDA }
}

pub(super) fn setup(engine: &Engine, device: &Device, flags: &str, goal: Goal) -> Setup {
    let data = engine.library.ancestors().nth(3).map(|packages| packages.join(CUDA_DATA)).filter(|data| data.is_dir());
    let data = data.map(|data| format!("--xla_gpu_cuda_data_dir={data:?} ")).unwrap_or_default();
    // The CPU plugin writes its LLVM IR unasked, and ends at this flag.
    let ir = if goal == Goal::Passes && *device != Device::Cpu { " --xla_dump_emitter_re=llvm" } else { "" };
    Setup {
        library: engine.library.clone(),
        is_plugin: true,
        identity: engine.identity(&[]),
        xla_flags: data + &goal.xla_flags(flags) + ir,
        ..Setup::default()
    }
}

fn request(module: &DumpedModule, device: &Device) -> Result<PjrtCompile, Error> {
    let unread = || Error::io("read the program");
    let (format, partitioning, program) = if let Some(text) = module.text(Artifact::StableHlo).map_err(unread())? {
        ("mlir", Partitioning::of_stablehlo(&text), text.as_bytes().to_vec())
    } else if let Some(proto) = module.read(Artifact::Proto).map_err(unread())? {
        let program = tfx_hlo::module_bytes(&proto).map_err(|error| Error::BadInput(error.to_string().into()))?;
        let text = module.text(Artifact::Text).map_err(unread())?.unwrap_or_default();
        ("hlo", Partitioning::of_hlo(&Module::parse(text), &program), program)
    } else {
        return Err(Error::BadInput(module.why_not_compilable().unwrap_or_default().into()));
    };
    let Partitioning { replicas, partitions, uses_shardy, free_parameters, free_results } = partitioning
        .map_err(|cause| Error::BadInput(format!("`{}` cannot be compiled: {cause}", module.name).into()))?;
    let num_replicas = i64::from(replicas);
    let num_partitions = i64::from(partitions);
    let build = ExecutableBuildOptionsProto {
        device_ordinal: -1,
        num_replicas,
        num_partitions,
        use_spmd_partitioning: num_partitions > 1,
        allow_spmd_sharding_propagation_to_output: free_results,
        allow_spmd_sharding_propagation_to_parameters: free_parameters,
        use_shardy_partitioner: uses_shardy,
        ..ExecutableBuildOptionsProto::default()
    };
    let options = CompileOptionsProto { executable_build_options: Some(build), ..CompileOptionsProto::default() };
    Ok(PjrtCompile {
        format: format.into(),
        options: options.encode_to_vec(),
        card: if let Device::Cuda { description, .. } = device { Some(description.to_string()) } else { None },
        topology: format!("1x1x{}", num_replicas * num_partitions),
        program,
    })
}
