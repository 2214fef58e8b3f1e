"""Why a job is stuck: a pure function from two rounds of snapshots to a report, and that report as text."""

from tagwire_broker.diagnosis.report import Diagnosis, Unreceived
from tagwire_broker.diagnosis.standing import StandingDeadlock
from tagwire_broker.diagnosis.text import render, render_unreceived
from tagwire_broker.diagnosis.unreceived import never_received
from tagwire_broker.diagnosis.verdict import diagnose, finished, queued, worth_inspecting

__all__ = [
    "Diagnosis",
    "StandingDeadlock",
    "Unreceived",
    "diagnose",
    "finished",
    "never_received",
    "queued",
    "render",
    "render_unreceived",
    "worth_inspecting",
]
