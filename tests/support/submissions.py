"""Generated submissions, each with the statuses that it must get."""

import builtins
import copy
import inspect
import json
import random
import symtable
from pathlib import Path

from inflight.classroom.marking.starters import is_starter
from inflight.classroom.marking.syntax import words
from inflight.course.built_in import built_in_course
from support import answers
from support.processes import ROOT

COURSE = built_in_course()
RUNAWAYS = {
    "while True: pass": "timeout",
    "hoard = [b'x' * (64 << 20) for _ in range(100)]": "memory",
    "exit()": "crashed",
    "import os; os._exit(0)": "crashed",
    "import os, signal; os.kill(os.getpid(), signal.SIGKILL)": "crashed",
    "while True: print('x' * 1000)": "output",
}


def code_cell(source):
    return {"cell_type": "code", "metadata": {}, "source": source, "outputs": [], "execution_count": None}


class Submission:
    """A lab as the student got it, to be filled in and damaged."""

    def __init__(self, lab):
        self.lab, self.file_name = COURSE.labs[lab], f"{lab}.ipynb"
        self.document, solved = (
            json.loads((ROOT / folder / self.file_name).read_text("utf-8"))
            for folder in ("labs", "solutions")
        )
        for cell in self.cells:
            cell["source"] = "".join(cell["source"])
        self.answers = [c for c in self.cells if c["metadata"].get("inflight", {}).get("role") == "answer"]
        self.solutions = [
            "".join(cell["source"])
            for cell in solved["cells"]
            if cell["cell_type"] == "code" and "solution" in cell["metadata"].get("tags", ())
        ]
        self.expected = ["not-started"] * len(self.answers)
        self.encode = lambda text: text.encode()
        self.beside = {}  # the texts of other files, by name

    @property
    def cells(self):
        return self.document["cells"]

    def write(self, index, source, status):
        self.answers[index]["source"], self.expected[index] = source, status
        return self

    def solve(self, *indices):
        for index in indices or range(len(self.answers)):
            self.write(index, self.solutions[index], "passed")
        return self

    def begin_with(self, index, line, status):
        """The right answer, with one more line at its top."""
        head, _, body = self.solutions[index].partition(":\n")
        return self.write(index, f"{head}:\n    {line}\n{body}", status)

    def insert(self, beside, source, offset=0):
        at = next(at for at, cell in enumerate(self.cells) if cell is self.answers[beside])
        self.cells.insert(at + offset, code_cell(source))
        return self

    def needs(self, index, condition, status="passed"):
        """The right answer, but only where the condition holds when it is called."""
        return self.begin_with(index, f"assert {condition}", status)

    def check_cell(self, index):
        return next(c for c in self.cells if c["source"] == self.lab.tasks[index].check)

    def run_in_order(self, cells):
        for count, cell in enumerate((cell for cell in cells if cell["cell_type"] == "code"), 1):
            cell["execution_count"] = count
        return self

    @property
    def raw(self):
        return self.encode(json.dumps(self.document, indent=1, ensure_ascii=False))

    def save(self, folder):
        Path(folder).mkdir(parents=True, exist_ok=True)
        (Path(folder) / self.file_name).write_bytes(self.raw)
        for name, text in self.beside.items():
            (Path(folder) / name).write_text(text, encoding="utf-8")
        return self


def renamed(work):
    work.file_name = "my homework (final)-1.ipynb"


def split(work):
    head, _, body = work.answers[0]["source"].partition(":\n")
    work.answers[0]["source"] = head + ":"
    work.insert(0, body, 1)


def duplicated(work):
    work.insert(1, work.lab.tasks[1].starter, 1)
    work.cells.append(copy.deepcopy(work.answers[-1]))


def reordered(work):
    """Backwards, but with a split cell's halves still together."""
    groups = []
    for cell in work.cells:
        groups.append([*groups.pop(), cell] if cell["source"].startswith(" ") else [cell])
    work.cells[:] = [cell for group in reversed(groups) for cell in group]


def deleted(work):
    work.cells[:] = [cell for cell in work.cells if cell["source"].startswith(("def ", " "))]


def stripped(work):
    work.document["metadata"] = {}
    for cell in work.cells:
        cell["metadata"] = {}
        cell.pop("id", None)


def from_windows(work):
    for cell in work.cells:
        cell["source"] = cell["source"].replace("\n", "\r\n")
    work.encode = lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")


def cluttered(work):
    work.insert(0, "!pip install cupy\n%time x = 1\nfor stream in iter(int, 1):\n    pass")
    work.insert(2, "this is not Python")


DAMAGE = [split, duplicated, cluttered, renamed, stripped, reordered, deleted, from_windows]


def global_names(source):
    tables = [symtable.symtable(source, "<cell>", "exec")]
    for table in tables:
        tables += table.get_children()
    return {symbol.get_name() for table in tables for symbol in table.get_symbols() if symbol.is_global()}


def wrong_answers(lab, task):
    """The source and status of each known one that needs nothing but the lab's imports."""
    for answer in answers.of_lab(task.exercise[:2]):
        if answer.exercise == task.exercise and answer.reason:
            own = inspect.getsource(answer.function).partition(f"def {answer.function.__name__}")[2]
            needs = global_names(source := f"def {task.function}{own}")
            given = words(" ".join(lab.preamble)) | {task.function, *dir(builtins)}
            if needs <= given and not is_starter(COURSE, source):
                yield source, "error" if answer.reason == "error" else "failed"


def generate_class(folder, lab, size, seed=0):
    """One in ten runs away. Returns the expected status by student and exercise."""
    expected, runaways = {}, list(RUNAWAYS.items())
    for number in range(size):
        work, dice = Submission(lab), random.Random(f"{seed} {number}")
        for index, task in enumerate(work.lab.tasks):
            luck, wrong = dice.random(), list(wrong_answers(work.lab, task))
            if luck < 0.65:
                work.begin_with(index, f"student = {number}", "passed")  # no two are alike
            elif luck < 0.9 and wrong:
                work.write(index, *dice.choice(wrong))
        if number % 10 == 5:
            work.begin_with(dice.randrange(len(work.answers)), *runaways[number // 10 % len(runaways)])
        for damage in DAMAGE:
            if dice.random() < 0.2:
                damage(work)
        work.save(Path(folder) / (student := f"student-{number:03}"))
        expected |= {
            (student, task.exercise): status
            for task, status in zip(work.lab.tasks, work.expected, strict=True)
        }
    return expected
