//! The drawing in the stage pane: the window on it, and the keys that move through it.

use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use tfx_ir::NodeRef;
use tfx_ir::text::count;
use tfx_layout::{Focus, Options, Point};
use tfx_session::Amounts;
use tfx_views::{Diagram, Motion};

use crate::tui::scene::Drawn;
use crate::view_state::ViewState;

/// Kept between the selection and the window's edge, where there is room.
const MARGIN: Point = Point { x: 8, y: 5 };

#[derive(Default)]
pub struct Canvas {
    origin: Point,
    /// As last drawn.
    area: Rect,
    /// The nodes that the last step along an edge could have gone to.
    fan: Vec<usize>,
    /// The box that the window last followed, so that the wheel can leave it behind.
    followed: Option<tfx_layout::Rect>,
}

impl Canvas {
    /// Gives what the pane's bottom border is to say.
    pub fn draw(
        &mut self,
        frame: &mut Frame,
        area: Rect,
        drawn: &Drawn,
        view: &ViewState,
        amounts: Option<&Amounts>,
    ) -> String {
        let (drawing, selected) = (&drawn.drawing, drawn.selected_block());
        let rect = selected.map(|block| drawing.boxes[block]);
        if let Some(rect) = rect.filter(|_| self.followed != rect || self.area != area) {
            // After a jump, the box lies near the top, above what it leads to.
            if !(self.origin.y - MARGIN.y..self.origin.y + i32::from(area.height) + 2 * MARGIN.y).contains(&rect.y)
                || self.area.is_empty()
            {
                self.origin = Point { x: rect.x, y: rect.y };
            }
            self.origin.x = follow(self.origin.x, rect.x, rect.width, area.width, MARGIN.x);
            self.origin.y = follow(self.origin.y, rect.y, rect.height, area.height, MARGIN.y);
        }
        (self.area, self.followed) = (area, rect);
        self.origin.x = self.origin.x.min(drawing.size.x + 1 - i32::from(area.width)).max(-1);
        self.origin.y = self.origin.y.min(drawing.size.y - i32::from(area.height)).max(0);
        frame.render_widget(
            &Diagram {
                drawing,
                origin: self.origin,
                selected,
                paint: &|block| view.paint(&drawn.selected, amounts, block),
            },
            area,
        );

        let focus = match drawn.layout.options.focus {
            Focus::Whole => {
                (drawing.folded.hidden > 0).then(|| format!("{} hidden", count(drawing.folded.hidden, "idle node")))
            }
            Focus::Around(_, depth) => Some(format!("to depth {depth}")),
            Focus::Between(..) => Some("paths".into()),
        };
        let cut =
            (!drawing.cuts.is_empty()).then(|| format!("{} as ↑↓ (j, l follow)", count(drawing.cuts.len(), "edge")));
        let colouring = view.colouring_of(&drawn.selected).map(|colouring| colouring.kind.name);
        let colouring = amounts.map(|amounts| amounts.measure.name()).or(colouring).map(|name| format!("by {name}"));
        let sides = [(self.origin.x > 0, "◂"), (self.origin.x + i32::from(area.width) < drawing.size.x, "▸")];
        let sides: String = sides.into_iter().filter_map(|(is_cut, arrow)| is_cut.then_some(arrow)).collect();
        let row = format!("{sides} {}/{}", rect.map_or(0, |rect| drawing.row_at(rect.y) + 1), drawing.rows.len());
        let parts: Vec<String> = focus.into_iter().chain(cut).chain(colouring).chain([row.trim().into()]).collect();
        parts.join(" · ")
    }

    pub fn go(&mut self, motion: Motion, drawn: &Drawn, view: &mut ViewState) {
        let drawing = &drawn.drawing;
        let Some(block) = drawn.selected_block() else { return };
        let (rect, first_node) = (drawing.boxes[block], |block: usize| drawing.folded.blocks[block].nodes[0]);
        let row = drawing.row_at(rect.y);
        let fan = std::mem::take(&mut self.fan);
        let target = match motion {
            Motion::Rows(step) => {
                let joined = drawing.neighbours(block, step > 0);
                self.fan = joined.iter().map(|&block| first_node(block)).collect();
                joined.first().copied().or_else(|| drawing.nearest(row.checked_add_signed(step)?, rect.x))
            }
            Motion::Left | Motion::Right => {
                let step = if motion == Motion::Left { -1 } else { 1 };
                let mut choices: Vec<usize> =
                    fan.iter().filter_map(|&node| *drawing.folded.block_of.get(node)?).collect();
                if choices.len() > 1 && choices.contains(&block) {
                    choices.sort_by_key(|&block| (drawing.boxes[block].x, drawing.boxes[block].y));
                    self.fan = fan;
                } else {
                    choices.clone_from(&drawing.rows[row]);
                }
                let at = choices.iter().position(|&choice| choice == block).unwrap_or(0);
                Some(choices[(at as isize + step).rem_euclid(choices.len() as isize) as usize])
            }
            Motion::HalfPages(count) => {
                let lines = count as i32 * (i32::from(self.area.height) / 2).max(5);
                self.origin.y += lines;
                let reached = drawing.row_at(rect.y + lines);
                drawing.nearest(if count > 0 { reached.max(row + 1) } else { reached }, rect.x)
            }
            Motion::Scroll(lines) => return self.origin.y += lines as i32,
            Motion::First => drawing.nearest(0, 0),
            Motion::Last => drawing.nearest(drawing.rows.len() - 1, 0),
            Motion::LineStart => drawing.nearest(row, 0),
        };
        let Some(node) = target.map(first_node) else { return };
        view.select(&drawn.selected.with(NodeRef { node, ..drawn.selected.node }));
        self.followed = None;
        // A neighbourhood moves with the selection, once that reaches its rim.
        let is_rim = target
            .is_some_and(|block| [true, false].iter().any(|&readers| drawing.neighbours(block, readers).is_empty()));
        if let (Focus::Around(_, depth), Motion::Rows(_)) = (drawn.layout.options.focus, motion)
            && is_rim
            && self.fan.len() < 2
        {
            let options = Options { focus: Focus::Around(node, depth), ..drawn.layout.options.clone() };
            view.set_drawing_options(&drawn.selected, options);
        }
    }

    pub fn click(&mut self, position: Position, drawn: &Drawn, view: &mut ViewState) {
        let point = Point {
            x: self.origin.x + i32::from(position.x.saturating_sub(self.area.x)),
            y: self.origin.y + i32::from(position.y.saturating_sub(self.area.y)),
        };
        let drawing = &drawn.drawing;
        if let Some(block) = drawing.boxes.iter().position(|rect| rect.contains(point)) {
            let node = drawing.folded.blocks[block].nodes[0];
            view.select(&drawn.selected.with(NodeRef { node, ..drawn.selected.node }));
        }
    }
}

/// The start of a window of `room` cells, moved no further than it takes to show `length` cells from `start`.
fn follow(origin: i32, start: i32, length: i32, room: u16, margin: i32) -> i32 {
    let margin = margin.min((i32::from(room) - length) / 2).max(0);
    origin.max(start + length + margin - i32::from(room)).min(start - margin)
}
