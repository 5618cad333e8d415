"""The exercises, one module for each lab. Importing a module registers its exercises."""

from inflight.checks.exercise import EXERCISES
from inflight.course.exercises import (  # noqa: F401
    async_launches,
    capstone,
    dependencies,
    events,
    graphs,
    initialization,
    loading,
    oversubscription,
    pipelines,
    pytorch,
    several_gpus,
    streams,
    synchronization,
    unified_memory,
    welcome,
)

__all__ = ["EXERCISES"]
