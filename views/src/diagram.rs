//! A drawing's boxes and wires, as far as they are in sight.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use tfx_ir::text::elide;
use tfx_layout::{Block, Drawing, Point, Stretch};
use unicode_width::UnicodeWidthChar;

use crate::theme;

const UP: u8 = 1;
const DOWN: u8 = 2;
const LEFT: u8 = 4;
const RIGHT: u8 = 8;

/// By the directions in which a wire goes on from a cell.
const JOINTS: [char; 16] = [' ', '│', '│', '│', '─', '╯', '╮', '┤', '─', '╰', '╭', '├', '─', '┴', '┬', '┼'];

const SELECTED_WIRE: Style = theme::WARNING.add_modifier(Modifier::BOLD);

/// A block's style, and a word for its top border.
pub type Paint<'a> = &'a dyn Fn(&Block) -> (Style, Option<String>);

pub struct Diagram<'a> {
    pub drawing: &'a Drawing,
    /// The cell of the drawing that is at the top left.
    pub origin: Point,
    pub selected: Option<usize>,
    pub paint: Paint<'a>,
}

struct Canvas<'a> {
    buffer: &'a mut Buffer,
    area: Rect,
    origin: Point,
    /// By cell of the area, the directions in which the wire that is being drawn goes on.
    joints: Vec<u8>,
}

impl Widget for &Diagram<'_> {
    fn render(self, area: Rect, buffer: &mut Buffer) {
        let mut canvas = Canvas { buffer, area, origin: self.origin, joints: vec![0; area.area() as usize] };
        let (top, bottom) = (self.origin.y, self.origin.y + i32::from(area.height));
        let rows = self.drawing.rows.iter().take(self.drawing.row_at(bottom) + 1).skip(self.drawing.row_at(top));
        rows.flatten().for_each(|&block| self.block(&mut canvas, block));
        let own = self.selected.map(|block| self.drawing.wires_at(block)).unwrap_or_default();
        let (selected, others): (Vec<_>, Vec<_>) =
            self.drawing.stretches(top..=bottom).partition(|each| own.binary_search(&each.index).is_ok());
        others.iter().chain(&selected).for_each(|stretch| self.operand_numbers(&mut canvas, stretch));
        others.iter().for_each(|stretch| canvas.wire(stretch, theme::FAINT, false));
        selected.iter().for_each(|stretch| canvas.wire(stretch, SELECTED_WIRE, true));
    }
}

impl Diagram<'_> {
    fn operand_numbers(&self, canvas: &mut Canvas, stretch: &Stretch) {
        let ([(source, ..)], false) = (&stretch.wire.upper[..], stretch.wire.flavour.is_control) else { return };
        for (block, end) in stretch.lower {
            if let Some((_, index)) = self.drawing.folded.blocks[*block].order.iter().find(|(from, _)| from == source) {
                canvas.text(end.x + 1, end.y, &index.to_string(), theme::FAINT);
            }
        }
    }

    fn block(&self, canvas: &mut Canvas, index: usize) {
        let (block, rect) = (&self.drawing.folded.blocks[index], self.drawing.boxes[index]);
        let (style, tag) = (self.paint)(block);
        let is_selected = self.selected == Some(index);
        let [top_left, top_right, bottom_left, bottom_right, level, upright] = match block.scope {
            _ if is_selected => ['┏', '┓', '┗', '┛', '━', '┃'],
            Some(_) => ['╔', '╗', '╚', '╝', '═', '║'],
            None => ['╭', '╮', '╰', '╯', '─', '│'],
        };
        let border = |left: char, fill: char, right: char| {
            format!("{left}{}{right}", fill.to_string().repeat(rect.width as usize - 2))
        };
        canvas.text(rect.x, rect.y, &border(top_left, level, top_right), style);
        (rect.y + 1..rect.bottom()).for_each(|y| canvas.text(rect.x, y, &border(upright, ' ', upright), style));
        canvas.text(rect.x, rect.bottom(), &border(bottom_left, level, bottom_right), style);
        let title = if is_selected { theme::SELECTED } else { style.not_dim() }.bold();
        canvas.text(rect.x + 2, rect.y + 1, &block.title, title);
        canvas.text(rect.x + 4 + Span::raw(&block.title).width() as i32, rect.y + 1, &block.subtitle, theme::PLAIN);
        block.notes.iter().zip(rect.y + 2..).for_each(|(note, y)| canvas.text(rect.x + 2, y, note, theme::FAINT));
        for ((stub, text), y) in self.drawing.stub_lines(index).zip(rect.y + 2 + block.notes.len() as i32..) {
            let is_own = is_selected || self.selected.is_some_and(|selected| stub.others.contains(&selected));
            canvas.text(rect.x + 2, y, &text, if is_own { SELECTED_WIRE } else { theme::FAINT });
        }
        if let Some(tag) = tag.map(|tag| elide(&tag, rect.width as usize - 6).into_owned()) {
            canvas.text(rect.right() - Span::raw(&tag).width() as i32, rect.y, &tag, style);
        }
    }

    /// All of it, as lines of text.
    pub fn lines(mut self) -> impl Iterator<Item = Line<'static>> {
        const STRIP: i32 = 64;
        let size = self.drawing.size;
        (0..size.y).step_by(STRIP as usize).flat_map(move |y| {
            self.origin = Point { x: 0, y };
            let area = Rect::new(0, 0, size.x.try_into().unwrap_or(u16::MAX), STRIP.min(size.y - y) as u16);
            let mut buffer = Buffer::empty(area);
            self.render(area, &mut buffer);
            buffer.content.chunks(area.width.into()).map(line).collect::<Vec<_>>()
        })
    }
}

fn line(cells: &[ratatui::buffer::Cell]) -> Line<'static> {
    let (mut spans, mut covered): (Vec<Span>, usize) = (Vec::new(), 0);
    let end = cells.iter().rposition(|cell| cell.symbol() != " ").map_or(0, |last| last + 1);
    for cell in &cells[..end] {
        // A wide character covers the cell after it.
        covered = match covered {
            0 => cell.symbol().chars().filter_map(UnicodeWidthChar::width).sum::<usize>().saturating_sub(1),
            _ => {
                covered -= 1;
                continue;
            }
        };
        let style =
            Style { fg: Some(cell.fg).filter(|colour| *colour != ratatui::style::Color::Reset), ..Style::new() }
                .add_modifier(cell.modifier);
        match spans.last_mut().filter(|span| span.style == style) {
            Some(span) => span.content.to_mut().push_str(cell.symbol()),
            None => spans.push(Span::styled(cell.symbol().to_owned(), style)),
        }
    }
    spans.into()
}

impl Canvas<'_> {
    fn position(&self, point: Point) -> Option<Position> {
        let (x, y) = (u16::try_from(point.x - self.origin.x).ok()?, u16::try_from(point.y - self.origin.y).ok()?);
        (x < self.area.width && y < self.area.height).then(|| Position::new(self.area.x + x, self.area.y + y))
    }

    fn put(&mut self, point: Point, glyph: char, style: Style) {
        if let Some(position) = self.position(point) {
            self.buffer[position].reset();
            self.buffer[position].set_char(glyph).set_style(style);
        }
    }

    fn text(&mut self, mut x: i32, y: i32, text: &str, style: Style) {
        for (glyph, width) in
            text.chars().filter_map(|glyph| Some((glyph, glyph.width().filter(|&width| width > 0)? as i32)))
        {
            if self.position(Point { x: x + width - 1, y }).is_some() {
                self.put(Point { x, y }, glyph, style);
            }
            x += width;
        }
    }

    /// Where two wires cross, the upright one is whole, so that only a joint looks like one.
    fn wire(&mut self, stretch: &Stretch, style: Style, is_on_top: bool) {
        let wire = stretch.wire;
        let (low, width) = (self.origin, i32::from(self.area.width));
        let high = Point { x: low.x + width - 1, y: low.y + i32::from(self.area.height) - 1 };
        let cells = stretch.segments.iter().flat_map(|&[a, b]| {
            let lines = a.y.max(low.y)..=b.y.min(high.y);
            lines.flat_map(move |y| (a.x.max(low.x)..=b.x.min(high.x)).map(move |x| (Point { x, y }, a, b)))
        });
        let slot = |point: Point| ((point.y - low.y) * width + point.x - low.x) as usize;
        for (point @ Point { x, y }, a, b) in cells.clone() {
            let ways = [(y > a.y, UP), (y < b.y, DOWN), (x > a.x, LEFT), (x < b.x, RIGHT)];
            self.joints[slot(point)] |= ways.iter().map(|&(goes, way)| u8::from(goes) * way).sum::<u8>();
        }
        for (point, ..) in cells {
            let ways = std::mem::take(&mut self.joints[slot(point)]);
            let position = self.position(point).filter(|_| ways != 0);
            let Some(there) = position.and_then(|position| self.buffer[position].symbol().chars().next()) else {
                continue;
            };
            let glyph = match (JOINTS[usize::from(ways)], there) {
                ('─', '│' | '┆') if !is_on_top => continue,
                // Two wires that land at one place.
                ('│', '╭' | '├') | ('╭', '│' | '┆') => '├',
                ('│', '╮' | '┤') | ('╮', '│' | '┆') => '┤',
                ('│', _) if wire.flavour.is_control => '┆',
                ('─', _) if wire.flavour.is_control => '╌',
                (glyph, _) => glyph,
            };
            self.put(point, glyph, style);
        }
        let (up, down) = if wire.flavour.is_control { ('△', '▽') } else { ('▲', '▼') };
        let port = match wire.flavour.goes_back {
            true => up,
            false if wire.lower.is_empty() => '↓',
            false => '┬',
        };
        for (_, end, label) in stretch.upper {
            self.put(*end, port, style);
            if !label.is_empty() {
                self.text(end.x + 1, end.y, &format!(" {label} "), theme::ACCENT);
            }
        }
        stretch
            .lower
            .iter()
            .for_each(|(_, end)| self.put(*end, if wire.flavour.goes_back { '┴' } else { down }, style.not_dim()));
    }
}
