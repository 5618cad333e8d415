from views.page_scenes import on_demand

import inflight
from inflight.trace import files


def test_it_shows_a_live_view_and_a_still_picture(run_cell, tmp_path):
    files.save(on_demand(), path := tmp_path / "pages.json")
    output = run_cell(f"display(inflight.load({str(path)!r}).residency().at(1.65))")
    (shown,) = output.displays
    assert output.widgets == 1 and {"image/png", "text/html"} <= set(shown)
    assert inflight.load(path).residency().at(1.65).summary() in shown["text/plain"]
