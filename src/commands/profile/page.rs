//! The page of `:time` and `:profile`.

use itertools::Itertools;
use ratatui::text::Line;
use tfx_hlo::Bound;
use tfx_ir::text::{count, elide, short_magnitude, short_size, short_time};
use tfx_session::file_name;
use tfx_views::text::{bar, table};
use tfx_views::{Link, Page, PageKey, theme};

use super::table::{Arrangement, LAYER, OP_GROUPINGS, ORDERS, Row, Table};
use crate::commands::context::{Context, Output};
use crate::commands::hlo::cost::GROUPINGS;
use crate::progress::sentence;

const LISTED: usize = 40;
const LAYERS_LISTED: usize = 20;

/// In less room than this, the dimensions need the column of calls.
const WIDE: usize = 90;
const PRINTED_WIDTH: usize = 160;

/// A name is cut to this before the shapes are left out.
const SHORT_NAME: usize = 14;
const LONG_NAME: usize = 48;

type Lines = Vec<(Line<'static>, Option<Link>)>;

pub fn page(context: &Context, times: &Table) -> Page {
    let is_on_screen = context.output == Output::Screen;
    let most = |printed| context.most_rows(printed);
    let width = if is_on_screen { context.pane_width() } else { PRINTED_WIDTH };
    let mut page = Page { actions: actions(times), ..Page::new("Time") };
    let by = times.arrangement.by;
    if by != LAYER {
        page.linked_section(heading(times), rows(times, most(LISTED), width));
    }
    if by == LAYER || !is_on_screen && by == GROUPINGS[0] && !times.layers.is_empty() {
        let [xla, plain] = times.layers.iter().fold([0, 0], |[xla, plain]: [u64; 2], layer| {
            [xla.saturating_add(layer.xla_nanos), plain.saturating_add(layer.tensorflow_nanos)]
        });
        let heading =
            format!("By layer: {} with XLA, and {} with plain TensorFlow", short_time(xla), short_time(plain));
        page.linked_section(heading, layers(times, most(if by == LAYER { LISTED } else { LAYERS_LISTED }), width));
    }
    if times.rows.is_empty() {
        page.lines.push("It has no kernel that takes time.".into());
    }
    remarks(times).for_each(|remark| page.remark(remark));
    page
}

fn actions(times: &Table) -> Vec<(PageKey, Link)> {
    let Arrangement { by, order } = times.arrangement;
    let after =
        |all: Vec<&'static str>, current| all.into_iter().circular_tuple_windows().find(|(each, _)| *each == current);
    let groupings = GROUPINGS.into_iter().take(if times.is_tflite { OP_GROUPINGS } else { usize::MAX });
    let groupings = groupings.chain((!times.layers.is_empty()).then_some(LAYER)).collect();
    let group = after(groupings, by).map(|(_, next)| (PageKey::Group, Link::new("time", [next, order])));
    let sort = after(ORDERS.into(), order).map(|(_, next)| (PageKey::Sort, Link::new("time", [by, next])));
    sort.filter(|_| by != LAYER).into_iter().chain(group).collect()
}

fn heading(times: &Table) -> String {
    let name = match &times.modules[..] {
        [only] => elide(only, 24).into_owned(),
        all => count(all.len(), "module"),
    };
    let (time, runs) = (short_time(times.nanos), times.runs.map(|runs| count(runs as usize, "run")));
    let figures = match runs {
        _ if times.is_estimate => format!("at least ~{time} a run, as an estimate"),
        None => format!("{time} in all"),
        Some(runs) if times.is_total => format!("{time} in {runs}"),
        Some(runs) => format!("{time} a run, over {runs}"),
    };
    let order =
        if times.arrangement.order == ORDERS[0] { String::new() } else { format!(", by {}", times.arrangement.order) };
    format!("{name} on {}: {figures}{order}", times.device)
}

/// With the first line as the heading, and a last one for the rows that are left out.
fn with_links(mut lines: Vec<Line<'static>>, links: impl Iterator<Item = Option<Link>>, all: usize) -> Lines {
    lines[0].style = theme::FAINT;
    let more = all + 1 - lines.len();
    let more = (more > 0).then(|| (Line::styled(format!("  and {more} more, which --json lists"), theme::FAINT), None));
    lines.into_iter().zip([None].into_iter().chain(links)).chain(more).collect()
}

fn rows(times: &Table, most: usize, width: usize) -> Lines {
    const NAME: usize = 7;
    const SHAPE: usize = 9;
    let (by, all_nanos) = (times.arrangement.by, times.nanos_of(|_| true).max(1));
    let listed = &times.rows[..times.rows.len().min(most)];
    // The figure that the rows are sorted by is to be in sight.
    let is_by_time = times.arrangement.order == ORDERS[0];
    let has_calls = by == GROUPINGS[0] && width >= WIDE && listed.iter().any(|row| row.calls > 1);
    let has_modules =
        times.modules.len() > 1 || times.is_tflite && listed.iter().any(|row| row.module != times.modules[0]);
    let cells = |row: &Row| {
        let rate = |rate: Option<u64>| rate.filter(|rate| *rate > 0 && !times.is_estimate).map(short_magnitude);
        let percent = row.nanos as f64 * 100.0 / all_nanos as f64;
        [
            Some(format!("{}{}", if times.is_estimate { "~" } else { "" }, short_time(row.nanos))),
            Some(if percent < 0.5 { "<1%".into() } else { format!("{percent:.0}%") }),
            has_calls.then(|| row.calls.to_string()),
            if is_by_time { rate(row.flops_per_second) } else { row.flops.map(short_magnitude) },
            if is_by_time { rate(row.bytes_per_second) } else { row.bytes.map(short_size) },
            row.bound.map(|bound| if bound == Bound::Compute { "compute" } else { "memory" }.into()),
            has_modules.then(|| elide(&row.short_module, 20).into()),
            Some(if by == "line" { file_name(&row.name) } else { &row.name }.into()),
            row.place().filter(|_| by != "line").map(|place| elide(file_name(&place), (width / 4).max(16)).into()),
            Some(if by == GROUPINGS[0] { row.shape.clone() } else { format!("×{}", row.instructions) }),
        ]
        .map(Option::unwrap_or_default)
    };
    let mut cells = listed.iter().map(cells).collect_vec();
    let time = if times.is_estimate { "floor" } else { "time" };
    let [flops, bytes] = if is_by_time { ["FLOP/s", "B/s"] } else { ["FLOPs", "bytes"] };
    let [module, name] = match times.is_tflite {
        true => ["subgraph", if by == GROUPINGS[0] { "op" } else { by }],
        false => ["module", by],
    };
    let mut heading = [time, "", "calls", flops, bytes, "bound", module, name, "line", ""].map(String::from);
    for (column, title) in heading.iter_mut().enumerate() {
        if cells.iter().all(|row| row[column].is_empty()) {
            title.clear();
        }
    }
    cells.insert(0, heading);

    // A name gives way to the dimensions, which are shown whole or not at all.
    for row in &mut cells {
        row[NAME] = elide(&row[NAME], LONG_NAME).into();
    }
    let widest = |column: usize| cells.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let figures: usize = (0..SHAPE).filter(|&each| each != NAME && widest(each) > 0).map(|each| widest(each) + 2).sum();
    let room = width.saturating_sub(figures + 2);
    let name_width = widest(NAME).min(room.saturating_sub(widest(SHAPE) + 2).max(SHORT_NAME).min(room));
    let fits = |shape: &str| name_width + 2 + shape.chars().count() <= room;
    let has_shapes =
        cells.iter().skip(1).take(LISTED).filter(|row| fits(&row[SHAPE])).count() * 2 > listed.len().min(LISTED);
    for row in &mut cells {
        row[NAME] = elide(&row[NAME], if has_shapes { name_width } else { room }.max(8)).into();
        if !has_shapes || !fits(&row[SHAPE]) {
            row[SHAPE].clear();
        }
    }
    let (figure, faint, text) = (('>', theme::PLAIN), ('<', theme::FAINT), ('<', theme::PLAIN));
    let (share, calls) = (('>', theme::ACCENT), ('>', theme::FAINT));
    let lines = table([figure, share, calls, figure, figure, text, faint, text, faint, faint], cells);
    with_links(lines, listed.iter().map(|row| row.link.clone()), times.rows.len())
}

fn layers(times: &Table, most: usize, width: usize) -> Lines {
    let slowest = times.layers.iter().map(|layer| layer.xla_nanos).max().unwrap_or(0).max(1);
    let time = |nanos| if nanos == 0 { "-".into() } else { short_time(nanos) };
    let cells = times.layers.iter().take(most).map(|layer| {
        let name = elide(&layer.name, width.saturating_sub(32).max(8)).into();
        [time(layer.xla_nanos), time(layer.tensorflow_nanos), bar(layer.xla_nanos as f64 / slowest as f64, 8), name]
    });
    let heading = ["XLA", "TensorFlow", "", LAYER].map(String::from);
    let layout = [('>', theme::PLAIN), ('>', theme::PLAIN), ('<', theme::ACCENT), ('<', theme::PLAIN)];
    with_links(table(layout, [heading].into_iter().chain(cells)), std::iter::repeat(None), times.layers.len())
}

fn remarks(times: &Table) -> impl Iterator<Item = String> {
    let all = times.nanos_of(|_| true);
    let estimate = times.is_estimate.then(|| {
        let bound = |bound| short_time(times.nanos_of(|row| row.bound == Some(bound)));
        let split = (times.arrangement.by == GROUPINGS[0])
            .then(|| format!(" Compute bounds ~{}, and memory ~{}.", bound(Bound::Compute), bound(Bound::Memory)));
        format!(
            "Nothing was measured. A floor is a kernel's FLOPs or bytes at the card's peak rate, whichever takes longer.{}",
            split.unwrap_or_default()
        )
    });
    let between = (all != times.nanos).then(|| {
        let rest = if all < times.nanos - times.nanos / 10 {
            " The rest is the call itself, and the gaps between them."
        } else {
            ""
        };
        format!("The instructions add up to {}.{rest}", short_time(all))
    });
    let layers = (!times.layers.is_empty()).then(|| {
        let offer = if times.arrangement.by == LAYER {
            ""
        } else {
            "`:time layer` compares each layer with plain TensorFlow. "
        };
        format!("{offer}A fusion that spans layers is divided by their FLOPs.")
    });
    let notes = times.notes.iter().map(|note| sentence(note));
    let all = estimate.into_iter().chain(between).chain(layers).chain(notes).join(" ");
    (!all.is_empty()).then_some(all).into_iter()
}
