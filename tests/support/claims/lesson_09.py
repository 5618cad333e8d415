from support.claims import kinds, length, most_mib, numbers, stages, work


def first_launches(recording):
    loads = (recording.ops[found.ops[0]] for found in recording.findings if found.kind == "first-launch")
    return [op.subject or op.name for op in loads]


def claim_costs(cell):
    first, second, third = numbers(cell)
    assert first > 2 * min(second, third)
    (compiling,) = (op for op in cell.recording.ops if op.kind == "compile")
    launch, (load,) = work(cell.recording, "double")[0], stages(cell.recording, "module")
    assert compiling.host_end <= launch.host_start <= load.start < load.end <= launch.host_end
    assert "double" in first_launches(cell.recording)


def claim_explore(cell):
    runs = {tuple(values.values()): run for values, run in cell.visits}
    lazy, eager, small = runs["LAZY", 1000, 1], runs["EAGER", 1000, 1], runs["LAZY", 100, 1]
    assert ("LAZY" in lazy.output, "EAGER" in eager.output) == (True, True)
    loaded = [len(stages(run.recording, "function")) for run in (lazy, eager, runs["LAZY", 1000, 20])]
    assert loaded == [1, 0, 20]
    (whole,), (short,) = stages(eager.recording, "module"), stages(small.recording, "module")
    assert length(whole) > length(short)
    assert most_mib(eager.recording) > most_mib(lazy.recording)


def claim_cublas(cell):
    eager, lazy = cell.variables["eager"].recording, cell.variables["lazy"].recording
    assert len(stages(eager, "module")) > 10 * len(stages(lazy, "module"))
    assert most_mib(eager) > most_mib(lazy) + 50
    assert eager.duration > lazy.duration


def claim_handshake(cell):
    assert cell.printed == "the waiter saw the flag: False\n"
    (waiter,), (setter,) = work(cell.recording, "waiter"), work(cell.recording, "setter")
    assert setter.host_start < waiter.end <= setter.start
    assert length(waiter) > 100
    assert "first-launch" in kinds(cell.recording)


def claim_preloaded(cell):
    assert cell.printed == "the waiter saw the flag: True\n"
    assert not cell.recording.findings
    (waiter,) = work(cell.recording, "waiter")
    assert all(load.end <= waiter.host_end for load in stages(cell.recording, "module", "function"))
    assert length(waiter) < 1 or not cell.recording.device.simulated


def claim_greedy(cell):
    assert cell.recording.device.simulated
    assert "out of memory while loading cuBLAS" in cell.run.error


def claim_modest(cell):
    assert cell.run.error is None
    assert "the product is ready: 256.0" in cell.printed
    assert most_mib(cell.recording) == 2048 - 64


def claim_skewed(cell):
    old, new = numbers(cell)
    assert new > old
    assert "new" in first_launches(cell.recording)


def claim_fair(cell):
    assert len(numbers(cell)) == 2


def claim_mode(cell):
    assert "the variable says: EAGER\nthe driver says: CU_MODULE_LAZY_LOADING" in cell.printed


def claim_requests(cell):
    cold, ready = cell.variables["cold_ms"], cell.variables["ready_ms"]
    assert cold[0] > 20
    assert max(cold[1:] + ready) < cold[0] / 3
    assert all(picture.min() == 0 and picture.max() == 60 for picture in cell.variables["pictures"])


def claim_as_needed(cell):
    assert cell.run.error is None
    assert numbers(cell) == [256, 256, 256]
