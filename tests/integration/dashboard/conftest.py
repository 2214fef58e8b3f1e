from support.dashboard import api, client, dashboard, stranger  # noqa: F401
