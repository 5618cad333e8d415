"""The simulator's races, for a test on the GPU: `python -m support.generated.simulated COUNT`."""

import json
import sys

import inflight
from support.generated.generator import generate


def main(count):
    inflight.setup()
    from support.generated.bench import Bench, race_lines  # imports CuPy, so after setup

    bench = Bench()
    print(json.dumps([sorted(race_lines(bench.record(generate(seed)))) for seed in range(count)]))


if __name__ == "__main__":
    main(int(sys.argv[1]))
