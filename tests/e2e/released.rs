//! What release 0.1.0 printed and wrote still holds. The data is in tests/released.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use assert_cmd::Command;
use itertools::Itertools;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::support::pty::Pty;
use crate::support::{BINARY, Home, sample};

/// Commands that came after the release, and so have no recorded case.
const LATER_COMMANDS: [&str; 18] = [
    "advise",
    "extract",
    "tune",
    "bisect",
    "fit",
    "collectives",
    "convert",
    "fusion",
    "grad",
    "kernel",
    "outline",
    "profile",
    "quantization",
    "quantize",
    "recompiles",
    "rerun",
    "source",
    "time",
];

/// What `times` and `figures` stand for in cases.txt.
const TIMES: &str = "micros waited_micros phases passes first_nanos median_nanos p99_nanos calls";
const FIGURES: &str = "peak_bytes padding_bytes total_bytes allocated live_bytes peak_step peak_live_bytes buffers \
    bytes flops transcendentals opaque_calls computations instructions opcodes fusions library_calls layouts_changed \
    buffer_allocations";

/// Objects whose keys are data, so that a new key is a changed value.
const MAPS: [&str; 9] =
    ["allocated", "attributes", "callees", "collectives", "dims", "fusions", "opcodes", "ops", "tensors"];

/// A longer text is recorded as its hash.
const LONGEST_TEXT: usize = 300;

fn released(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").join(name)
}

/// A command line, or a command of its script.
struct Line {
    text: String,
    varying: Vec<String>,
}

struct Case {
    arguments: Line,
    script: Vec<Line>,
}

fn cases() -> Vec<Case> {
    let mut cases: Vec<Case> = Vec::new();
    let file = fs::read_to_string(released("cases.txt")).unwrap();
    for line in file.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (text, varying) = line.split_once(" ~ ").unwrap_or((line, ""));
        let varying = varying.replace("times", TIMES).replace("figures", FIGURES);
        let line = Line { text: text.into(), varying: varying.split_whitespace().map(Into::into).collect() };
        if text.starts_with('$') {
            cases.push(Case { arguments: line, script: Vec::new() });
        } else {
            cases.last_mut().unwrap().script.push(line);
        }
    }
    cases
}

impl Case {
    /// The exit status, and then each line of JSON, with the line that asked for it.
    fn run(&self, home: &Home, binary: &Path) -> Vec<(&Line, Value)> {
        let arguments = self.arguments.text.split(' ').skip(1).chain(["--json"]).collect_vec();
        let script = self.script.iter().map(|line| &line.text).join("\n");
        let output = Command::from_std(home.process(binary, &arguments)).write_stdin(script).output().unwrap();
        if output.status.code() == Some(2) {
            // Shown only if the test fails.
            eprint!("{}\n{}", self.arguments.text, String::from_utf8_lossy(&output.stderr));
        }
        let mut answers = vec![(&self.arguments, json!({ "status": output.status.code() }))];
        for (index, text) in str::from_utf8(&output.stdout).unwrap().lines().enumerate() {
            let line = self.script.get(index).unwrap_or(&self.arguments);
            let mut answer = serde_json::from_str(text).unwrap();
            if line.text == ":help" {
                answer = help_by_name(&answer);
            }
            answers.push((line, answer));
        }
        answers
    }
}

/// In this form, a new command is a new field.
fn help_by_name(help: &Value) -> Value {
    let commands = help["commands"].as_array().unwrap().iter();
    commands.map(|command| (command["name"].as_str().unwrap(), command.clone())).collect()
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn hash(text: &str) -> String {
    Sha256::digest(text).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

/// What is recorded of a value: itself, with `{"$hash"}` for a long text, and types for what varies.
fn pattern(value: &Value, varies: &dyn Fn(&str) -> bool) -> Value {
    match value {
        Value::String(text) if text.len() > LONGEST_TEXT => json!({ "$hash": hash(text) }),
        Value::Array(items) => items.iter().map(|item| pattern(item, varies)).collect(),
        Value::Object(fields) => {
            let field = |name: &str, value| if varies(name) { types(value) } else { pattern(value, varies) };
            fields.iter().map(|(name, value)| (name, field(name, value))).collect()
        }
        _ => value.clone(),
    }
}

/// `{"$type"}`, or for a list of objects `{"$each"}`, with the types that each of their fields takes.
fn types(value: &Value) -> Value {
    let Some((items, first)) = value.as_array().and_then(|items| Some((items, items.first()?.as_object()?))) else {
        return json!({ "$type": type_of(value) });
    };
    let field = |name: &str| json!({ "$type": items.iter().map(|item| type_of(&item[name])).unique().join(" or ") });
    json!({ "$each": first.keys().map(|name| (name.clone(), field(name))).collect::<Map<_, _>>() })
}

/// Each place at which `value` departs from the recorded `pattern`.
fn departures(pattern: &Value, value: &Value, at: &str) -> Vec<String> {
    let is_map = MAPS.iter().any(|name| at.ends_with(&format!(".{name}")));
    let holds = match (pattern, value) {
        _ if let Some(types) = pattern["$type"].as_str() => types.contains(type_of(value)),
        _ if let Some(recorded) = pattern["$hash"].as_str() => value.as_str().is_some_and(|now| hash(now) == recorded),
        (_, Value::Array(items)) if pattern["$each"].is_object() && !items.is_empty() => {
            return items.iter().flat_map(|item| departures(&pattern["$each"], item, at)).unique().collect();
        }
        (Value::Array(patterns), Value::Array(items)) if patterns.len() == items.len() => {
            let pairs = patterns.iter().zip(items).enumerate();
            return pairs.flat_map(|(index, (old, new))| departures(old, new, &format!("{at}[{index}]"))).collect();
        }
        (Value::Object(patterns), Value::Object(fields)) if !is_map || patterns.len() == fields.len() => {
            let field = |(name, pattern): (&String, &Value)| match fields.get(name) {
                Some(value) => departures(pattern, value, &format!("{at}.{name}")),
                None => vec![format!("{at}.{name} is gone")],
            };
            return patterns.iter().flat_map(field).collect();
        }
        _ => pattern == value,
    };
    if holds {
        Vec::new()
    } else {
        vec![format!("{at} was {:.300}, and is {:.300}", pattern.to_string(), value.to_string())]
    }
}

/// Has the inputs under short names, so that no answer holds a path of the checkout.
fn home_with_inputs() -> Home {
    let (shared, home) = (Home::with_plugins().json(&["engine", "list"]), Home::without_engine());
    // The recorded list has the engines of its time.
    fs::create_dir(home.path("engines")).unwrap();
    for engine in shared["engines"].as_array().unwrap().iter().filter(|engine| engine["kind"] != "litert") {
        let name = format!("{}-{}", engine["kind"].as_str().unwrap(), engine["version"].as_str().unwrap());
        std::os::unix::fs::symlink(crate::support::ENGINES.join(&name), home.path("engines").join(&name)).unwrap();
    }
    symlink(sample(""), home.path("samples")).unwrap();
    for folder in ["inputs", "exported"] {
        symlink(released(folder), home.path(folder)).unwrap();
    }
    home
}

/// Writes one line for each answer: the number of its case, what was asked, and the pattern.
fn record(binary: &Path) {
    let home = home_with_inputs();
    let mut text = String::new();
    for (number, case) in cases().iter().enumerate() {
        for (line, answer) in case.run(&home, binary) {
            let varies = |name: &str| {
                // A command can gain arguments that are optional.
                let is_wording = line.text.starts_with(":help") && matches!(name, "summary" | "usage");
                is_wording || line.varying.iter().chain(&case.arguments.varying).any(|varying| varying == name)
            };
            text += &format!("{}\n", json!([number, line.text, pattern(&answer, &varies)]));
        }
    }
    fs::write(released("answers.jsonl"), text).unwrap();
}

fn recorded() -> Vec<(usize, String, Value)> {
    let text = fs::read_to_string(released("answers.jsonl")).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// `UPDATE_RELEASED=/path/of/the/released/tfx cargo test json_keeps` records the answers anew.
#[test]
fn json_keeps_each_released_field_and_status() {
    if let Some(binary) = std::env::var_os("UPDATE_RELEASED") {
        record(&fs::canonicalize(binary).unwrap());
    }
    let (home, recorded) = (home_with_inputs(), recorded());
    let mut faults = Vec::new();
    for (number, case) in cases().iter().enumerate() {
        let (before, now) = (recorded.iter().filter(|each| each.0 == number), case.run(&home, Path::new(BINARY)));
        let (title, count) = (&case.arguments.text, before.clone().count());
        if count != now.len() {
            faults.push(format!("{title}: gave {count} answers with its status, and gives {}", now.len()));
        }
        for (index, ((_, asked, pattern), (line, answer))) in before.zip(&now).enumerate() {
            assert_eq!(*asked, line.text, "cases.txt has changed since the answers were recorded");
            faults.extend(departures(pattern, answer, &format!("{title}, answer {index}, `{asked}`: ")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn each_command_has_a_recorded_case() {
    let help = help_by_name(&Home::without_engine().json(&["explore", &sample("mlp.pb"), "-c", ":help"]));
    let recorded = recorded();
    let answered = recorded.iter().filter_map(|(_, asked, _)| asked.strip_prefix(':')?.split([' ', '!']).next());
    // `:quit` prints nothing. Its case shows that the script ends there.
    let known = answered.chain(["quit"]).chain(LATER_COMMANDS).collect_vec();
    let missing = help.as_object().unwrap().keys().filter(|name| !known.contains(&name.as_str())).collect_vec();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn a_recording_allows_only_new_fields_and_other_times() {
    let answer = json!({
        "micros": 5, "passes": [{ "name": "dce" }], "text": "a".repeat(400), "shape": [1], "fits": null, "ops": { "Abs": 1 },
    });
    let pattern = pattern(&answer, &|name| ["micros", "passes"].contains(&name));
    let holds = |name: &str, value: Option<Value>| {
        let mut fields = answer.as_object().unwrap().clone();
        fields.remove(name);
        fields.extend(value.map(|value| (name.into(), value)));
        departures(&pattern, &fields.into(), "").is_empty()
    };
    assert!(holds("new", Some(json!(1))) && holds("micros", Some(json!(6))));
    assert!(holds("passes", Some(json!([{ "name": "cse" }, { "name": "dce", "runs": 2 }]))));
    assert!(!holds("fits", None));
    for (name, value) in [
        ("micros", json!("6")),
        ("passes", json!([])),
        ("passes", json!([{ "pass": "dce" }])),
        ("text", json!("b".repeat(400))),
        ("shape", json!([2])),
        ("shape", json!([1, 1])),
        ("ops", json!({ "Abs": 1, "Neg": 1 })),
    ] {
        assert!(!holds(name, Some(value.clone())), "{name}: {value}");
    }
}

/// cases.txt holds its JSON. Here the files themselves are the reference.
#[test]
fn an_exported_folder_opens_whole() {
    let (home, folder) = (Home::without_engine(), released("exported"));
    let read = |suffix: &str| {
        let files = fs::read_dir(&folder).unwrap().map(|file| file.unwrap().path());
        fs::read_to_string(files.filter(|file| file.to_str().unwrap().ends_with(suffix)).exactly_one().unwrap())
            .unwrap()
    };
    let ask = |command: &str| home.json(&["explore", folder.to_str().unwrap(), "-c", command]);
    let stages = ask(":info")["functions"][0]["stages"].take();
    assert_eq!(stages, json!(["hlo", "passes", "optimized_hlo", "buffer_assignment", "llvm_ir"]));
    for (stage, suffix) in [
        ("hlo", "before_optimizations.txt"),
        ("optimized_hlo", "after_optimizations.txt"),
        ("buffer_assignment", "buffer-assignment.txt"),
        ("llvm_ir", "ir-with-opt.ll"),
    ] {
        assert!(ask(&format!(":stage {stage}"))["text"].as_str().unwrap().contains(&read(suffix)), "{stage}");
    }
    assert!(ask(":pass fusion")["text"].as_str().unwrap().contains("%negate_abs_fusion = "));
    // One argument and one result, each of four floats.
    assert_eq!(ask(":memory")["total_bytes"], 2 * 4 * 4);

    let written: Value = serde_json::from_str(&read("tfx.json")).unwrap();
    let timing = ask(":timing")["compiles"][0].take();
    assert_eq!([&timing["device"], &timing["engine"]], [&written["device"], &written["engine_version"]]);
    assert_eq!(departures(&written["timeline"], &timing, ""), [""; 0]);
}

#[test]
fn settings_and_history_still_work() {
    let home = Home::without_engine();
    home.write("settings.toml", fs::read(released("settings.toml")).unwrap());
    home.write("serving/libtensorflow_cc.so.2", "");
    let library = home.json(&["engine", "list"])["engines"][0]["library"].take();
    assert!(library.as_str().unwrap().ends_with("/serving/libtensorflow_cc.so.2"), "{library}");

    let history = fs::read_to_string(released("history")).unwrap();
    home.write("state/tfx/history", &history);
    let mut pty = Pty::start(&home, (100, 24), &["explore", &sample("cnn")]);
    pty.sees("· cuda:a100").sees("q quit");
    // The dark theme's colour for a key.
    assert_eq!(pty.parser.screen().cell(23, 1).unwrap().fgcolor(), vt100::Color::Idx(80));
    pty.send(":\x1b[A").sees(":input image=4,28,28,1").send("\x1b[A").sees(r":find 'a\b'");
    pty.send("\x1b[A\r").sees("cnn · embed").send("q").exits(0);
    assert_eq!(fs::read_to_string(home.path("state/tfx/history")).unwrap(), history + ":fn embed\n");

    let mut pty = Pty::repl(&home, &[&sample("cnn")]);
    pty.send("\x1b[A\x1b[A\x1b[A").sees(r":find 'a\b'");
}
