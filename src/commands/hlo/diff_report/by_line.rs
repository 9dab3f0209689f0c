//! The figures of two sides, in all and for each line of the user's program.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;
use tfx_hlo::{Source, moved_lines};
use tfx_ir::SourceLoc;
use tfx_session::{LineWork, Measure, SourceCosts, Work, file_name};

use super::totals::Figure;

/// The old and the new. A figure that one side lacks is `None`.
#[derive(Clone, Copy, Serialize)]
pub struct Figures {
    flops: [u64; 2],
    bytes: [u64; 2],
    nanos: Option<[u64; 2]>,
    peak_bytes: Option<[u64; 2]>,
}

#[derive(Serialize)]
pub struct LineChange {
    /// On the new side, if the line is still there.
    pub file: Option<String>,
    pub line: Option<u32>,
    pub old_line: Option<u32>,
    pub scope: Option<String>,
    #[serde(flatten)]
    pub figures: Figures,
    #[serde(skip)]
    pub code: String,
}

/// A line of which one figure has grown.
#[derive(Serialize)]
pub struct Growth {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub old_line: Option<u32>,
    pub scope: Option<String>,
    pub old: u64,
    pub new: u64,
    #[serde(skip)]
    pub code: String,
}

#[derive(Serialize)]
pub struct Changes {
    pub per_run: Figures,
    /// Those whose figures differ, with the greatest change first.
    pub lines: Vec<LineChange>,
    /// `None` if they cannot be, and `lines` is then empty.
    pub lines_matched_by: Option<Match>,
    /// A side has a custom call or a loop of unknown length.
    pub partial: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Match {
    Text,
    /// A side lacks its source, but the work is on the same lines.
    Number,
}

impl Figures {
    pub fn get(&self, measure: Measure) -> Option<[u64; 2]> {
        match measure {
            Measure::Time => self.nanos,
            Measure::Flops => Some(self.flops),
            Measure::Bytes => Some(self.bytes),
            Measure::Memory => self.peak_bytes,
        }
    }

    /// The sum of its changes, each in millionths of the whole.
    fn weight(&self, whole: &Self) -> u128 {
        let each = Measure::ALL.into_iter().filter_map(|measure| self.get(measure).zip(whole.get(measure)));
        each.map(|([old, new], [a, b])| (u128::from(old.abs_diff(new)) * 1_000_000).div_ceil(a.max(b).max(1).into()))
            .sum()
    }
}

/// Two modules' costs, with the lines of the old one followed to the new.
pub struct Sides {
    pub costs: [SourceCosts; 2],
    /// For each side, by path. A file that may have been edited since is left out.
    texts: [HashMap<String, String>; 2],
    /// By old file: the new one, and where its lines went if both texts are here.
    files: HashMap<String, (String, Option<MovedLines>)>,
}

type MovedLines = Vec<Option<usize>>;

/// A line on the new side, or one that only the old has.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Spot {
    Now(SourceLoc),
    Gone(SourceLoc),
}

impl Sides {
    pub fn new(costs: [SourceCosts; 2]) -> Self {
        let paths = costs.each_ref().map(|costs| {
            costs.lines.iter().filter_map(|each| Some(each.line.as_ref()?.file.clone())).unique().collect_vec()
        });
        let texts = [0, 1].map(|side| {
            let text = |path: &String| costs[side].dump.source_file(path).filter(|source| !source.was_edited)?.text();
            paths[side].iter().filter_map(|path| Some((path.clone(), text(path)?))).collect::<HashMap<_, _>>()
        });
        // A copy of the program can be in another folder, or have another name.
        let lone = |side: usize| paths[side].iter().filter(|path| !paths[1 - side].contains(path)).collect_vec();
        let lone = [lone(0), lone(1)];
        let files = paths[0].iter().filter_map(|old| {
            let namesake = || lone[1].iter().copied().filter(|new| file_name(new) == file_name(old)).exactly_one().ok();
            let last = || lone[1].first().copied().filter(|_| lone.iter().all(|lone| lone.len() == 1));
            let new = paths[1].iter().find(|new| *new == old).or_else(namesake).or_else(last)?;
            let moved = texts[0].get(old).zip(texts[1].get(new)).map(|(old, new)| moved_lines(old, new));
            Some((old.clone(), (new.clone(), moved)))
        });
        Self { files: files.collect(), costs, texts }
    }

    fn spot(&self, side: usize, line: &SourceLoc) -> Spot {
        let followed = || {
            let (file, moved) = self.files.get(&line.file)?;
            let Some(moved) = moved else { return Some(SourceLoc { file: file.clone(), line: line.line }) };
            let index = (*moved.get((line.line as usize).checked_sub(1)?)?)?;
            Some(SourceLoc { file: file.clone(), line: u32::try_from(index + 1).ok()? })
        };
        if side == 1 { Spot::Now(line.clone()) } else { followed().map_or_else(|| Spot::Gone(line.clone()), Spot::Now) }
    }

    /// Where each side has work on a line that the other lacks, numbers alone would pair the wrong lines.
    fn matched_by(&self) -> Option<Match> {
        let numbers = |side: usize, file: &String| -> HashSet<u32> {
            let lines = self.costs[side].lines.iter().filter_map(|each| each.line.as_ref());
            lines.filter(|line| line.file == *file).map(|line| line.line).collect()
        };
        let mut textless = self.files.iter().filter(|(_, (_, moved))| moved.is_none()).peekable();
        if textless.peek().is_none() {
            return Some(Match::Text);
        }
        let mut both = textless.map(|(old, (new, _))| (numbers(0, old), numbers(1, new)));
        both.all(|(old, new)| old.is_subset(&new) || new.is_subset(&old)).then_some(Match::Number)
    }

    /// For each side, by instruction.
    pub fn sources(&self) -> [Vec<Source>; 2] {
        let (mut numbers, has_lines) = (HashMap::new(), self.matched_by() == Some(Match::Text));
        [0, 1].map(|side| {
            let SourceCosts { module, attribution, .. } = &self.costs[side];
            let each = module.instructions().map(|each| {
                let (line, fresh) = (attribution.place(each).line.as_ref().filter(|_| has_lines), numbers.len());
                let line = line.map(|line| *numbers.entry(self.spot(side, line)).or_insert(fresh));
                Source { line, phase: attribution.phase(each) }
            });
            each.collect()
        })
    }

    fn figures(&self, works: [Option<&Work>; 2]) -> Figures {
        let both = |measure| works.map(|work| work.map_or(0, |work| work.figure(measure)));
        // The totals of an unknown number of runs cannot be compared.
        let has_times = self.costs.iter().all(|costs| costs.times.as_ref().is_some_and(|times| times.runs.is_some()));
        Figures {
            flops: both(Measure::Flops),
            bytes: both(Measure::Bytes),
            nanos: has_times.then(|| both(Measure::Time)),
            peak_bytes: self.costs.iter().all(|costs| costs.has_peak).then(|| both(Measure::Memory)),
        }
    }

    pub fn changes(&self) -> Changes {
        let mut by_spot: IndexMap<Option<Spot>, [Option<&LineWork>; 2]> = IndexMap::new();
        for side in [1, 0] {
            for each in &self.costs[side].lines {
                by_spot.entry(each.line.as_ref().map(|line| self.spot(side, line))).or_default()[side] = Some(each);
            }
        }
        let per_run = self.figures(self.costs.each_ref().map(|costs| Some(&costs.total)));
        let lines = by_spot.into_values().flat_map(|sides| self.rows(sides));
        let lines_matched_by = self.matched_by();
        let lines = lines.filter(|each| lines_matched_by.is_some() && each.figures.weight(&per_run) > 0);
        Changes {
            lines: lines.sorted_by_cached_key(|each| Reverse(each.figures.weight(&per_run))).collect(),
            per_run,
            lines_matched_by,
            partial: self.costs.iter().any(|costs| costs.total.is_in_open_loop || !costs.total.cost().is_whole()),
        }
    }

    /// `None` if the lines cannot be matched.
    pub fn grown(&self, figure: Figure) -> Option<Vec<Growth>> {
        self.matched_by()?;
        let all = match figure.measure() {
            Some(measure) => {
                let each = self.changes().lines.into_iter().filter_map(|change| {
                    let LineChange { file, line, old_line, scope, figures, code } = change;
                    figures.get(measure).map(|[old, new]| Growth { file, line, old_line, scope, old, new, code })
                });
                each.collect()
            }
            None => self.counts(figure),
        };
        Some(all.into_iter().filter(|each| each.new > each.old).collect())
    }

    /// The instructions of each line that has some on the new side. Where there is no line, a layer stands for it.
    fn counts(&self, figure: Figure) -> Vec<Growth> {
        let mut by_spot = IndexMap::<_, [(Option<&SourceLoc>, u64); 2]>::new();
        for (side, SourceCosts { module, attribution, .. }) in self.costs.iter().enumerate() {
            for each in module.instructions().filter(|each| figure.counts(*each)) {
                let place = attribution.place(each);
                let (line, scope) = (place.line.as_ref(), &place.scope);
                let scope = (line.is_none() && !scope.is_empty()).then_some(scope);
                let found = &mut by_spot.entry((line.map(|line| self.spot(side, line)), scope)).or_default()[side];
                *found = (line, found.1 + 1);
            }
        }
        let each = by_spot.into_iter().map(|((_, scope), [(old_line, old), (line, new)])| Growth {
            file: line.map(|line| line.file.clone()),
            line: line.map(|line| line.line),
            old_line: old_line.map(|line| line.line),
            scope: scope.cloned(),
            old,
            new,
            code: self.code(1, line).unwrap_or_default().trim().into(),
        });
        each.collect()
    }

    fn code(&self, side: usize, line: Option<&SourceLoc>) -> Option<&str> {
        self.texts[side].get(&line?.file)?.lines().nth((line?.line as usize).checked_sub(1)?)
    }

    /// One for the line or, where both sides divide it into layers, one for each of those.
    fn rows(&self, sides: [Option<&LineWork>; 2]) -> Vec<LineChange> {
        let [old, new] = sides.map(|side| side?.line.as_ref());
        let code = self.code(1, new).or_else(|| self.code(0, old));
        let moved_to = old.and_then(|old| match self.spot(0, old) {
            Spot::Now(line) => Some(line),
            Spot::Gone(_) => None,
        });
        let new = new.or(moved_to.as_ref());
        let row = |scope: Option<&String>, works| LineChange {
            file: new.or(old).map(|line| line.file.clone()),
            line: new.map(|line| line.line),
            old_line: old.map(|line| line.line),
            scope: scope.filter(|scope| !scope.is_empty()).cloned(),
            figures: self.figures(works),
            code: code.unwrap_or_default().trim().into(),
        };
        if sides.iter().flatten().any(|side| side.scopes.is_empty()) {
            return vec![row(None, sides.map(|side| Some(&*side?.work)))];
        }
        let mut by_scope: IndexMap<&String, [Option<&Work>; 2]> = IndexMap::new();
        for (side, each) in sides.into_iter().enumerate() {
            for (scope, work) in each.into_iter().flat_map(|each| &each.scopes) {
                by_scope.entry(scope).or_default()[side] = Some(work);
            }
        }
        by_scope.into_iter().map(|(scope, works)| row(Some(scope), works)).collect()
    }
}
