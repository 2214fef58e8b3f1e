"""`tagwire link`"""

from typing import Annotated

import typer

from tagwire_broker.api.home import find_broker, find_token, home
from tagwire_dashboard.auth import links

EXAMPLES = """
tagwire link                                the dashboard that runs here, or beside the broker
tagwire link --url http://localhost:8000    through a tunnel or a proxy
xdg-open "$(tagwire link)"                  open it
"""


def command(
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", envvar="TAGWIRE_DASHBOARD_URL", help="Where your browser finds the dashboard."
        ),
    ] = None,
) -> None:
    """Print a link that logs in to the dashboard. It works for a day."""
    url = url or links.recorded(home()) or links.url_of(find_broker().host, links.DEFAULT_PORT)
    print(links.login_link(links.check_url(url), find_token()))
