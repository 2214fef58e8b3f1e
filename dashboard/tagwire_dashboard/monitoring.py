"""The routes that need no login: one for health checks, and one for Prometheus."""

from typing import Literal

from fastapi import APIRouter, Response

from tagwire_dashboard.context import CurrentContext
from tagwire_dashboard.models import Health, TargetGroup
from tagwire_dashboard.msgspec_routes import Json, described

router = APIRouter(tags=["monitoring"])


@router.get("/healthz", **described(Health))
async def health() -> Response:
    """Answers while the dashboard serves, even without a broker: restarting it would not bring that back."""
    return Json(Health("ok"))


@router.get("/prometheus/targets", **described(list[TargetGroup]))
async def targets(context: CurrentContext, role: Literal["worker", "broker"] = "worker") -> Response:
    """Every worker's /metrics, or the broker's, for `http_sd_configs`. Prometheus keeps its list while this fails."""
    if role == "broker":
        address = (await context.cache.ask(context.client.cluster)).metrics_address
        return Json([TargetGroup([address], {})] if address else [])
    groups = {
        worker.metrics_address: TargetGroup([worker.metrics_address], {"worker": worker.name})
        for worker in await context.cache.ask(context.client.workers)
        if worker.metrics_address and worker.state != "lost"
    }
    return Json(list(groups.values()))
