"""Comparing the detector's verdict on a program with the oracle's."""

from support.generated.bench import race_lines
from support.generated.oracle import Oracle
from support.generated.program import listing


def complaint(seed, program, problem):
    return f"seed {seed}: {problem}\n{listing(program)}"


def disagreements(seed, program, recording):
    expected, found = Oracle(program).races(), race_lines(recording)
    problems = {
        "missed races": expected - found,
        "false races": found - expected,
        "possible races": [each.lines for each in recording.findings if each.kind == "possible-race"],
        "unchecked": [(op.name, op.unchecked) for op in recording.unchecked],
    }
    return [complaint(seed, program, f"{what} {sorted(where)}") for what, where in problems.items() if where]


def report(complaints, shown=3):
    return "\n\n".join([f"{len(complaints)} in all", *complaints[:shown]])
