"""Why a job is stuck, wrong or slow: pure functions from what its ranks say to a report, and that report as text."""

from tagwire_broker.diagnosis.hangs import HangWatch
from tagwire_broker.diagnosis.profile_text import render_profile
from tagwire_broker.diagnosis.report import Diagnosis, Profile, Unreceived
from tagwire_broker.diagnosis.standing import StandingDeadlock
from tagwire_broker.diagnosis.text import render, render_mistakes
from tagwire_broker.diagnosis.unreceived import never_received
from tagwire_broker.diagnosis.verdict import diagnose, finished, queued, worth_inspecting

__all__ = [
    "Diagnosis",
    "HangWatch",
    "Profile",
    "StandingDeadlock",
    "Unreceived",
    "diagnose",
    "finished",
    "never_received",
    "queued",
    "render",
    "render_mistakes",
    "render_profile",
    "worth_inspecting",
]
