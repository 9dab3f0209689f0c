//! Compiles and runs through a PJRT plugin: for a card, or a program that is no TensorFlow function.

use prost::Message;
use tfx_hlo::{Artifact, Module, Partitioning};
use tfx_ir::{Diagnostic, Hint, Suggestion};
use tfx_proto::worker::{self, Outputs, PjrtCompile, PjrtExecute};
use tfx_proto::xla::{CompileOptionsProto, ExecutableBuildOptionsProto};

use super::engine_tasks::value_of;
use super::{Attempt, Compiler, NO_DUMP, host_cpu, key};
use crate::engine::{CUDA, CUDA_DATA, Engine, PJRT_CPU, Package};
use crate::flags::quoted_path;
use crate::module::{Form, replica_groups};
use crate::run::Run;
use crate::worker::Setup;
use crate::{Compilation, Device, Error, Goal, Input, Job, Measured, ModulePlan, Source, TaskContext, Trial};

/// A field of `HloModuleProto`.
const SCHEDULE: u32 = 7;

/// A program in a form that a plugin takes.
pub(super) struct Program {
    format: &'static str,
    bytes: Vec<u8>,
    partitioning: Partitioning,
    is_partitioned: bool,
    /// Whether its instructions are to stay as they are.
    pub skips_passes: bool,
}

impl Compiler {
    pub(super) fn through_plugin(&mut self, job: &Job, mut context: TaskContext) -> Result<Compilation, Error> {
        let package = package_for(&job.device);
        let engine = self.engine(package, &mut context)?;
        let (plan, lowering) = match &job.input {
            Input::Module(plan) => (plan.clone(), None),
            Input::Plan(_) => {
                let lowering =
                    Job { goal: Goal::LoweredProto, device: Device::Cpu, xla_flags: String::new(), ..job.clone() };
                let lowered = self.compile(&lowering, context.reborrow())?;
                (ModulePlan::plain(&lowered.dump)?.into(), Some(lowered.timeline).filter(|_| !lowered.cached))
            }
        };
        let mut run = Run::new(context, job.goal, self.config.timeout);
        if let Some(timeline) = lowering {
            run.recorder.carry(&timeline);
        }
        let request = self.program(&plan, &job.device, &mut run)?.request(&job.device, false);
        let setup = setup(&engine, &job.device, &job.xla_flags, job.goal);
        let hardware = request.card.clone().unwrap_or_else(host_cpu);
        let key = key(&setup, job.goal, &[&request.program, &request.options, hardware.as_bytes()]);
        self.find_or_compile(job, &job.device, &[(job.goal, key)], |compiler| {
            let mut worker = compiler.worker(setup, &mut run)?;
            let reply = run.compile_program(&mut worker, worker::Job::Pjrt(request));
            let outcome = reply.map_err(|error| plan.source.crashed(error));
            let outcome = outcome.and_then(|reply| reply.map_err(|error| plan.source.refused(&error)));
            let engine_version = engine.version.unwrap_or_default();
            Ok(Attempt { run, worker, outcome, engine_title: package.title, engine_version })
        })
    }

    /// Runs a module on the CPU. Its worker dumps nothing, so that the first call costs what it does in a program.
    pub fn measure_module(
        &mut self,
        trial: Trial<ModulePlan>,
        flags: &str,
        mut context: TaskContext,
    ) -> Result<Measured, Error> {
        let Trial { plan, contents, is_brief, .. } = trial;
        let interface = plan.source.interface()?;
        let engine = self.engine(&PJRT_CPU, &mut context)?;
        let mut run = Run::new(context, Goal::Compiled, self.config.timeout);
        let program = self.program(&plan, &Device::Cpu, &mut run)?.in_row_major(&plan.source);
        let request = PjrtExecute { is_brief, ..program.run_request(&plan, contents, interface.is_tupled)? };
        let mut setup = setup(&engine, &Device::Cpu, flags, Goal::Compiled);
        setup.xla_flags += NO_DUMP;
        let mut worker = self.worker(setup, &mut run)?;
        let reply = run.ask(&mut worker, worker::Job::PjrtExecute(request))?.map_err(|error| {
            match error.strip_prefix(worker::RUN_FAILED) {
                Some(cause) => Error::failed_run(cause),
                None => plan.source.refused(&error),
            }
        })?;
        let outputs = Outputs::decode(reply.data.as_slice()).unwrap_or_default().xla;
        let names = Some(&interface.results).filter(|names| names.len() == outputs.len());
        let results = outputs.into_iter().enumerate().map(|(index, output)| {
            let name = names.map(|names| names[index].clone()).filter(|name| !name.is_empty());
            (name.unwrap_or_else(|| format!("result[{index}]")), value_of(output), None)
        });
        Ok(Measured { latencies: run.latencies, results: results.collect(), without_plain: None })
    }

    pub(super) fn program(&mut self, plan: &ModulePlan, device: &Device, run: &mut Run) -> Result<Program, Error> {
        let source = &plan.source;
        let unclear = |cause| Error::BadInput(format!("`{}` cannot be compiled: {cause}", source.dump.name).into());
        let (format, partitioning, bytes) = match &source.form {
            Form::StableHlo { text, .. } => match plan.settled_text() {
                Some(settled) => {
                    let job = worker::Job::RefineStableHlo(settled.into_bytes());
                    let refined = self.convert(job, run, |error| plan.unsettled(error))?;
                    ("mlir", Partitioning::of_stablehlo(&String::from_utf8_lossy(&refined)), refined)
                }
                None => {
                    // Unlike text, bytecode stays the same from one version of StableHLO to the next.
                    let bytes = source.dump.bytecode.as_ref().map_or(text.as_bytes(), |bytecode| &bytecode.bytes);
                    ("mlir", Partitioning::of_stablehlo(text), bytes.into())
                }
            },
            Form::Hlo(module) => {
                let bytes = self.module_proto(source, module, run)?;
                let bytes =
                    if *device == Device::Cpu { replica_groups::spelled_out(bytes).map_err(unclear)? } else { bytes };
                ("hlo", Partitioning::of_hlo(module, &bytes), bytes)
            }
        };
        Ok(Program {
            format,
            bytes,
            partitioning: partitioning.map_err(unclear)?,
            is_partitioned: source.is_partitioned(),
            skips_passes: false,
        })
    }

    pub(super) fn module_proto(&mut self, source: &Source, module: &Module, run: &mut Run) -> Result<Vec<u8>, Error> {
        let proto = match source.artifact {
            Artifact::Proto | Artifact::OptimizedProto => {
                source.dump.read(source.artifact).map_err(Error::io("read the program"))?.unwrap_or_default()
            }
            _ => {
                self.convert(worker::Job::ParseHlo(module.text.as_bytes().into()), run, |error| source.unparsed(error))?
            }
        };
        let bytes = tfx_hlo::module_bytes(&proto);
        // The passes do not keep a schedule up to date, and the compile makes a new one.
        let bytes =
            bytes.and_then(
                |bytes| if source.is_optimized() { tfx_proto::without_field(&bytes, SCHEDULE) } else { Ok(bytes) },
            );
        bytes.map_err(|error| Error::BadInput(error.to_string().into()))
    }
}

pub(super) fn package_for(device: &Device) -> &'static Package<'static> {
    if *device == Device::Cpu { &PJRT_CPU } else { &CUDA }
}

pub(super) fn setup(engine: &Engine, device: &Device, flags: &str, goal: Goal) -> Setup {
    let data = engine.library.ancestors().nth(3).map(|packages| packages.join(CUDA_DATA)).filter(|data| data.is_dir());
    let data = data.map(|data| format!("--xla_gpu_cuda_data_dir={} ", quoted_path(&data))).unwrap_or_default();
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

impl Program {
    fn devices(&self) -> i64 {
        i64::from(self.partitioning.replicas) * i64::from(self.partitioning.partitions)
    }

    /// A run passes and reads its arrays in row-major order, and the plugin does not check them against another layout.
    fn in_row_major(self, source: &Source) -> Self {
        const LAYOUT: &str = "mhlo.layout_mode";
        let Some(own) = source.stablehlo().filter(|text| text.contains(LAYOUT)) else { return self };
        // Bytecode is no UTF-8.
        let bytes = str::from_utf8(&self.bytes).unwrap_or(own).replace(LAYOUT, "tfx.layout_mode").into_bytes();
        Self { bytes, ..self }
    }

    /// `contents` has the value of each of the plan's arguments.
    pub(super) fn run_request(
        self,
        plan: &ModulePlan,
        contents: Vec<Vec<u8>>,
        is_tupled: bool,
    ) -> Result<PjrtExecute, Error> {
        if let devices @ 2.. = self.devices() {
            let error =
                Diagnostic::from(format!("`{}` is for {devices} devices, and tfx runs on one", plan.source.dump.name));
            let hint = Hint::new("{} compiles it for all of them", [Suggestion::Subcommand("compile")]);
            return Err(Error::BadInput(error.with_hint(hint)));
        }
        let arguments = plan.arguments.iter().zip(contents).map(|((argument, _), content)| worker::Argument {
            dtype: argument.dtype.number(),
            dims: argument.shape.clone(),
            bytes: argument.bytes().unwrap_or_default(),
            content,
            is_variable: false,
        });
        let program = Some(self.request(&Device::Cpu, is_tupled));
        Ok(PjrtExecute { program, arguments: arguments.collect(), is_brief: false })
    }

    /// With `is_tupled`, a run passes the elements of the one parameter.
    fn request(self, device: &Device, is_tupled: bool) -> PjrtCompile {
        let devices = self.devices();
        let Partitioning { replicas, partitions, uses_shardy, free_parameters, free_results } = self.partitioning;
        let build = ExecutableBuildOptionsProto {
            device_ordinal: -1,
            num_replicas: replicas.into(),
            num_partitions: partitions.into(),
            use_spmd_partitioning: partitions > 1 && !self.is_partitioned,
            allow_spmd_sharding_propagation_to_output: free_results,
            allow_spmd_sharding_propagation_to_parameters: free_parameters,
            use_shardy_partitioner: uses_shardy,
            run_backend_only: self.skips_passes,
            ..ExecutableBuildOptionsProto::default()
        };
        let options = CompileOptionsProto {
            executable_build_options: Some(build),
            parameter_is_tupled_arguments: is_tupled,
            ..CompileOptionsProto::default()
        };
        PjrtCompile {
            format: self.format.into(),
            options: options.encode_to_vec(),
            card: if let Device::Cuda { description, .. } = device { Some(description.to_string()) } else { None },
            topology: format!("1x1x{devices}"),
            devices,
            program: self.bytes,
        }
    }
}
