"""Records the README's picture. Needs a GPU: python tools/readme_picture.py [FOLDER]"""

import sys
from pathlib import Path

import inflight


def program() -> float:
    import cupy as cp
    import cupyx

    producer, consumer = cp.cuda.Stream(), cp.cuda.Stream()
    x = cp.empty(32 << 20, cp.float32)
    out = cupyx.empty_pinned(x.shape, cp.float32)
    with producer:
        inflight.spin(3, name="simulate")
        x.fill(1)
        inflight.spin(5, name="next step")
    with consumer:
        inflight.spin(4.5, name="other work")
        x.get(out=out, blocking=False)
    inflight.cpu_work(2)
    consumer.synchronize()
    return float(out[0])


if __name__ == "__main__":
    inflight.setup()
    program()
    with inflight.record() as recording:
        answer = program()
    if recording.device.simulated or answer != 1 or not recording.races:
        sys.exit("The README promises a real GPU, the right answer and a race.")
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[1] / "docs" / "images"
    recording.save(folder / "timeline.png")
