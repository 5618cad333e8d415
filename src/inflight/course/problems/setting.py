"""A generated problem as an exercise, and as the cells of a notebook."""

from __future__ import annotations

import json
import re
from enum import StrEnum
from random import Random
from typing import Any, NamedTuple

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from inflight.checks.bench import Bench
from inflight.checks.exercise import EXERCISES, Exercise, Remedy
from inflight.checks.trial import Trial
from inflight.course.exercises.task_graphs import Needs, TaskGraph
from inflight.course.problems import graphs
from inflight.course.student_copy import GIVEN


class Topic(StrEnum):
    RACES = "races"
    OVERLAP = "overlap"


class _Wording(NamedTuple):
    title: str
    function: str
    task: str
    hints: tuple[str, ...]


_WORDINGS = {
    Topic.RACES: _Wording(
        "Find and mend the race",
        "mend_the_race",
        "One line of this function is wrong or missing, so there is a race. Mend it.",
        (
            "Run the check, and find its two racing steps in the table. Which one needs the other?",
            "An edge between streams takes two lines: a record after the first step, in its stream, and a "
            "wait before the second, in *its* stream. Look at the place and the stream of each.",
        ),
    ),
    Topic.OVERLAP: _Wording(
        "Make it overlap",
        "make_it_overlap",
        "This function is right, but it runs everything in turn. Spread the steps over streams.",
        (
            "Draw the table as arrows, and find three chains that cover all the steps.",
            "Give each chain a stream. Every arrow that is not within a chain needs an event.",
        ),
    ),
}


class Problem(NamedTuple):
    id: str
    topic: Topic
    needs: Needs
    size: int  # of each step's array
    starter: str
    solution: str

    @classmethod
    def drawn(cls, id: str, topic: Topic, seed: int) -> Problem:
        random, function = Random(seed), _WORDINGS[topic].function
        graph = graphs.draw_graph(random)
        start = graphs.with_a_race(graph, random) if topic is Topic.RACES else graphs.in_one_stream(graph)
        starter, solution = (graphs.as_code(function, plan) for plan in (start, graphs.plan_of(graph)))
        return cls(id, topic, graph.needs, 500 + int(random.random() * 4000), starter, solution)

    @property
    def exercise(self) -> Exercise:
        return _exercise(self.id, self.topic, self.needs, self.size)

    def cells(self, number: int) -> list[NotebookNode]:
        """As a solution's notebook has them."""
        title, function, task, _ = _WORDINGS[self.topic]
        rows = [
            f"| `{step}` | {', '.join(f'`{n}`' for n in needs) or 'Nothing'} |"
            for step, needs in self.needs.items()
        ]
        text = (
            f"## {number}. {title}\n\n`steps[name]()` launches one step in the current stream. {task} "
            "Two steps must be free to overlap unless one needs the other, directly or through further "
            "steps. The host may not wait, and the caller goes on to use all the results in `stream`.\n\n"
            "| Step | Needs |\n|---|---|\n"
        )
        definition = (
            f'inflight.problem("{self.id}", "{self.topic}", size={self.size}, needs={json.dumps(self.needs)})'
        )
        stem = re.sub(r"\W", "-", self.id.partition(".")[2])
        return [
            new_markdown_cell(text + "\n".join(rows), id=f"{stem}-task"),
            new_code_cell(
                f"import cupy as cp\n\n# The same table, for the check.\n{definition}",
                id=f"{stem}-table",
                metadata={"tags": [GIVEN]},
            ),
            new_code_cell(self.starter, id=f"{stem}-answer"),
            new_code_cell(self.solution, id=f"{stem}-solution", metadata={"tags": ["solution"]}),
            new_code_cell(f'inflight.check("{self.id}", {function})', id=f"{stem}-check"),
        ]


def problem(id: str, topic: str, *, size: int, needs: Needs) -> None:
    """Tell `check` and `hint` of a generated problem. Its notebook makes this call."""
    EXERCISES[id] = _exercise(id, Topic(topic), needs, size)


def _exercise(id: str, topic: Topic, needs: Needs, size: int) -> Exercise:
    why_right = "Your streams and events give exactly the order that the table asks for."
    hints, remedies = _WORDINGS[topic].hints, (Remedy.STREAM_WAITS,)
    # A private case comes from the grader, so a notebook that changes its table changes nothing.
    return Exercise(
        id, ("steps", "stream"), (), (), _judge, why_right, hints, remedies, None, ((needs, size),)
    )


def _judge(trial: Trial, needs: Needs, size: int) -> None:
    graph = TaskGraph(trial, needs, size)

    def experiment(bench: Bench) -> Any:
        (table, steps), stream = graph.on_gpu(bench), bench.stream()
        with bench.traced(steps, stream) as call:
            call()
            return bench.use(table, stream)

    graph.judge(trial.run(experiment), lambda name: f"steps[{name!r}]")
