"""The fork servers of a job's spawned worlds are forked from one template, so that its imports are paid for once."""

import contextlib

from tagwire_worker.context import WorkerContext
from tagwire_worker.launch import preloading
from tagwire_worker.launch.fork_server import ForkServerHandle
from tagwire_worker.launch.plan import Plan


class Template:
    def __init__(self, context: WorkerContext) -> None:
        self._context = context
        self._handle: ForkServerHandle | None = None

    def start(self, plan: Plan) -> ForkServerHandle:
        self._handle = self._handle or self._context.fork_server(plan.template_env, preloading.TEMPLATE)
        return self._handle

    def clone(self, plan: Plan, modules: list[str]) -> ForkServerHandle:
        foreground = self._context.foreground is not None
        with contextlib.suppress(ConnectionError):
            return ForkServerHandle(plan.env, modules, foreground, self.start(plan))
        self.close()  # Somebody has killed it.
        return ForkServerHandle(plan.env, modules, foreground, self.start(plan))

    def close(self) -> None:
        if self._handle is not None:
            self._handle.dismiss()
            self._handle = None
