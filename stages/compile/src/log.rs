//! The engine's log. Its lines are no stable API, so they are read here into entries.

use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Makes the engine log the lines below.
pub const VMODULE: &str = "hlo_pass_pipeline=1,device_compilation_profiler=1,device_executable_persistor=1,\
    xla_compiler=1,graph_compiler=3,fusion_compiler=1,ir_compiler=1";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    /// TensorFlow starts to prepare the graph of a function, or of a loop's body inside it.
    Function,
    /// Its nodes follow.
    GraphStart,
    Node(String),
    GraphEnd,
    /// One step of a kernel's code generation has ended, after these microseconds. It has no name if it is many kernels.
    Kernel(Option<String>, u64),
    Pipeline(String),
    PassStart(String),
    /// TensorFlow 2.22 logs this, and 2.19 does not.
    PassEnd(String),
    Compiled,
    /// XLA's slow-operation alarm is over. If it was about an instruction, that follows on a line of its own.
    AlarmEnd(Duration),
    /// An instruction's text, which is part of a message of several lines.
    Instruction(String),
    /// Whether a call was XLA's, and its nanoseconds.
    Latency(bool, u64),
    /// A node, and why it is in no auto-cluster.
    LeftOut(String, String),
    Grappler(Grappler),
    BadFlag(String),
    /// Such as `No space left on device`.
    DumpFailed(String),
    /// Why the process is about to end.
    Fatal(String),
    /// LiteRT's calls return only a number, and log why they failed.
    Complaint(String),
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Grappler {
    /// It starts on the graph, or on a function that this calls.
    Item(String),
    /// Counts from 0.
    Round(usize),
    /// An optimizer has ended, after these microseconds.
    Ran(String, u64),
    Failed(String),
    /// The graph as it is now.
    Dumped(PathBuf),
    /// Each optimizer has run.
    End,
    /// The dump of the optimized graph.
    Result(PathBuf),
}

/// What a line says, and when, if its prefix is understood. The worker's time zone is UTC.
pub fn parse(line: &str) -> (Option<SystemTime>, Entry) {
    if line.starts_with("  %") && line.contains(" = ") {
        return (None, Entry::Instruction(line.trim().into()));
    }
    let (time, severity, message) = split(line).unwrap_or((None, 'I', line.trim()));
    // A call that is stopped logs no end of its compile. That came just before it tried to save the executable.
    if let Some(saving) = time_to_save(message) {
        return (time.and_then(|time| time.checked_sub(saving)), Entry::Compiled);
    }
    let says = |marks: &[&str]| marks.iter().any(|mark| message.contains(mark));
    let entry = if let Some(entry) = in_lowering(message).or_else(|| in_codegen(message)) {
        entry
    } else if let Some(entry) = in_grappler(line, severity, message) {
        Entry::Grappler(entry)
    } else if let Some(rest) = message.strip_prefix("Running HLO pass pipeline on module ") {
        rest.split_once(": ").map_or(Entry::Other, |(_, name)| Entry::Pipeline(name.into()))
    } else if let Some(rest) = message.strip_prefix("HLO pass: ") {
        rest.split_once(" time: ").map_or(Entry::Other, |(name, _)| Entry::PassEnd(name.into()))
    } else if let Some(name) = message.strip_prefix("HLO pass ") {
        Entry::PassStart(name.into())
    } else if message.get(..9).is_some_and(|word| word.eq_ignore_ascii_case("compiled "))
        && message.contains("compile time:")
    {
        Entry::Compiled
    } else if let Some(took) = message.strip_prefix("The operation took ") {
        took.parse::<jiff::SignedDuration>().map_or(Entry::Other, |took| Entry::AlarmEnd(took.unsigned_abs()))
    } else if let Some((is_xla, nanos)) =
        message.strip_prefix(tfx_proto::worker::LATENCY).and_then(|rest| rest.split_once(' '))
    {
        nanos.parse().map_or(Entry::Other, |nanos| Entry::Latency(is_xla == "true", nanos))
    } else if let Some((node, reason)) = left_out(message) {
        Entry::LeftOut(node.into(), reason.into())
    } else if says(&["Unknown flag", "Couldn't interpret value"]) {
        Entry::BadFlag(message.into())
    } else if severity == 'E' && says(&["Could not write XLA debug data", "Could not create directory"]) {
        Entry::DumpFailed(message.rsplit("; ").next().unwrap_or_default().into())
    } else if severity == 'F' || says(&["bad_alloc", "LLVM ERROR"]) {
        Entry::Fatal(message.into())
    } else if let Some(complaint) = line.strip_prefix("ERROR: ").or(line.strip_prefix("└ ")) {
        let after_place = complaint.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        Entry::Complaint(after_place.map_or(complaint, |(_, words)| words).trim().into())
    } else {
        Entry::Other
    };
    (time, entry)
}

fn time_to_save(message: &str) -> Option<Duration> {
    Some(Duration::from_micros(timed(message.strip_prefix("Serializing and saving cache entry")?)?.1))
}

/// The subject and the microseconds of `SUBJECT time: 23.6 ms (23600 us) …`.
fn timed(message: &str) -> Option<(&str, u64)> {
    let (subject, times) = message.rsplit_once(" time: ")?;
    Some((subject, times.split_once(" (")?.1.split_once(" us)")?.0.parse().ok()?))
}

fn in_lowering(message: &str) -> Option<Entry> {
    match message.strip_prefix("Translating ") {
        Some("_SOURCE" | "_SINK") => Some(Entry::Other),
        Some(node) => Some(Entry::Node(node.into())),
        None if message.starts_with("XlaCompiler::CompileFunction ") => Some(Entry::Function),
        None if message.starts_with("Executing graph symbolically") => Some(Entry::GraphStart),
        None => (message == "Building new computation").then_some(Entry::GraphEnd),
    }
}

/// A kernel's module is named after its instruction, with words of the emitter's around that.
fn in_codegen(message: &str) -> Option<Entry> {
    let rest =
        message.strip_prefix("Compiled MLIR module: ").or_else(|| message.strip_prefix("Compiled LLVM module: "));
    let (module, micros) = timed(rest?)?;
    let name = module.trim_start_matches("__compute_module_").trim_end_matches("_kernel_module");
    let name = ["_elemental", "_computation"].iter().find_map(|kind| name.strip_suffix(kind)).unwrap_or(name);
    let is_shared =
        name == "__compute_module" || name.strip_prefix("part_").is_some_and(|number| number.parse::<u32>().is_ok());
    Some(Entry::Kernel((!is_shared).then(|| name.into()), micros))
}

fn in_grappler(line: &str, severity: char, message: &str) -> Option<Grappler> {
    if let Some(file) = message.strip_prefix("Dumped Graph to ") {
        let (_, kind) = file.rsplit('/').next()?.split_once("_MetaOptimizer_")?;
        return Some(if kind.starts_with("iteration_") { Grappler::Dumped } else { Grappler::Result }(file.into()));
    }
    if !line.contains(" meta_optimizer.cc:") && !line.contains("/meta_optimizer.cc:") {
        return None;
    }
    if let Some(rest) = message.strip_prefix("Optimize GrapplerItem: item.id=") {
        Some(Grappler::Item(rest.split_once(" num_optimizers=")?.0.into()))
    } else if let Some(round) = message.strip_prefix("Starting optimization iteration ") {
        round.parse().ok().map(Grappler::Round)
    } else if let Some((optimizer, rest)) = message.split_once(": Graph size after: ") {
        let millis: f64 = rest.split_once("time = ")?.1.strip_suffix("ms.")?.parse().ok()?;
        // `tfg_optimizer` has its whole pipeline in braces.
        Some(Grappler::Ran(optimizer.split('{').next()?.into(), (millis * 1e3).round() as u64))
    } else if message.starts_with("Optimized ") && message.contains(" functions:") {
        Some(Grappler::End)
    } else {
        (severity == 'E' && message.contains(" failed: ")).then(|| Grappler::Failed(message.into()))
    }
}

fn left_out(message: &str) -> Option<(&str, &str)> {
    if let Some(rest) = message.strip_prefix("Declustering ") {
        return Some((rest.split(' ').next()?, "it is taken out of its cluster, to save a copy or a recompile"));
    }
    let rest =
        ["Found uncompilable node ", "Rejecting ", "Isolating "].iter().find_map(|lead| message.strip_prefix(lead))?;
    let (node, reason) = rest.split_once(": ")?;
    Some((node.split(' ').next()?, reason))
}

fn split(line: &str) -> Option<(Option<SystemTime>, char, &str)> {
    let (prefix, message) = line.split_once("] ")?;
    let words: Vec<&str> = prefix.split_whitespace().collect();
    let (time, severity) = match words[..] {
        // I0000 00:00:1798260112.314645 6385 file.cc:302
        [severity, time, _, _] if severity.len() == 5 => (epoch_seconds(time), severity),
        // 2025-01-01 12:00:00.123456: I file.cc:302
        [date, time, severity, _] if severity.len() == 1 => (
            format!("{date}T{}Z", time.trim_end_matches(':')).parse::<jiff::Timestamp>().ok().map(Into::into),
            severity,
        ),
        _ => return None,
    };
    Some((time, severity.chars().next()?, message.trim()))
}

fn epoch_seconds(time: &str) -> Option<SystemTime> {
    let (seconds, micros) = time.strip_prefix("00:00:")?.split_once('.').filter(|(seconds, _)| seconds.len() > 2)?;
    UNIX_EPOCH
        .checked_add(Duration::from_secs(seconds.parse().ok()?))?
        .checked_add(Duration::from_micros(micros.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn saving_an_executable_is_no_part_of_its_compile() {
        let line = "I0000 00:00:1735732800.030000 7 persistor.h:392] Serializing and saving cache entry: f[],float [] \
            time: 23.6 ms (23600 us) (cumulative: 23.6 ms, max: 23.6 ms, #called: 1)";
        assert_eq!(parse(line), (Some(UNIX_EPOCH + Duration::from_micros(1_735_732_800_006_400)), Entry::Compiled));
    }

    #[test]
    fn an_alarm_can_take_minutes() {
        let (_, entry) =
            parse("E0000 00:00:1735732800.030000 7 slow_operation_alarm.cc:140] The operation took 1m2.5s");
        assert_eq!(entry, Entry::AlarmEnd(Duration::from_millis(62_500)));
    }

    #[test]
    fn both_prefixes_give_the_same_time() {
        let noon = Some(UNIX_EPOCH + Duration::from_micros(1_735_732_800_000_250));
        let expected = (noon, Entry::PassStart("algsimp".into()));
        assert_eq!(
            parse("I0000 00:00:1735732800.000250    6385 hlo_pass_pipeline.cc:181]   HLO pass algsimp"),
            expected
        );
        assert_eq!(
            parse("2025-01-01 12:00:00.000250: I xla/service/hlo_pass_pipeline.cc:180]   HLO pass algsimp"),
            expected
        );
        assert_eq!(
            parse("I0101 12:00:00.000250 6385 hlo_pass_pipeline.cc:181]   HLO pass algsimp"),
            (None, expected.1)
        );
    }
}
