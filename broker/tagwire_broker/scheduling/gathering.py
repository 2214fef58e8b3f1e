"""Jobs whose workers come with them: the tasks of `tagwire join`."""

from msgspec import structs

from tagwire_broker.scheduling.endings import numbered
from tagwire_broker.scheduling.record import Ending, Gathering, JoinedTask, Record
from tagwire_common import statuses
from tagwire_common.protocol.messages import Joining


def objection(record: Record, gathering: Gathering, worker: str, joining: Joining) -> str:
    """Why the task cannot be part of the job that has its key, if it cannot."""
    if any(task.worker == worker for task in gathering.tasks.values()):
        return ""
    if record.state != "queued":
        return f"job {gathering.key} is already running, as {record.id}, with another task {joining.index}"
    if joining.count != gathering.count:
        return f"this task counts {joining.count} tasks in job {gathering.key}, and the others {gathering.count}"
    if joining.spec.options.cpus_per_rank != record.spec.options.cpus_per_rank:
        return f"this task's --cpus-per-rank differs from that of the other tasks of job {gathering.key}"
    return ""


def add_task(record: Record, gathering: Gathering, worker: str, joining: Joining) -> None:
    """Ranks are numbered in the order of the tasks. Task 0's options are the job's."""
    gathering.tasks[joining.index] = JoinedTask(worker, joining.spec.programs)
    programs = [program for _, task in sorted(gathering.tasks.items()) for program in task.programs]
    record.spec = structs.replace(joining.spec if joining.index == 0 else record.spec, programs=programs)


def ranks_by_worker(gathering: Gathering) -> dict[str, int]:
    return {task.worker: sum(each.ranks for each in task.programs) for _, task in sorted(gathering.tasks.items())}


def missing(gathering: Gathering) -> str:
    return f"{numbered('task', set(range(gathering.count)) - gathering.tasks.keys())} of {gathering.count}"


def overdue(gathering: Gathering, now: float) -> Ending | None:
    if now - gathering.since < gathering.wait_seconds:
        return None
    reason = f"{missing(gathering)} did not join within {gathering.wait_seconds:g} s"
    return Ending("task_missing", reason, statuses.OWN_FAILURE)
