"""The dashboard: a page and a JSON API over a broker. Only `Dashboard` is public."""

from tagwire_dashboard.server import Dashboard

__all__ = ["Dashboard"]
