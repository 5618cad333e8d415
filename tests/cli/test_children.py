"""`inflight trace` follows Python children, and says so where it cannot."""

import pytest
from support.processes import python, script

import inflight

WORK = """\
import multiprocessing, os, signal, subprocess, sys, time
from concurrent.futures import ProcessPoolExecutor
def work(waits=False):
    import cupy as cp
    x = cp.ones(64)
    if waits: cp.cuda.Device().synchronize()
    with cp.cuda.Stream(non_blocking=True) as s: x += 1
    s.synchronize()
spawn, fork = map(multiprocessing.get_context, ("spawn", "fork"))
ready = fork.Event()
def wait_deafly():  # as if the signal had come just before the wait
    signal.siginterrupt(signal.SIGTERM, False)
    ready.set()
    os.read(os.pipe()[0], 1)
if __name__ == "__main__" and sys.argv[1:]: work()
elif __name__ == "__main__":
"""
RACE, NOT_FOLLOWED = (1, [(5, 7)], []), (3, [], ["child-not-followed"])
CHILDREN = {
    "p = spawn.Process(target=work); p.start(); p.join()": RACE,
    "fork.Process(target=work).start()": RACE,
    "with fork.Pool(2) as pool: pool.map(work, [False] * 4)": RACE,
    "with fork.Pool(2) as pool: pool.map(work, [True] * 4)": (0, [], []),
    "with ProcessPoolExecutor(1, spawn) as pool: pool.submit(work).result()": RACE,
    "subprocess.run([sys.executable, __file__, 'child'])": RACE,
    "os.system(f'echo hi && {sys.executable} {__file__} child')": RACE,
    "work(True); subprocess.run('echo hi', shell=True)": (0, [], []),
    "subprocess.run([sys.executable, '-I', '-c', 'pass'])": NOT_FOLLOWED,
    "subprocess.run(['find', __file__])": NOT_FOLLOWED,
    "p = fork.Process(target=lambda: 1 / 0); p.start(); p.join()": (3, [], ["stopped-early"]),
    "p = fork.Process(target=lambda: os.kill(os.getpid(), 9)); p.start()": (3, [], ["child-unfinished"]),
    "(p := fork.Process(target=wait_deafly)).start(); ready.wait(); time.sleep(0.2); p.terminate()": (
        3,
        [],
        ["stopped-early"],
    ),
    "work(True); os._exit(0)": (3, [], ["stopped-early"]),
}


@pytest.mark.parametrize("line", CHILDREN)
def test_the_verdict_speaks_for_the_children_too(line, tmp_path):
    path = script(tmp_path, f"{WORK}    {line}")
    result = python("-m", "inflight", "trace", path, "--json", tmp_path / "trace.json", timeout=60)
    saved = inflight.load(tmp_path / "trace.json")
    found = (
        result.returncode,
        [race.lines for race in saved.races],
        [gap.kind for gap in saved.verdict.unseen],
    )
    assert found == CHILDREN[line], result.stdout + result.stderr
    sources = [op.source for child in saved.children for op in child.ops if op.source]
    assert {call.file for source in sources for call in source.stack} <= {str(path)}


def test_it_simulates_the_gpus_that_are_asked_for(tmp_path):
    path = script(tmp_path, "import cupy\nwith cupy.cuda.Device(1): cupy.ones(4)")
    python("-m", "inflight", "trace", path, "--devices=2", "--sim=tiny-pcie3", "--json", tmp_path / "t.json")
    assert [stream.gpu for stream in inflight.load(tmp_path / "t.json").streams] == [1]
