"""Races by brute force, from CUDA's documented rules. It shares nothing with the detector."""

from support.generated.program import BLOCKING, LEGACY, Does, Returns


class Oracle:
    """A graph with a node for each action of the host or a stream, and every edge spelled out."""

    def __init__(self, program=()):
        self.edges = [()]  # for each node, those that directly precede it
        self.host = 0
        self.queued = []  # (node, stream)
        self.records = {}
        self.accesses = []  # (line, node, statement)
        self.lines = 0
        for statement in program:
            self.add(statement)

    def add(self, statement):
        self.lines += 1
        stream, event = statement.stream, statement.event
        match statement.does:
            case Does.HOST_CODE:
                self._access(self._host_follows([]), statement)
            case Does.WORK:
                self._access(self._work(statement), statement)
            case Does.RECORD:
                self.records[event] = self._enqueue(stream)
            case Does.STREAM_WAIT | Does.HOST_WAIT if event and event not in self.records:
                pass  # a wait for an event that was never recorded does nothing
            case Does.STREAM_WAIT:
                self._enqueue(stream, self.records[event])
            case Does.HOST_WAIT:
                self._host_follows([self.records[event]] if event else self._covered(stream))

    def races(self):
        return {pair for pair, ordered in self._conflicts(self.accesses) if not ordered}

    def dependencies(self):
        """The pairs of lines that would race if nothing ordered them."""
        return {pair for pair, ordered in self._conflicts(self.accesses) if ordered}

    def would_race_with(self, statement):
        """The lines that `statement` would race with if it came next."""
        trial = Oracle()
        vars(trial).update({k: v if isinstance(v, int) else v.copy() for k, v in vars(self).items()})
        trial.add(statement)
        new = trial.accesses[len(self.accesses) :]
        return [first for (first, _), ordered in trial._conflicts(new) if not ordered]

    def _work(self, statement):
        stream = statement.stream
        if statement.exported_from not in (None, stream):
            self._enqueue(stream, self._enqueue(statement.exported_from))
        if statement.returns is Returns.AFTER_EARLIER_WORK:
            self._host_follows(self._covered(stream))
        node = self._enqueue(stream)
        if statement.returns is Returns.WHEN_DONE:
            self._host_follows([node])
        return node

    def _node(self, after):
        self.edges.append(tuple(after))
        return len(self.edges) - 1

    def _host_follows(self, nodes):
        self.host = self._node([self.host, *nodes])
        return self.host

    def _enqueue(self, stream, *records):
        barrier = [node for node, other in self.queued if other == LEGACY and stream in BLOCKING]
        node = self._node([self.host, *self._covered(stream), *barrier, *records])
        self.queued.append((node, stream))
        return node

    def _covered(self, stream):
        """What a wait for the stream, or with None for the device, waits for."""
        return [
            node
            for node, other in self.queued
            if stream in (None, other) or (stream == LEGACY and other in BLOCKING)
        ]

    def _access(self, node, statement):
        if statement.reads or statement.writes:
            self.accesses.append((self.lines, node, statement))

    def _ancestors(self, node):
        found, frontier = set(), {node}
        while frontier:
            frontier = {earlier for each in frontier for earlier in self.edges[each]} - found
            found |= frontier
        return found

    def _conflicts(self, accesses):
        for line, node, b in accesses:
            ancestors = self._ancestors(node)
            for earlier_line, earlier_node, a in self.accesses:
                if earlier_line < line and (a.writes & b.writes or a.writes & b.reads or a.reads & b.writes):
                    yield (earlier_line, line), earlier_node in ancestors
