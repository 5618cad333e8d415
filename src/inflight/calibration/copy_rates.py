"""How fast copies run: within the GPU, over the link, and through the driver's staging buffer."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import cycle
from operator import setitem
from typing import Any

import cupy as cp
import cupyx
import numpy as np

from inflight.calibration.suite import LEAST, CalibrationSuite, Constants, net_ns
from inflight.devices.sim.engine.copy_time import FRESH_BYTES, HOST_CACHED_BYTES

_LARGEST_PAGEABLE_BYTES, _LARGEST_CHUNK_BYTES = 256 << 20, 512 << 10
_PIECES, _CHUNKS = 16, 32


def copy_rates(suite: CalibrationSuite) -> Constants:
    fixed_us = suite.watch.device_us(suite.shortest)
    link = _link(suite)
    return _on_device(suite, fixed_us) | link | _host_copies(suite) | _pageable(suite, link["link_gbs"])


def _on_device(suite: CalibrationSuite, fixed_us: float) -> Constants:
    left, right = cp.split(cp.empty(suite.nbytes, np.uint8), 2)

    def each_us(size: int) -> float:
        return suite.in_a_row_us(partial(cp.copyto, left[:size], right[:size]), 20)

    gbs = left.nbytes / net_ns(suite.watch.device_us(partial(cp.copyto, left, right)), fixed_us)
    cached = min(max(int(suite.known["cache_bytes"]) // 4, 1024), left.nbytes)
    cache_gbs = 2 * cached / max(each_us(cached) - each_us(16), LEAST) / 1e3
    return {"device_copy_gbs": gbs, "cache_gbs": max(cache_gbs, 2 * gbs)}


def _link(suite: CalibrationSuite) -> Constants:
    watch, nbytes = suite.watch, suite.nbytes // 8
    x, y = (cp.empty(nbytes, np.uint8) for _ in range(2))
    source, target = (cupyx.empty_pinned(nbytes, np.uint8) for _ in range(2))
    ups, downs = ([cp.cuda.Stream(non_blocking=True) for _ in range(2)] for _ in range(2))

    def taken_us(size: int, count: int, lanes: list[Any]) -> float:
        """Two streams take turns in each direction, so that no gap leaves it idle."""

        def copies() -> None:
            for stream in lanes:
                stream.wait_event(watch.start)
            for k in range(count):
                for stream in lanes[k % 2 :: 2]:
                    if stream in ups:
                        x[:size].set(source[:size], stream)
                    else:
                        y[:size].get(stream, out=target[:size], blocking=False)
            for stream in lanes:
                suite.stream.wait_event(stream.record())

        return watch.device_us(copies)

    def alone_and_together_us(size: int, count: int) -> tuple[float, float]:
        up_us, down_us, both_us = (taken_us(size, count, lanes) for lanes in (ups, downs, ups + downs))
        return (up_us + down_us) / 2, both_us

    chunk, fixed_us = min(nbytes // _CHUNKS, _LARGEST_CHUNK_BYTES), alone_and_together_us(1, 1)[0]
    whole_us, duplex_us = alone_and_together_us(nbytes, 1)
    # What cutting a copy into chunks adds in both directions at once, beyond what it adds in one.
    uncut, cut = alone_and_together_us(chunk * _CHUNKS, 1), alone_and_together_us(chunk, _CHUNKS)
    added_us = (cut[1] - uncut[1]) - (cut[0] - uncut[0])
    each_us = max(added_us / (_CHUNKS - 1), LEAST)
    one_way, duplex = nbytes / net_ns(whole_us, fixed_us), nbytes / net_ns(duplex_us, fixed_us + each_us)
    return {"link_gbs": one_way, "link_duplex_gbs": min(one_way, duplex), "duplex_copy_us": each_us}


def _host_copies(suite: CalibrationSuite) -> Constants:
    """NumPy's copies into and out of a pinned buffer that the GPU uses in between, as in a pipeline."""
    pieces = np.ones((_PIECES, max(suite.nbytes // 8 // _PIECES, 2 * HOST_CACHED_BYTES)), np.uint8)
    x, pinned = cp.zeros(pieces.shape[1], np.uint8), cupyx.zeros_pinned(pieces.shape[1], np.uint8)

    def use() -> None:
        x.set(pinned)
        x.get(out=pinned)

    ends = [(pinned, piece) if k % 2 else (piece, pinned) for k, piece in enumerate(pieces)]
    large_us = suite.watch.steps_us([(partial(np.copyto, *pair), use) for pair in ends])
    small = pinned[: HOST_CACHED_BYTES // 2]
    small_us = suite.watch.host_us(partial(setitem, small, ..., pieces[0, : small.size]), batch=10)
    return {
        "host_copy_gbs": pieces.nbytes / net_ns(large_us, 0),
        "host_cached_gbs": small.nbytes / net_ns(small_us, 0),
    }


def _pageable(suite: CalibrationSuite, link_gbs: float) -> Constants:
    """The usual copy goes through several arrays in turn, so that the CPU's cache does not flatter it."""
    base, usual, large = suite.base, suite.nbytes // 64, min(suite.nbytes, _LARGEST_PAGEABLE_BYTES)
    x, host = cp.empty(large, np.uint8), np.ones(large, np.uint8)

    def pieces(size: int, count: int) -> Iterator[np.ndarray]:
        return cycle(np.split(host[: size * count], count))

    def upload_us(size: int, count: int = 1) -> float:
        part, sources = x[:size], pieces(size, count)
        return suite.with_wait_us(lambda: part.set(next(sources)))

    def download_us(size: int, count: int = 1) -> float:
        part, targets = x[:size], pieces(size, count)
        return suite.watch.host_us(lambda: part.get(out=next(targets)))

    def last_piece_us(size: int) -> float:
        return min(size, base.staging_bytes) / link_gbs / 1e3

    up_us, down_us, inline = upload_us(1), download_us(1), base.pageable_inline_bytes
    gbs = usual / net_ns(upload_us(usual, 6), up_us + last_piece_us(usual))
    rates = {
        "pageable_gbs": gbs,
        "pageable_download_gbs": usual / net_ns(download_us(usual, 6), down_us + last_piece_us(usual)),
        "pageable_inline_gbs": inline / max(upload_us(inline) - up_us, LEAST) / 1e3,
    }
    if (uncached := large - base.host_cache_bytes) >= base.host_cache_bytes:
        as_if_bytes = net_ns(upload_us(large), up_us + last_piece_us(large)) * gbs
        rates["uncached_upload_slowdown"] = max((as_if_bytes - base.host_cache_bytes) / uncached, 1.0)
        fresh = x[: FRESH_BYTES * 3 // 2]
        faults_us = max(suite.watch.host_us(fresh.get) - download_us(fresh.size), LEAST)
        rates["page_fault_gbs"] = fresh.nbytes / faults_us / 1e3
    return rates
