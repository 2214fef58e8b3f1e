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
        str | None, typer.Option("--url", metavar="URL", envvar=links.URL_VARIABLE, help=links.URL_HELP)
    ] = None,
) -> None:
    """Print a link that logs in to the dashboard. It works for a day."""
    recorded, port = links.recorded(home())
    url = url or recorded or links.url_of(find_broker().host, links.DEFAULT_PORT)
    print(links.login_link(links.check_url(url, port), find_token()))
