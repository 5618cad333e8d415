"""With real kernels."""

import json
import os
import re
import signal

import psutil
import pytest
from nbformat.v4 import new_code_cell
from support.like_windows import like_windows
from support.web_pages import Page, broken_links

from inflight.errors import InflightError
from inflight.jupyter import on_hardware

pytestmark = pytest.mark.sim


def test_the_first_lesson(tmp_path):
    tmp_path, _ = system = like_windows(tmp_path)
    # Neither a workspace around it nor the user's own "python3" kernel has any part in it.
    (tmp_path / ".inflight-progress").mkdir()
    spec = tmp_path / "jupyter/kernels/python3/kernel.json"
    spec.parent.mkdir(parents=True)
    spec.write_text(json.dumps({"argv": ["false"], "display_name": "Other", "language": "python"}))
    result = system.python("-m", "inflight", "html", "--lesson", "0", JUPYTER_PATH=spec.parents[2])
    assert result.returncode == 0, result.stderr
    assert "1 lesson and 0 labs, simulated" in result.stdout
    assert "100%" in result.stderr and "left out" not in result.stderr
    assert broken_links(tmp_path / "site") == []
    page = Page((tmp_path / "site/notebooks/00_welcome.html").read_text(encoding="utf-8"))
    pictures = page.values("img", "alt")
    recorded = [alt for alt in pictures if "measured on" in alt]
    assert len(recorded) == len(list(on_hardware.FOLDER.glob("00_*.json")))
    assert sum("simulated" in alt for alt in pictures) >= 2
    for words in ("ran on the simulator", "has controls", "does not pass yet", "meant to fail until"):
        assert words in page.text
    assert "Traceback" not in page.text
    assert not any((tmp_path / ".inflight-progress").iterdir())


def test_a_widgets_other_settings_are_shown_and_later_cells_notice_nothing(live_course):
    widget = """import inflight
def run(way="b", ms=2, twice=False):
    global last
    last = way, ms, twice
    print("ran", *last)
    inflight.cpu_work(ms)
inflight.explore(run, way=["a", "b", "<c>"], ms=(2, 9), twice=False)"""
    after = "print('left at', *last, 'in cell', len(In) - 1)"
    live_course.add("notebooks/00_first", "# 00 · First", new_code_cell(widget), new_code_cell(after))
    live_course.build("0")
    html = live_course.page("notebooks/00_first")
    settings = re.findall(r'<details class="setting"><summary>(.*?) \(\d ms in all\)</summary>', html)
    assert settings == ["way = a", "way = &lt;c&gt;", "ms = 9", "twice = True"]
    page = Page(html)
    assert "ran b 9 False" in page.text and "left at b 2 False in cell 2" in page.text
    assert len(page.values("img", "alt")) == 5 and broken_links(live_course.site) == []


@pytest.mark.parametrize(
    ("source", "metadata", "problem"),
    [
        ("1 / 0", {}, "ZeroDivisionError"),
        ("import inflight; inflight.explore(lambda n=0: [][n], n=(0, 1))", {}, "IndexError"),
        ("import inflight; inflight.explore(lambda n=0: [1][n], n=(0, 1))", {}, "n = 1.*IndexError"),
        ("missing", {"tags": ["raises-exception"], "inflight": {"role": "check"}}, "NameError"),
    ],
)
def test_a_failing_cell_is_named_and_the_old_page_stays(live_course, monkeypatch, source, metadata, problem):
    with monkeypatch.context() as patch:
        patch.setattr("inflight.site.running.run", live_course.run)
        live_course.build()
    before = live_course.files()
    cells = new_code_cell("open('litter', 'w').close()"), new_code_cell(source, id="bad", metadata=metadata)
    live_course.add("notebooks/00_first", "# 00 · First\n\n**Why `x`?**", *cells)
    monkeypatch.chdir(live_course.folder)
    with pytest.raises(InflightError, match=rf"(?s)00_first.* cell 2 \(id bad\).*{problem}"):
        live_course.build()
    assert live_course.files() == before
    assert not list(live_course.folder.rglob("litter"))


def test_an_interruption_is_no_failure_and_ends_the_kernel(live_course, tmp_path):
    source = f"""
import os, pathlib, time
pathlib.Path({str(tmp_path / "pid")!r}).write_text(str(os.getpid()))
os.kill({os.getpid()}, {signal.SIGINT.value})
time.sleep(60)
"""
    live_course.add("notebooks/00_first", new_code_cell(source))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            live_course.build()
    finally:
        signal.signal(signal.SIGINT, before)
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))
