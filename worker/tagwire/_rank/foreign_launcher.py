"""Recognises a process that another launcher or a scheduler started as one task of several."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from tagwire_common.errors import Error

STANDALONE_VARIABLE = "TAGWIRE_STANDALONE"
TASKS_VARIABLE = "TAGWIRE_TASKS"

_FIRST_SPECIAL_STEP = 0xFFFFFFF0  # Slurm numbers a batch script's and an interactive shell's steps from here up.
_MPI_LAUNCHERS = (
    ("Open MPI", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MVAPICH", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("An MPI launcher (PMI)", "PMI_RANK", "PMI_SIZE"),
    ("An MPI launcher (PMI)", "PMI_ID", "MPI_LOCALNRANKS"),
    ("An MPI launcher (PMIx)", "PMIX_RANK", TASKS_VARIABLE),
)


class ForeignTask(NamedTuple):
    launcher: str
    number: int
    total: int | None
    """Neither Kubernetes nor PMIx tells a task how many there are."""
    job: str | None

    @property
    def is_alone(self) -> bool:
        return self.number == 0 and (self.total or 1) == 1


def find_task(env: Mapping[str, str]) -> ForeignTask | None:
    """Launchers nest, and each passes on the variables of the one outside it."""
    tasks = [task for task in (_mpi_task(env), _slurm_task(env), _kubernetes_task(env)) if task]
    return next((task for task in tasks if not task.is_alone), tasks[0] if tasks else None)


def _mpi_task(env: Mapping[str, str]) -> ForeignTask | None:
    slurm = _slurm_task(env)
    for launcher, number_variable, total_variable in _MPI_LAUNCHERS:
        if launcher == "Open MPI" and "TAGWIRE_JOB" in env:  # We set those ourselves.
            continue
        if (number := _number(env, number_variable)) is not None:
            total, namespace = _number(env, total_variable), env.get("PMIX_NAMESPACE")
            if slurm and slurm.number == number and total in (None, slurm.total):  # srun speaks PMI and PMIx too.
                return None
            return ForeignTask(launcher, number, total, f"pmix-{namespace}" if namespace else slurm and slurm.job)
    return None


def _slurm_task(env: Mapping[str, str]) -> ForeignTask | None:
    # An sbatch script has SLURM_PROCID and SLURM_NTASKS too, though it runs once. Only srun's tasks have a step.
    step, number = _number(env, "SLURM_STEP_ID"), _number(env, "SLURM_PROCID")
    if step is None or step >= _FIRST_SPECIAL_STEP or number is None:
        return None
    job = f"slurm-{env.get('SLURM_CLUSTER_NAME', '')}-{env.get('SLURM_JOB_ID', '')}.{step}"
    if restarts := _number(env, "SLURM_RESTART_COUNT"):
        job += f"-restart{restarts}"
    return ForeignTask("Slurm", number, _number(env, "SLURM_STEP_NUM_TASKS") or _number(env, "SLURM_NTASKS"), job)


def _kubernetes_task(env: Mapping[str, str]) -> ForeignTask | None:
    if (number := _number(env, "JOB_COMPLETION_INDEX")) is None:
        return None
    name, _, suffix = (env.get("HOSTNAME") or os.uname().nodename).rpartition("-")
    indexed_job = f"kubernetes-{name}" if name and suffix == str(number) else None
    return ForeignTask("Kubernetes", number, _number(env, TASKS_VARIABLE), indexed_job)


def _is_interactive_shell(task: ForeignTask, env: Mapping[str, str]) -> bool:
    """Whether the task is the shell of `srun --pty`. The tasks that it starts inherit the variable, but no terminal."""
    if task.launcher != "Slurm" or task.number or "SLURM_PTY_PORT" not in env:
        return False
    try:
        with open(f"/proc/{_number(env, 'SLURM_TASK_PID') or 'self'}/stat", "rb") as stat:
            return int(stat.read().rpartition(b")")[2].split()[4]) != 0
    except OSError:
        return False


def refuse_foreign_launcher() -> None:
    """Raises in a process that would otherwise be one of several worlds of one, each believing itself rank 0."""
    env = os.environ
    if "TAGWIRE_JOB" in env or env.get(STANDALONE_VARIABLE, "0") not in ("", "0"):
        return
    task = find_task(env)
    if task is None or task.is_alone or _is_interactive_shell(task, env):
        return
    raise Error(
        f"{task.launcher} started this program as task {task.number} of {task.total or 'several'}, but not through "
        "tagwire, so every task would run alone as rank 0. Start it with `tagwire join PROG.py` in place of "
        "`python PROG.py`, or on one machine with `tagwire run` in place of that launcher. Set "
        f"{STANDALONE_VARIABLE}=1 if the tasks are meant to be independent"
    )


def _number(env: Mapping[str, str], name: str) -> int | None:
    text = env.get(name, "")
    return int(text) if text.isdecimal() else None
