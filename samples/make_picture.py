"""Writes docs/picture.svg: the real terminal UI, on a profiled run of samples/train.py.

It needs a release build and benches/requirements.txt.
"""

import itertools
import os
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path

import pyte
from pyte.screens import Char

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "benches"))
from terminal import Terminal  # noqa: E402

COLUMNS, ROWS = 132, 26
CELL_WIDTH, CELL_HEIGHT, FONT_SIZE, MARGIN = 9, 18, 15, 12
BACKGROUND, FOREGROUND = "#1b1e24", "#d8dce3"
# tfx draws in the terminal's own palette, and this is the picture's. pyte gives the 256 colours as hex digits.
PALETTE = ["1b1e24", "f07a7a", "8fcf80", "e8c66f", "6fa8f0", "cf94e8", "62c7d4", "d8dce3"]
COLOURS = {"default": FOREGROUND} | {pyte.graphics.FG_BG_256[index]: f"#{own}" for index, own in enumerate(PALETTE)}
FAINT, NOT_FAINT, ITALIC, NOT_ITALIC = 2, 22, 3, 23


class FaintScreen(pyte.Screen):
    """pyte has no faint text, so it is kept as italics, which tfx does not use."""

    def select_graphic_rendition(self, *codes: int) -> None:
        stand_ins: dict[tuple[int, ...], tuple[int, ...]] = {(FAINT,): (ITALIC,), (NOT_FAINT,): (NOT_FAINT, NOT_ITALIC)}
        super().select_graphic_rendition(*stand_ins.get(codes, codes))


def photograph() -> pyte.Screen:
    os.chdir(ROOT / "samples")
    arguments = ["--profile", "--", "python", "train.py"]
    variables = {"JAX_PLATFORMS": "cpu", "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    with Terminal(*arguments, variables=variables, screen=FaintScreen(COLUMNS, ROWS)) as terminal:
        terminal.until("ended after")
        terminal.rest()
        terminal.send("]")
        terminal.until("[source]")
        terminal.rest()
        return terminal.screen


def run_of_cells(column: int, row: int, cells: list[Char]) -> Iterator[str]:
    style, text = cells[0], "".join(cell.data for cell in cells)
    x, y, width = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT, len(cells) * CELL_WIDTH
    colour = COLOURS.get(style.fg, f"#{style.fg}")
    if style.reverse:
        yield f'<rect x="{x}" y="{y}" width="{width}" height="{CELL_HEIGHT}" fill="{colour}" stroke="{colour}"/>'
        colour = BACKGROUND
    if text.strip():
        looks = ' font-weight="bold"' * style.bold + ' opacity=".55"' * style.italics
        # The stated length keeps the columns in line, whichever font the reader has.
        place = f'x="{x}" y="{y + FONT_SIZE - 1}" textLength="{width}" lengthAdjust="spacingAndGlyphs"'
        yield f'<text {place} fill="{colour}"{looks}>{escape(text)}</text>'


def elements(screen: pyte.Screen) -> Iterator[str]:
    width, height = COLUMNS * CELL_WIDTH + 2 * MARGIN, ROWS * CELL_HEIGHT + 2 * MARGIN
    font = f'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="{FONT_SIZE}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" {font}>'
    yield f'<rect width="{width}" height="{height}" rx="8" fill="{BACKGROUND}"/>'
    for row in range(ROWS):
        column, line = 0, (screen.buffer[row][column] for column in range(COLUMNS))
        for _, alike in itertools.groupby(line, key=lambda cell: (cell[1:], cell.data == " ")):
            cells = list(alike)
            yield from run_of_cells(column, row, cells)
            column += len(cells)
    yield "</svg>\n"


if __name__ == "__main__":
    (ROOT / "docs/picture.svg").write_text("\n".join(elements(photograph())))
