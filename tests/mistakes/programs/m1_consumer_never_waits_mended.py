"""m1_consumer_never_waits.py, mended."""

import cupy as cp

producer, consumer = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
with producer:
    x = cp.ones(1000)
consumer.wait_event(producer.record())
with consumer:
    total = x.sum()
    print(total)
