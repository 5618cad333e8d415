"""Running code in a new process, for what happens only once in a process's life."""

from inflight.session.fresh.job import Ending, Job, JobResult
from inflight.session.fresh.runner import run
from inflight.session.fresh.shipping import Shipped, source_of

__all__ = ["Ending", "Job", "JobResult", "Shipped", "run", "source_of"]
