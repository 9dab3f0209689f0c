//! Choices and stages on the samples, with no engine and no terminal.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use tfx_compile::engine::{Search, Store as EngineStore};
use tfx_compile::{Config, Device};
use tfx_ir::Versioned;
use tfx_session::{
    Backend, Choices, Engine, GraphsOf, Key, Opened, Origin, Poll, ReadOptions, RunMode, Stage, StageText, Store,
    SubgraphOf,
};

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../samples").join(name)
}

fn read(path: &Path) -> Opened {
    Opened::read_quickly(&Origin::of(path), &ReadOptions::default()).unwrap().unwrap()
}

fn open(path: &Path) -> Choices {
    let search =
        Search { given: None, plugins: Vec::new(), environments: Vec::new(), store: EngineStore("absent".into()) };
    let config = Config {
        program: "absent".into(),
        search,
        op_libraries: Vec::new(),
        cache: None,
        offline: true,
        warms_up: false,
        timeout: None,
    };
    Choices::new(read(path), Backend::new(Engine::new(config, RunMode::Script, drop), Device::Cpu))
}

fn made<K: Key>(store: &Store, key: &K) -> K::Value {
    match store.request(key).wait(None) {
        Poll::Ready(value) => value,
        Poll::Failed(error) => panic!("{error}"),
        Poll::Pending => unreachable!(),
    }
}

fn names(stages: Vec<Stage>) -> Vec<&'static str> {
    stages.into_iter().map(|stage| stage.name).collect()
}

#[test]
fn each_kind_of_input_has_its_own_tabs_and_opens_without_a_compile() {
    let store = Store::new(|| {});
    let model = open(&sample("mlp.pb")).target();
    assert_eq!(names(Stage::tabs(&model)), ["graph", "hlo", "passes", "optimized_hlo", "optimized_hlo_dot"]);
    assert!(made(&store, &StageText::plain(&model, Stage::default_for(&model))).document.text().contains("MatMul("));

    let dump = open(&sample("jax_dump")).target();
    assert!(!dump.is_compiled() && !Stage::tabs(&dump).contains(&Stage::GRAPH));
    assert!(made(&store, &StageText::plain(&dump, Stage::default_for(&dump))).document.text().starts_with("HloModule"));
    let missing = store.request(&StageText::plain(&dump, Stage::GRAPH)).wait(None);
    assert!(matches!(missing, Poll::Failed(error) if error.to_string().contains("Only a TensorFlow model")));
}

#[test]
fn a_stage_and_its_dot_share_one_parse() {
    let (store, target) = (Store::new(|| {}), open(&sample("jax_dump")).target());
    let nodes = |stage| made(&store, &GraphsOf::new(&target, stage)).start(None);
    let text = made(&store, &StageText::plain(&target, Stage::OPTIMIZED_HLO));
    assert!(text.line_of(nodes(Stage::OPTIMIZED_HLO.dot_stage())).is_some());
    assert_eq!(text.line_of(nodes(Stage::HLO)), None, "a node of another stage has no line here");
}

#[test]
fn a_size_changes_the_function_and_a_device_does_not() {
    let (store, mut choices) = (Store::new(|| {}), open(&sample("mlp.pb")));
    let nodes = |choices: &Choices| made(&store, &GraphsOf::new(&choices.target(), Stage::GRAPH)).version();
    let (before, first_nodes) = (choices.target(), nodes(&choices));
    choices.backend = choices.backend_with(|backend| backend.chosen_device = "cuda:h100".parse().ok());
    assert!(choices.target() != before);
    assert_eq!(nodes(&choices), first_nodes);

    choices.dims = Versioned::new(BTreeMap::from([("batch".into(), 8)]));
    assert_ne!(nodes(&choices), first_nodes);
    let subgraph = made(&store, &SubgraphOf(choices.tensorflow("this").unwrap().1));
    assert!(subgraph.describe(&subgraph.inputs[0]).contains("batch=8"));
}

#[test]
fn a_reload_of_a_dump_keeps_the_module_and_its_results() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str| {
        let text = "HloModule m\nENTRY e {\n  ROOT x = f32[] parameter(0)\n}\n";
        fs::write(folder.path().join(format!("{name}.before_optimizations.txt")), text).unwrap();
    };
    write("module_0002.jit_g");
    let choices = open(folder.path());
    write("module_0001.jit_f");
    write("module_0003.jit_h");
    let (old, opened) = (choices.clone(), read(folder.path()));
    let reloading = Store::new(|| ()).spawn("reloading", move |task| old.reloaded(task, opened));
    let Poll::Ready((reloaded, Some(message))) = reloading.wait(None) else { panic!("the reload says nothing") };
    assert!(message.contains("2 modules added"), "{message}");
    assert_eq!((reloaded.unit().name.as_str(), reloaded.unit_index()), ("module_0002.jit_g", 1));
    assert!(reloaded.target() == choices.target());
}
