"""Recognises a process that Slurm or Kubernetes started as one task of several."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from tagwire.errors import Error

STANDALONE_VARIABLE = "TAGWIRE_STANDALONE"
TASKS_VARIABLE = "TAGWIRE_TASKS"

_FIRST_SPECIAL_STEP = 0xFFFFFFF0  # Slurm numbers a batch script's and an interactive shell's steps from here up.


class ForeignTask(NamedTuple):
    launcher: str
    number: int
    total: int | None
    """Kubernetes does not tell a pod how many there are."""
    job: str | None


def find_task(env: Mapping[str, str]) -> ForeignTask | None:
    # An sbatch script has SLURM_PROCID and SLURM_NTASKS too, though it runs once. Only srun's tasks have a step.
    step, number = _number(env, "SLURM_STEP_ID"), _number(env, "SLURM_PROCID")
    if step is not None and step < _FIRST_SPECIAL_STEP and number is not None:
        job = f"slurm-{env.get('SLURM_CLUSTER_NAME', '')}-{env.get('SLURM_JOB_ID', '')}.{step}"
        if restarts := _number(env, "SLURM_RESTART_COUNT"):
            job += f"-restart{restarts}"
        return ForeignTask("Slurm", number, _number(env, "SLURM_STEP_NUM_TASKS") or _number(env, "SLURM_NTASKS"), job)
    if (number := _number(env, "JOB_COMPLETION_INDEX")) is not None:
        name, _, suffix = (env.get("HOSTNAME") or os.uname().nodename).rpartition("-")
        indexed_job = f"kubernetes-{name}" if name and suffix == str(number) else None
        return ForeignTask("Kubernetes", number, _number(env, TASKS_VARIABLE), indexed_job)
    return None


def refuse_foreign_launcher() -> None:
    """Raises in a process that would otherwise be one of several worlds of one, each believing itself rank 0."""
    env = os.environ
    inside_a_job, at_a_terminal = "TAGWIRE_JOB" in env, "SLURM_PTY_PORT" in env
    if inside_a_job or at_a_terminal or env.get(STANDALONE_VARIABLE, "0") not in ("", "0"):
        return
    task = find_task(env)
    if task is None or (task.number == 0 and (task.total or 1) == 1):
        return
    raise Error(
        f"{task.launcher} started this program as task {task.number} of {task.total or 'several'}, but not through "
        "tagwire, so every task would run alone as rank 0. Start it with `tagwire join PROG.py` in place of "
        f"`python PROG.py`, or set {STANDALONE_VARIABLE}=1 if the tasks are meant to be independent"
    )


def _number(env: Mapping[str, str], name: str) -> int | None:
    text = env.get(name, "")
    return int(text) if text.isdecimal() else None
