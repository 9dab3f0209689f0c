//! The drawing: which node is selected, how the graph is folded, and its layout, which is made off this thread.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use itertools::Itertools;
use ratatui::style::Style;
use tfx_layout::{Block, Drawing, Focus, Folded, Graph, Options};
use tfx_views::theme;

use super::content::Folds;
use super::subject::{Functions, Origin, Spot, Subject};
use super::{Computations, Content, Session};
use crate::stage::Stage;

/// A layout that is done by then shows with no frame in between.
const PATIENCE: Duration = Duration::from_millis(40);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Colouring {
    #[default]
    Op,
    Cluster,
    Blocker,
}

#[derive(Default)]
pub struct View {
    /// Counts the changes of the model and its shapes.
    pub revision: u64,
    pub colouring: Colouring,
    /// For the last two colourings, once they are known: by node, its cluster or `blocker`.
    pub tags: HashMap<Spot, String>,
    pub folds: Folds,
    /// A stage, the folds, and what they make of it.
    pub(super) folded: Option<(Arc<Content>, Folds, Arc<Content>)>,
    /// The width at which diffs are side by side, if they are, and that of the pane that would show them.
    pub split: Option<usize>,
    pub width: Option<usize>,
    /// The instruction that the next diff of a pass is to open at.
    pub sought: Option<String>,
    /// Counts the user's selections, and the times that nodes got other indices.
    pub moves: u64,
    pub renumberings: u64,
    /// Of the last selection, which the other stages follow.
    origin: Origin,
    selections: HashMap<Stage, Selection>,
    /// By stage, and by a name of the part that outlasts a reload.
    options: HashMap<(Stage, String), Options>,
    graph: Option<(Stage, usize, Arc<Graph>)>,
    layout: Option<Layout>,
}

#[derive(Clone, Default)]
struct Selection {
    spot: Option<Spot>,
    /// By which it is found again after a reload.
    name: String,
    /// The count of moves when it was made.
    moves: u64,
}

struct Layout {
    graph: Arc<Graph>,
    options: Options,
    drawing: Option<Arc<Drawing>>,
    coming: Receiver<Drawing>,
    cancelled: Arc<AtomicBool>,
}

impl Drop for Layout {
    fn drop(&mut self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }
}

impl View {
    /// For when the shapes have changed, and with them all HLO.
    pub fn forget_graph(&mut self) {
        (self.graph, self.layout, self.colouring) = (None, None, Colouring::Op);
        self.revision += 1;
        self.tags.clear();
        self.forget(|stage| stage != Stage::Graph);
    }

    /// For when the model or the function is another.
    pub fn forget_places(&mut self) {
        self.renumberings += 1;
        self.forget(|_| true);
    }

    fn forget(&mut self, is_stale: fn(Stage) -> bool) {
        self.selections
            .iter_mut()
            .filter(|(stage, _)| is_stale(**stage))
            .for_each(|(_, selection)| selection.spot = None);
        self.options
            .iter_mut()
            .filter(|((stage, _), _)| is_stale(*stage))
            .for_each(|(_, options)| options.focus = Focus::Whole);
    }

    /// Tells whether a layout was on its way.
    pub fn cancel(&mut self) -> bool {
        self.layout.take_if(|layout| layout.drawing.is_none()).is_some()
    }

    /// The style of a block of `part`, and a word that says the same where there is no colour.
    pub fn paint(&self, part: usize, block: &Block) -> (Style, Option<String>) {
        let tag = || {
            let mut tags = block.nodes.iter().filter_map(|&node| self.tags.get(&Spot { part, node })).unique();
            Some(format!("{}{}", tags.next()?, if tags.next().is_some() { "+" } else { "" }))
        };
        match (self.colouring, (self.colouring != Colouring::Op).then(tag).flatten()) {
            (Colouring::Op, _) => (theme::CLASSES[block.class as usize], None),
            (_, None) => (theme::FAINT, None),
            (Colouring::Blocker, tag) => (theme::ERROR, tag),
            (Colouring::Cluster, Some(name)) => {
                (theme::CLASSES[name.bytes().map(usize::from).sum::<usize>() % 5], Some(name))
            }
        }
    }
}

impl Session {
    /// What the current stage is about. HLO that has not been compiled yet is empty.
    pub fn subject(&self) -> Box<dyn Subject + '_> {
        match self.stage.drawn() {
            Stage::Graph => Box::new(Functions(self)),
            _ => Box::new(self.computations()),
        }
    }

    pub fn computations(&self) -> Computations {
        let content = self.work.get(&self.function).and_then(|work| work.made.stages.get(&self.stage.drawn()));
        Computations(content.and_then(|content| content.module().cloned()).unwrap_or_default())
    }

    /// After a move in another stage, this is the counterpart of what is selected there.
    pub fn selection(&mut self) -> Spot {
        let (stage, subject) = (self.stage.drawn(), self.subject());
        let Selection { spot, name, moves } = self.view.selections.get(&stage).cloned().unwrap_or_default();
        let followed = (moves < self.view.moves).then(|| subject.counterpart(&self.view.origin)).flatten();
        let same = || (!name.is_empty()).then(|| subject.find(&name, None).ok()).flatten();
        let spot =
            followed.or(spot.filter(|&spot| subject.has(spot))).or_else(same).unwrap_or_else(|| subject.start(None));
        let selection = subject.has(spot).then(|| Selection {
            spot: Some(spot),
            name: subject.names(spot)[0].clone(),
            moves: self.view.moves,
        });
        drop(subject);
        self.view.selections.extend(selection.map(|selection| (stage, selection)));
        spot
    }

    pub fn select(&mut self, spot: Spot) {
        let ([name, _], origin) = (self.subject().names(spot), self.subject().origin(spot));
        (self.view.origin, self.view.moves) = (origin, self.view.moves + 1);
        self.view.selections.insert(self.stage.drawn(), Selection { spot: Some(spot), name, moves: self.view.moves });
    }

    /// The graph as it is folded, whatever the current stage.
    pub fn folded_graph(&mut self) -> Folded {
        let stage = std::mem::replace(&mut self.stage, Stage::Graph);
        let folded = Folded::new(&self.graph(), self.options());
        self.stage = stage;
        folded
    }

    /// Selects a node, and unfolds and unhides as far as it takes to show it.
    pub fn reveal(&mut self, spot: Spot) {
        self.select(spot);
        if self.stage.drawn() != Stage::Graph {
            let [_, computation] = self.subject().names(spot);
            self.view.folds.computations.remove(&computation);
            // Text has no need of the graph, which can be large.
            if self.view.graph.as_ref().is_none_or(|(stage, ..)| *stage != self.stage.drawn()) {
                return;
            }
        }
        let graph = self.graph();
        let options = self.options();
        graph.nodes.get(spot.node).into_iter().for_each(|node| options.reveal(node));
        match &mut options.focus {
            Focus::Around(centre, _) => *centre = spot.node,
            focus if graph.within(*focus).get(spot.node) != Some(&true) => *focus = Focus::Whole,
            _ => {}
        }
    }

    /// That of the part which has the selection.
    pub fn graph(&mut self) -> Arc<Graph> {
        let (stage, part) = (self.stage.drawn(), self.selection().part);
        let known = self
            .view
            .graph
            .take()
            .filter(|known| (known.0, known.1) == (stage, part) && !known.2.nodes.is_empty())
            .map(|(.., graph)| graph);
        let graph = known.unwrap_or_else(|| Arc::new(self.subject().graph(part)));
        self.view.graph.insert((stage, part, graph)).2.clone()
    }

    pub fn options(&mut self) -> &mut Options {
        let key = (self.stage.drawn(), self.graph().name.clone());
        // An export that is asked for in one go has no way to be unfolded.
        let all_open = (self.style == super::Style::OneShot).then_some(true);
        self.view.options.entry(key).or_insert(Options { all_open, ..Options::default() })
    }

    /// `None` while the layout that this starts is on its way.
    pub fn drawing(&mut self) -> Option<Arc<Drawing>> {
        let (graph, options) = (self.graph(), self.options().clone());
        let current =
            self.view.layout.take().filter(|layout| Arc::ptr_eq(&layout.graph, &graph) && layout.options == options);
        let wake = self.waker();
        let patience = if current.is_some() { Duration::ZERO } else { PATIENCE };
        let layout = self.view.layout.insert(current.unwrap_or_else(|| {
            let ((sender, coming), cancelled) = (mpsc::channel(), Arc::<AtomicBool>::default());
            let layout = Layout {
                graph: graph.clone(),
                options: options.clone(),
                drawing: None,
                coming,
                cancelled: cancelled.clone(),
            };
            thread::spawn(move || {
                let start = Instant::now();
                let drawing = Drawing::new(Folded::new(&graph, &options), &cancelled)?;
                let drawing = Drawing { micros: start.elapsed().as_micros() as u64, ..drawing };
                sender.send(drawing).ok().map(|()| wake())
            });
            layout
        }));
        layout.drawing = layout.drawing.take().or_else(|| layout.coming.recv_timeout(patience).ok().map(Arc::new));
        layout.drawing.clone()
    }
}
