import json
import subprocess
import sys
from base64 import b64decode
from dataclasses import replace
from html import escape
from xml.etree import ElementTree

import pytest
from views import scenes
from views.script import Script

from inflight.errors import TraceError
from inflight.trace import files
from inflight.trace.model import Device, Finding, Kind
from inflight.views.recording import Recording


def page(recording, **options):
    html = recording._output(**options).still()["text/html"]
    return ElementTree.fromstring(html.replace('auto">', 'auto"/>', 1))


def test_use_before_the_end_is_explained():
    recording = Recording()
    assert repr(recording) == "<Recording, not finished>"
    for use in (lambda: recording.findings, recording.png, recording.summary, lambda: recording.zoom(0, 1)):
        with pytest.raises(TraceError, match="`with`"):
            use()
    recording._finish(scenes.race())
    assert repr(recording) == "<Recording of 3 operations in 26 µs, simulated (H100), 1 finding>"


def test_races_leave_out_possible_ones():
    certain, possible = Recording(scenes.race()), Recording(scenes.race(exact=False))
    assert certain.races == certain.findings != []
    assert possible.races == [] != possible.findings


def test_zoom_changes_only_the_picture():
    whole = Recording(scenes.pipeline(), "Title")
    part = whole.zoom(1, 2)
    assert (part.trace, part.title, part.window, whole.window) == (whole.trace, "Title", (1, 2), None)
    assert part.png() != whole.png()
    with pytest.raises(TraceError, match=r"100.* 200"):
        whole.zoom(100, 200)


def test_the_name_decides_what_is_saved(tmp_path):
    recording = Recording(scenes.race())
    for name, start in {"a.json": b"{", "a.PNG": b"\x89PNG", "a.svg": b"<?xml", "a.pdf": b"%PDF"}.items():
        recording.save(tmp_path / "new" / name)
        assert (tmp_path / "new" / name).read_bytes().startswith(start)
    assert files.load(tmp_path / "new" / "a.json") == recording.trace
    for name in ("a.jpg", "lesson.ipynb"):
        with pytest.raises(TraceError, match=r"use \.json"):
            recording.save(tmp_path / name)
    recording.save_perfetto(tmp_path / "p.json")
    with pytest.raises(TraceError, match="perfetto"):
        files.load(tmp_path / "p.json")


def test_the_summary():
    assert str(Recording(scenes.wait_each_step())).splitlines() == [
        "8.79 ms in all, simulated (H100). The GPU was busy for 6 ms; the host waited for 6.15 ms.",
        "Work:",
        "  the default stream: 30 kernels",
        "The host waited:",
        "  line 3 (30 times): 6.15 ms for the default stream",
        "Overlap:",
        "  The work took 8.78 ms from first start to last end, and its pieces add up to 8.4 ms. "
        "The busiest stage (kernels) sets a bound of 6 ms, so the efficiency is 68%.",
        "Critical path:",
        "  60 operations decided the total of 8.79 ms: kernels 6 ms (68%), the host 2.79 ms (32%).",
        "  step (line 2) → CPU work (line 4) → step (line 2) → CPU work (line 4) → … → "
        "CPU work (line 4) → step (line 2) → CPU work (line 4)",
        "No trace can show:",
        "  races between the threads of one kernel",
        "No race found in 30 GPU operations (1 stream).",
    ]


def test_one_piece_of_work_has_no_overlap_or_path_to_report():
    text = Recording(scenes.first_launch()).summary()
    assert "Overlap" not in text and "Critical path" not in text


NOTES = "hidden-sync pageable-copy default-stream needless-sync timing first-launch launch-bound gpu-full"


@pytest.mark.parametrize("kind", NOTES.split())
def test_a_note_on_performance_is_titled_and_counted_but_not_drawn(kind):
    clean = scenes.pipeline()
    noted = replace(clean, findings=(Finding(kind, "Text.", (5, 6), (0, 1)),))
    recording = Recording(noted)
    assert recording.png() == Recording(clean).png()
    title = page(recording).findall("div/div/strong")[1].text
    assert title.lower() != kind.replace("-", " ") and f"{title}: Text." in recording.summary()
    assert recording.summary().endswith(" There is 1 note on performance.")
    assert recording.verdict == Recording(clean).verdict and recording.verdict.outcome == "clean"
    for doubtful in (
        replace(noted, races_checked=False),
        replace(scenes.callback(), findings=noted.findings),
    ):
        text = Recording(doubtful).summary()
        assert "No race found" not in text


def test_overlapping_work_is_busy_time_once():
    assert "busy for 5 ms" in Recording(scenes.barrier()).summary()


def test_long_lists_are_capped():
    script = Script()
    for line in range(100):
        script.work("k", line, line + 1, script.stream(f"s{line}"), unchecked="raw kernel")
        script.sync(line)
    text = Recording(script.trace()).summary()
    assert text.count("and 92 more") == 3
    assert "The host waited:\n  line 99: 100 ms" in text


@pytest.mark.parametrize(
    ("trace", "verdict"),
    [
        (scenes.pipeline(), "No race found in 24 GPU operations (3 streams)."),
        (scenes.race(), "Found 1 race."),
        (scenes.race(exact=False), "Found 1 possible race."),
        (scenes.callback(), "Incomplete: 1 operation could not be checked, so a race cannot be ruled out."),
        (
            replace(scenes.pipeline(), races_checked=False),
            "Races were not checked: this recording took times only.",
        ),
    ],
)
def test_the_verdict(trace, verdict):
    recording = Recording(trace)
    assert recording.summary().splitlines()[-1] == verdict
    assert page(recording).findtext("div/div/strong") == verdict


def test_unchecked_work_is_listed_in_the_open():
    assert "".join(page(Recording(scenes.callback())).find("div/ul/li").itertext()) == (
        "line 3, matmul: cuBLAS is out of sight"
    )


def test_ipython_gets_all_three_forms():
    recording = Recording(scenes.race())
    bundle = recording._repr_mimebundle_()
    assert set(bundle) == {"text/html", "image/png", "text/plain"}
    assert b64decode(bundle["image/png"]) == recording.png()
    assert bundle["image/png"] in bundle["text/html"]
    assert bundle["text/plain"] == recording.summary()


def test_users_text_stays_text_in_html():
    hostile = '<script>"a" & `b`</script>'
    finding = Finding("hidden-sync", f"Call `<b>`.\n    line 1: {hostile}\nFix: none.", (1,))
    trace = replace(scenes.pipeline(), device=Device(hostile, False), findings=(finding,))
    root = page(Recording(trace, hostile))
    assert root.find(".//script") is None
    assert root.findtext("div/div/pre") == f"line 1: {hostile}"
    assert root.findtext("div/div/div/code") == "<b>"
    assert root.find("img").get("alt").startswith(hostile)
    assert "open" not in root.find("div/details").attrib


def test_a_bundle_without_findings():
    bundle = Recording(scenes.race())._output(findings=False).still()
    first_words = scenes.race().findings[0].message[:12]
    assert first_words in Recording(scenes.race())._output().still()["text/html"]
    assert first_words not in bundle["text/html"] + bundle["text/plain"]


def test_matplotlib_is_imported_late_and_pyplot_never():
    program = """
import sys
from inflight.trace.model import Device, Trace
from inflight.views.recording import Recording
recording = Recording(Trace(Device("x", True), (), (), 0))
str(recording)
assert "matplotlib" not in sys.modules
recording.png()
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_notebook_gets_the_measures_as_text_that_wraps_between_words():
    script = Script()
    script.work("<b>", 2, 1)
    recording = Recording(script.trace())
    for measure in (recording.overlap, recording.critical_path):
        assert f">{escape(str(measure))}</div>" in measure._repr_html_()
    assert "<b>" in str(recording.critical_path)


def test_the_browser_gets_the_last_moment_within_its_window():
    script = Script()
    script.call(Kind.CPU, "sleep", 2, 30.0000007)  # which rounds up
    script.call(Kind.TIMER, "clock", 3, 0)
    html = ElementTree.fromstring(Recording(script.trace())._output().live())
    scene = json.loads(html.find(".//script").text)["scene"]
    assert max(scene["panels"][0]["items"]["start"]) == scene["window"][1]
