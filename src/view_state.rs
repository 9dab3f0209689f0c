//! What the user is looking at: the stage, the selected node, and how the drawing and the text are folded.
//!
//! This holds choices only. What they lead to is fetched by key, in the same way for a command and for the screen.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use ratatui::style::Style;
use tfx_hlo::Times;
use tfx_ir::{Grammar, NodeNames, NodeRef, Overlay, Provenance, Version, Versioned};
use tfx_layout::{Block, Focus, Options};
use tfx_session::{
    Amounts, AmountsOf, Content, Drawable, Fetch, FoldedText, Folds, Graphs, GraphsOf, Layout, Locate, Measure,
    OpTimes, OverlayDef, RunMode, Stage, StageText, Takes, Target, TimesOf, Variant, WithoutLocations,
};
use tfx_views::{Link, theme};

/// It takes a look at a whole module, so it waits until another stage asks, and does not slow each move of the cursor.
type LazyProvenance = LazyLock<Provenance, Box<dyn FnOnce() -> Provenance + Send>>;

#[derive(Clone, Default)]
pub struct ViewState {
    /// Until the user chooses one, the target's default is shown.
    pub chosen_stage: Option<Stage>,
    /// The pass whose diff is shown.
    pub pass: Option<ShownPass>,
    /// The width at which diffs are side by side, if they are.
    pub split: Option<usize>,
    /// The room that the terminal UI has for a line of text.
    pub pane_width: Option<usize>,
    pub text_folds: Versioned<Folds>,
    pub colouring: Option<Colouring>,
    /// The figure that paints HLO and the source. With none, it is time, where that was measured.
    pub measure: Option<Measure>,
    /// Whether HLO and StableHLO are shown without layouts, metadata and locations, as the terminal UI does at first.
    pub is_compact: bool,
    /// What `:profile` has measured of the current target.
    pub measured: Option<Versioned<Times>>,
    /// The same for TensorFlow Lite, which a function can have beside XLA's.
    pub op_times: Option<Versioned<OpTimes>>,
    /// Where the cursor of a text is to go, once.
    pub jump: Option<Jump>,
    /// The line of the last match of a search, and the version of the selection that it left.
    pub last_match: Option<(usize, Option<Version>)>,
    pub mark: Option<NodeRef>,
    /// The places that the user has jumped away from.
    pub trail: Vec<Place>,
    /// The stages that are switched between drawing and text.
    switched: BTreeSet<Stage>,
    /// By base stage.
    selections: HashMap<Stage, Selection>,
    /// The last selection in any stage, which the other stages follow.
    latest: Option<(Version, Arc<LazyProvenance>)>,
    /// By base stage and by the graph's name, which outlasts a reload. A focus holds only for the nodes of one version.
    drawings: HashMap<(Stage, String), (Options, Version)>,
}

/// A stage of passes, and a place among them.
pub type ShownPass = (Stage, usize);

#[derive(Clone, PartialEq)]
pub enum Place {
    Node(Stage, NodeRef),
    /// The page of a command.
    View(Link),
}

#[derive(Clone)]
struct Selection {
    version: Version,
    node: NodeRef,
    names: NodeNames,
}

#[derive(Clone, Hash)]
pub struct Selected {
    /// The stage that the nodes belong to.
    pub stage: Stage,
    pub graphs: Graphs,
    pub node: NodeRef,
}

#[derive(Clone, Copy)]
pub struct Jump {
    pub stage: Stage,
    pub pass: Option<ShownPass>,
    /// In the text with nothing folded.
    pub line: usize,
    /// A column that is to be in sight.
    pub column: usize,
}

#[derive(Clone)]
pub struct Colouring {
    pub kind: &'static OverlayDef,
    pub overlay: Arc<Overlay<String>>,
}

impl ViewState {
    pub fn stage(&self, target: &Target) -> Stage {
        self.chosen_stage.unwrap_or_else(|| Stage::default_for(target))
    }

    /// The place of the pass whose diff this stage shows.
    pub fn pass_in(&self, stage: Stage) -> Option<usize> {
        self.pass.filter(|(shown, _)| *shown == stage).map(|(_, place)| place)
    }

    /// The best times that are known. This never runs the program.
    pub fn times<F: Fetch>(&self, fetch: &F, target: &Target) -> Result<Option<Versioned<Times>>, F::Error> {
        self.measured.clone().map_or_else(|| fetch.fetch(&TimesOf(target.clone())), |times| Ok(Some(times)))
    }

    /// The same without a card's roofline, so it takes no compile.
    fn measured_times<F: Fetch>(&self, fetch: &F, target: &Target) -> Result<Option<Versioned<Times>>, F::Error> {
        if target.is_compiled() { Ok(self.measured.clone()) } else { self.times(fetch, target) }
    }

    /// The figures that paint a stage's instructions, if any do.
    pub fn amounts<F: Fetch>(
        &self,
        fetch: &F,
        target: &Target,
        stage: Stage,
    ) -> Result<Option<Arc<Amounts>>, F::Error> {
        let stage = Some(stage.base_stage()).filter(|stage| stage.is_hlo);
        let times = match (stage, self.measure) {
            (Some(Stage::OPTIMIZED_HLO), Some(Measure::Time)) => self.times(fetch, target)?,
            (Some(Stage::OPTIMIZED_HLO), None) => self.measured_times(fetch, target)?,
            _ => None,
        };
        let Some((stage, measure)) = stage.zip(self.measure.or(times.as_ref().map(|_| Measure::Time))) else {
            return Ok(None);
        };
        fetch.fetch(&AmountsOf { target: target.clone(), stage, measure, times })
    }

    /// Whether the terminal UI shows a stage's drawing, and not its text.
    pub fn is_drawn(&self, stage: Stage) -> bool {
        stage.starts_drawn != self.switched.contains(&stage)
    }

    pub fn set_drawn(&mut self, stage: Stage, is_drawn: bool) {
        if is_drawn == stage.starts_drawn {
            self.switched.remove(&stage);
        } else if stage.is_drawable() {
            self.switched.insert(stage);
        }
    }

    /// Goes to the drawing of the nodes that a stage is about.
    pub fn show_drawing(&mut self, stage: Stage) {
        if !self.is_drawn(stage) {
            self.chosen_stage = Some(stage.base_stage());
            self.set_drawn(stage.base_stage(), true);
        }
    }

    /// Lets go of what held only for the old target.
    pub fn change_target(&mut self, old: &Target, new: &Target) {
        self.pass = None;
        self.measured = None;
        self.op_times = None;
        self.colouring = self.colouring.take().filter(|_| old.program == new.program);
        let (old_tabs, new_tabs) = (Stage::tabs(old), Stage::tabs(new));
        let is_lost = |stage: &Stage| old_tabs.contains(stage) && !new_tabs.contains(stage);
        if let Some(stage) = self.chosen_stage.filter(|stage| is_lost(stage) || is_lost(&stage.base_stage())) {
            self.chosen_stage = Some(stage.base_stage()).filter(|base| new_tabs.contains(base));
        }
    }

    /// After a move in another stage, this is the counterpart of what is selected there.
    pub fn selection<F: Fetch>(&self, fetch: &F, target: &Target, stage: Stage) -> Result<Selected, F::Error> {
        let graphs = fetch.fetch(&GraphsOf::new(target, stage))?;
        let stage = stage.base_stage();
        let own = self.selections.get(&stage);
        let elsewhere = self.latest.as_ref().filter(|(version, _)| own.is_none_or(|own| own.version != *version));
        let node = match own {
            Some(own) if elsewhere.is_none() && graphs.has(own.node) => own.node,
            _ => fetch.fetch(&Locate {
                graphs: graphs.clone(),
                elsewhere: elsewhere.map(|(_, provenance)| Provenance::clone(provenance)),
                before: own.map(|own| (own.node, own.names.clone())),
            })?,
        };
        Ok(Selected { stage, graphs, node })
    }

    pub fn select(&mut self, selected: &Selected) {
        let (graphs, node) = (selected.graphs.clone(), selected.node);
        let version = self.follow(move || graphs.provenance(node));
        self.selections.insert(selected.stage, Selection { version, node: selected.node, names: selected.names() });
    }

    /// For a line of MLIR, which the other stages follow though it is no node.
    pub fn select_op(&mut self, provenance: Provenance) {
        self.follow(|| provenance);
    }

    fn follow(&mut self, provenance: impl FnOnce() -> Provenance + Send + 'static) -> Version {
        self.latest.insert((Version::fresh(), Arc::new(LazyLock::new(Box::new(provenance))))).0
    }

    /// Where the last selection in any stage came from.
    pub fn followed(&self) -> Option<&Provenance> {
        self.latest.as_ref().map(|(_, provenance)| LazyLock::force(provenance))
    }

    /// Changes with each selection. It is `None` before the first.
    pub fn selection_version(&self) -> Option<Version> {
        self.latest.as_ref().map(|(version, _)| *version)
    }

    /// Those of the graph that has the selected node.
    pub fn drawing_options(&self, target: &Target, selected: &Selected) -> Options {
        match self.drawings.get(&(selected.stage, selected.names().graph)) {
            Some((options, version)) if *version == selected.node.version => options.clone(),
            Some((options, _)) => Options { focus: Focus::Whole, ..options.clone() },
            // A drawing that is asked for in one go has no way to be unfolded.
            None => {
                Options { all_open: (target.engine().mode == RunMode::OneShot).then_some(true), ..Options::default() }
            }
        }
    }

    pub fn set_drawing_options(&mut self, selected: &Selected, options: Options) {
        self.drawings.insert((selected.stage, selected.names().graph), (options, selected.node.version));
    }

    /// The key of the drawing that has the selected node.
    pub fn layout<F: Fetch>(&self, fetch: &F, target: &Target, selected: &Selected) -> Result<Layout, F::Error> {
        let options = Options { width: self.pane_width, ..self.drawing_options(target, selected) };
        Ok(Layout { graph: fetch.fetch(&selected.drawable())?, options })
    }

    /// A stage's text, with nothing folded.
    pub fn whole_text<F: Fetch>(
        &self,
        fetch: &F,
        target: &Target,
        stage: Stage,
    ) -> Result<Versioned<Content>, F::Error> {
        let variant = match (stage.takes, self.pass_in(stage)) {
            (Takes::Pass, Some(pass)) => Variant::Pass { pass, split: self.split },
            (Takes::Drawing, _) => {
                Variant::Drawing(self.layout(fetch, target, &self.selection(fetch, target, stage)?)?)
            }
            (Takes::Figures, _) => {
                Variant::Figures { times: self.measured_times(fetch, target)?, measure: self.measure }
            }
            (Takes::Node, _) => Variant::Node(self.selections.get(&stage.base_stage()).map(|own| own.node)),
            _ => Variant::Plain,
        };
        fetch.fetch(&StageText { target: target.clone(), stage, variant })
    }

    pub fn text<F: Fetch>(&self, fetch: &F, target: &Target, stage: Stage) -> Result<Versioned<Content>, F::Error> {
        let content = self.whole_text(fetch, target, stage)?;
        if self.is_compact && stage.grammar == Grammar::Mlir {
            return fetch.fetch(&WithoutLocations(content));
        }
        if self.text_folds.is_empty() || content.module().is_none() {
            return Ok(content);
        }
        fetch.fetch(&FoldedText { content, folds: self.text_folds.clone() })
    }

    pub fn change_text_folds(&mut self, change: impl FnOnce(&mut Folds)) {
        let mut folds = Folds::clone(&self.text_folds);
        change(&mut folds);
        self.text_folds = Versioned::new(folds);
    }

    /// The colouring, if it is for the nodes that are drawn.
    pub fn colouring_of(&self, selected: &Selected) -> Option<&Colouring> {
        self.colouring.as_ref().filter(|colouring| colouring.overlay.version == selected.node.version)
    }

    /// The whole label of a node, if its box has only a part of it.
    pub fn long_label(&self, selected: &Selected) -> Option<&String> {
        self.colouring_of(selected)?.overlay.get(selected.node).filter(|label| label.contains(": "))
    }

    /// The style of a box in the selected node's graph, and a word that says the same where there is no colour.
    pub fn paint(&self, selected: &Selected, amounts: Option<&Amounts>, block: &Block) -> (Style, Option<String>) {
        const GROUP_COLOURS: usize = 5;
        if let Some(amounts) = amounts {
            let figures = block.nodes.iter().filter_map(|&node| amounts.overlay.get(NodeRef { node, ..selected.node }));
            let figure = figures.copied().reduce(u64::saturating_add);
            return figure
                .map_or((theme::FAINT, None), |figure| (heat(amounts, figure), Some(amount_text(amounts, figure))));
        }
        let Some(Colouring { kind, overlay }) = self.colouring_of(selected) else {
            return (theme::CLASSES[block.class as usize], None);
        };
        let mut labels = block.nodes.iter().filter_map(|&node| overlay.get(NodeRef { node, ..selected.node })).unique();
        let Some(first) = labels.next() else { return (theme::FAINT, None) };
        let first = first.split_once(": ").map_or(first.as_str(), |(name, _)| name);
        let label = format!("{first}{}", if labels.next().is_some() { "+" } else { "" });
        let group = label.bytes().map(usize::from).sum::<usize>() % GROUP_COLOURS;
        (if kind.marks_faults { theme::ERROR } else { theme::CLASSES[group] }, Some(label))
    }
}

/// The more of the greatest figure it is, the hotter.
pub fn heat(amounts: &Amounts, figure: u64) -> Style {
    match figure as f64 / amounts.greatest.max(1) as f64 {
        0.5.. => theme::ERROR.bold(),
        0.15.. => theme::WARNING,
        _ => theme::PLAIN,
    }
}

/// A `~` marks an estimate.
pub fn amount_text(amounts: &Amounts, figure: u64) -> String {
    format!("{}{}", if amounts.is_estimate { "~" } else { "" }, amounts.measure.text(figure))
}

impl Selected {
    /// Another node of the same stage.
    pub fn with(&self, node: NodeRef) -> Self {
        Self { node, ..self.clone() }
    }

    pub fn names(&self) -> NodeNames {
        self.graphs.names(self.node)
    }

    pub fn drawable(&self) -> Drawable {
        Drawable { graphs: self.graphs.clone(), graph: self.node.graph }
    }
}
