"""The terminal UI on real work."""

import re
import sys
from pathlib import Path

from screen import started

TRAIN = Path(__file__).parents[2] / "samples/train.py"


def test_the_pane_names_passes_as_they_run(binary, models):
    running = set()
    with started([binary, "explore", models("resnet50"), "--no-cache"]) as screen:
        screen.sees("[graph]")
        screen.send(":stage optimized_hlo\r")
        for frame in screen.frames():
            running.update(re.findall(r"compiling, .* · passes: (\S+)", frame))
            if "cache miss" in frame:
                break
    assert len(running) >= 3, running


def test_a_line_that_is_slow_on_purpose_is_first_and_leads_to_its_kernel(binary, tmp_path):
    # It has few FLOPs, so only a measurement puts it first.
    slow = "    h += jnp.sort(jnp.tile(h, (1, 1, 16)))[..., :WIDTH] * 1e-6"
    text = TRAIN.read_text().replace("    return h, None", f"{slow}\n    return h, None")
    (tmp_path / "slow.py").write_text(text)
    with started([binary, "explore", "--profile", "--", sys.executable, tmp_path / "slow.py"]) as screen:
        opening = screen.sees("run 1 ended", "[overview]", "by time")
        assert re.findall(r"slow\.py:(\d+)", opening)[0] == str(text.splitlines().index(slow) + 1)
        screen.send("\r\r")
        [cursor] = [row for row in screen.sees("[optimized_hlo]", "▶").splitlines() if "▶" in row]
        assert " sort(" in cursor
