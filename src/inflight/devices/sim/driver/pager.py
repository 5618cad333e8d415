"""What moving pages costs, on the virtual clock, and how it shows in the trace."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from inflight.devices.sim.driver.host import Host
from inflight.devices.sim.driver.memory import AddressSpace, Space
from inflight.devices.sim.engine.paging.blocks import BLOCK_BYTES, LINE_BYTES
from inflight.devices.sim.engine.paging.table import PageTable, PageTraffic, Route
from inflight.devices.sim.engine.paging.touches import Operand, Touches, front_to_back, steps_of
from inflight.devices.sim.engine.simulation import Span, Steps
from inflight.effects.host import reports
from inflight.trace.model import HOST, Access, Direction, Mode, PageEvent, Pages, Paging, Residency

_MOST_ROUNDS = 128  # longer work is simulated, and drawn, several steps at a time


class Pager:
    def __init__(self, host: Host, memory: AddressSpace, gpus: int) -> None:
        self._host, self._memory, self._engine = host, memory, host.engine
        self._profile = host.engine.profile
        self.table = PageTable(
            gpus, lambda gpu: memory.free_bytes(gpu) // BLOCK_BYTES, self._profile.faults_per_batch
        )

    def add(self, address: int, nbytes: int) -> None:
        self.table.add(address, nbytes)
        self.note_residency({address})
        reports.pager = self._host_access

    def remove(self, address: int) -> None:
        if log := self._host.log:
            log.add_residency(Residency(self._host.clock(), address, self.table.allocations[address], ""))
        self.table.remove(address)
        if not self.table.allocations:
            reports.pager = None

    def note_residency(self, addresses: set[int]) -> None:
        if log := self._host.log:
            for address in sorted(addresses & self.table.allocations.keys()):
                cells, nbytes = self.table.cells(address), self.table.allocations[address]
                log.add_residency(Residency(self._host.clock(), address, nbytes, cells))

    def kernel(self, gpu: int, owners: Sequence[int | None], find_touches: Callable[[], Touches]) -> Steps:
        """A kernel's stalls.

        `owners` says where each operand lies: with the host, with another GPU, or (None) in managed memory.
        """
        touches = find_touches()
        for index, owner in enumerate(owners):
            if owner is not None:
                own = touches.where(touches.operand == index)
                yield from self._remote(gpu, owner, own.lines.sum(), own.scattered_lines.sum())
                touches = touches.where(touches.operand != index)
        for traffic in self._rounds(gpu, touches):
            yield from self._faults(gpu, traffic)
            yield from self._transfers(traffic)
            yield from self._remote(gpu, HOST, traffic.remote_lines, traffic.remote_scattered_lines)

    def prefetch(self, span: Span, gpu: int, pages: Pages) -> Steps:
        place = pages.place or 0
        card = self._engine.cards[gpu if place == HOST else place]
        blocks = self.table.blocks_in(pages.address, pages.nbytes)
        at_once = -(-len(blocks) // _MOST_ROUNDS) or 1
        with card.prefetchers[Direction.DOWNLOAD if place == HOST else Direction.UPLOAD].request() as turn:
            yield turn
            span.start = self._engine.now
            yield self._engine.env.timeout(self._profile.shortest_work_us / 1e3)
            for first in range(0, len(blocks), at_once):
                traffic = PageTraffic()
                for block, mask in blocks[first : first + at_once]:
                    self.table.prefetch(block, mask, place, traffic)
                yield from self._transfers(traffic)
        span.end = self._engine.now

    def _rounds(self, place: int, touches: Touches) -> Iterator[PageTraffic]:
        count, steps = steps_of(touches)
        at_once = -(-count // _MOST_ROUNDS)
        while together := list(islice(steps, at_once)):
            traffic = PageTraffic()
            for visits in together:
                self.table.step(place, visits, traffic)
            yield traffic

    def _faults(self, gpu: int, traffic: PageTraffic) -> Steps:
        profile = self._profile
        if us := traffic.batches * profile.fault_batch_us + traffic.empty_batches * profile.empty_batch_us:
            with self._engine.cards[gpu].fault_handler.request() as turn:
                yield turn
                yield self._engine.env.timeout(us / 1e3)
            self._note(Paging.FAULT, us / 1e3, gpu, repeats=traffic.batches + traffic.empty_batches)

    def _transfers(self, traffic: PageTraffic) -> Steps:
        for route in sorted(traffic.nbytes, key=lambda route: route[0] is not Paging.EVICTION):
            _, origin, place = route
            card = self._engine.cards[origin if place == HOST else place]
            with card.copy_engines[
                Direction.DOWNLOAD if place == HOST else Direction.UPLOAD
            ].request() as turn:
                yield turn
                ms = self._transfer_ms(traffic, route, card.link_gbs)
                yield self._engine.env.timeout(ms)
            self._note_transfer(traffic, route, ms)
        self.note_residency(traffic.changed)

    def _remote(self, gpu: int, owner: int, lines: float, scattered: float) -> Steps:
        if not lines:
            return
        profile = self._profile
        dense_gbs, scattered_gbs = (
            min(gbs, profile.link_gbs) for gbs in (profile.remote_gbs, profile.remote_scattered_gbs)
        )
        ms = float(((lines - scattered) / dense_gbs + scattered / scattered_gbs) * LINE_BYTES / 1e6)
        with self._engine.cards[gpu].copy_engines[Direction.UPLOAD].request() as turn:
            yield turn
            yield self._engine.env.timeout(ms)
        self._note(Paging.REMOTE, ms, gpu, owner, round(float(lines) * LINE_BYTES))

    def _host_access(self, access: Access) -> None:
        """The host faults one page at a time, and is blocked meanwhile."""
        if self._memory.space_of(access.region.address) is not Space.MANAGED:
            return
        touches = front_to_back([Operand(access.region, access.mode is not Mode.READ)], None)
        with self._host.turn_unless_in_callback():
            for traffic in self._rounds(HOST, touches):
                if faults := traffic.batches + traffic.empty_batches:
                    self._host.spend(ms := faults * self._profile.host_fault_us / 1e3)
                    self._note(Paging.FAULT, ms, HOST, repeats=faults)
                for route in traffic.nbytes:
                    self._host.spend(ms := self._transfer_ms(traffic, route, self._profile.link_gbs))
                    self._note_transfer(traffic, route, ms)
                self.note_residency(traffic.changed)

    def _transfer_ms(self, traffic: PageTraffic, route: Route, gbs: float) -> float:
        return traffic.transfers[route] * self._profile.migration_us / 1e3 + traffic.nbytes[route] / gbs / 1e6

    def _note_transfer(self, traffic: PageTraffic, route: Route, ms: float) -> None:
        why, origin, place = route
        self._note(why, ms, place, origin, traffic.nbytes[route], traffic.transfers[route])

    def _note(
        self,
        kind: Paging,
        ms: float,
        place: int,
        origin: int | None = None,
        nbytes: int = 0,
        repeats: int = 1,
    ) -> None:
        """Log a page event that lasted `ms` and ends now."""
        if log := self._host.log:
            now = self._host.clock()
            log.add_page_event(PageEvent(kind, now - ms, now, place, origin, nbytes, repeats))
