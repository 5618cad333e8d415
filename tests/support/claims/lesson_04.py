import numpy as np

import inflight
from inflight.analysis.holders import Hold
from inflight.jupyter.on_hardware import FOLDER
from inflight.views import measured
from support.claims import is_clean, kinds, length, moved, overlap, span, work
from support.claims.lesson_03 import why_late


def claim_two_kinds(cell):
    pageable, pinned = work(cell.recording)
    assert pageable.host_end - pageable.host_start > length(pageable) / 2
    assert pinned.host_end < pinned.end
    assert length(pageable) > length(pinned)
    assert kinds(cell.recording) == {"pageable-copy"}


def claim_leftovers(cell):
    assert cell.variables["small"].tolist() == [7] * 4


def claim_memset(cell):
    assert cell.variables["small"].get().tobytes() == b"\1" * 16


def claim_direction(cell):
    assert "cudaErrorInvalidValue" in cell.printed


def claim_rectangle(cell):
    assert cell.variables["columns"].tolist() == [[1, 2], [6, 7], [11, 12]]


def claim_piped(cell):
    serial, piped = cell.variables["serial"], cell.variables["piped"]
    assert is_clean(piped)
    assert np.all(cell.variables["result"] == 2)
    assert piped.duration < 0.8 * serial.duration
    assert any(overlap(up, kernel) for up in work(piped, "upload") for kernel in work(piped, "compute"))
    assert piped.overlap.bound <= piped.overlap.achieved < piped.overlap.serial
    uploads, kernels = (sorted(work(piped, name), key=lambda op: op.start) for name in ("upload", "compute"))
    assert kernels[-1].end - kernels[0].start > 0.95 * 6.0  # they take turns
    if piped.device.simulated:
        waits = [kernel.start - upload.end for upload, kernel in zip(uploads, kernels, strict=True)]
        assert waits == sorted(set(waits))
    on_h100 = measured.load(FOLDER / "04_copies_and_pipelines.json").recordings[-1]
    first, *_, last = sorted(work(on_h100, "upload"), key=lambda op: op.start)
    assert length(last) > 1.2 * length(first)


def claim_explore(cell):
    first = cell.explorer.recording
    last_upload = max(work(first, "upload"), key=lambda op: op.start)
    assert why_late(first)[last_upload.id] is Hold.COPY_ENGINE
    one, four, many = (span(moved(cell, chunks=chunks)) for chunks in (1, 4, 512))
    assert four < one
    assert four < many
    one, two, three, eight = (span(moved(cell, chunks=8, stream_count=count)) for count in (1, 2, 3, 8))
    assert three < one
    if first.device.simulated:  # a shared link hides the smaller differences
        assert 0.9 * eight < three < min(two, 1.1 * eight)
    assert "pageable-copy" in kinds(moved(cell, chunks=4, stream_count=4, pinned=False))
    assert moved(cell, pinned=True, kernel_ms=0.2).overlap.stage in ("uploads", "downloads")
    long = moved(cell, kernel_ms=24.0)
    assert (long.overlap.stage, long.overlap.bound > 23.8) == ("kernels", True)


def claim_stage_by_stage(cell):
    last_kernel = max(op.end for op in work(cell.recording, "compute"))
    assert sum(download.end > last_kernel for download in work(cell.recording, "download")) >= 4
    first_kernel = min(op.start for op in work(cell.recording, "compute"))
    assert sum(upload.end <= first_kernel + 0.01 for upload in work(cell.recording, "upload")) >= 4
    first = min(work(cell.recording, "multiply"), key=lambda op: op.start)
    holds = [Hold.STREAM] if cell.recording.device.simulated else [Hold.STREAM, Hold.LAUNCH]
    assert why_late(cell.recording)[first.id] in holds


def claim_chunk_by_chunk(cell):
    by_stage, by_chunk = cell.variables["by_stage"], cell.variables["by_chunk"]
    assert is_clean(by_stage) and is_clean(by_chunk)
    assert by_chunk.duration < by_stage.duration
    first_kernel = min(work(by_chunk, "multiply"), key=lambda op: op.start)
    uploads = [op for op in work(by_chunk, "upload") if op.stream == first_kernel.stream]
    assert sum(upload.end <= first_kernel.start for upload in uploads) == 1
    last_kernel = max(op.end for op in work(by_chunk, "compute"))
    assert sum(download.end > last_kernel for download in work(by_chunk, "download")) <= 2


def claim_refilled(cell):
    assert cell.printed == "[2. 2. 2.]\n"
    assert [set(race.lines) for race in cell.recording.races] == [{4, 5}]


def claim_smoothing(cell):
    source, result, seam, smooth_in = (
        cell.variables[name] for name in ("source", "result", "seam", "smooth_in")
    )
    assert cell.variables["chunked"] < cell.variables["whole"]
    with inflight.record() as whole:
        smooth_in(1)
    with inflight.record() as chunked:
        smooth_in(4)
    assert is_clean(whole) and is_clean(chunked)
    assert 2 * length(work(whole, "smooth")[0]) < length(work(whole, "upload")[0])
    assert any(overlap(up, down) for up in work(chunked, "upload") for down in work(chunked, "download"))
    assert np.allclose(result[seam], source[seam[:, None] + np.arange(16)].mean(axis=1), atol=1e-5)
