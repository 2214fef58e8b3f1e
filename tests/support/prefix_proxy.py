"""An HTTP proxy on loopback that serves dashboards under path prefixes, in the ways that JupyterHub and nginx do."""

import contextlib
import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_HOP_BY_HOP = {"connection", "transfer-encoding", "date", "server"}


class PrefixProxy:
    """The styles:

    `jupyter` strips the prefix, names it in headers, and puts it before a redirect's absolute path.
    `silent` strips it and says nothing. `absolute` leaves it in the path. All add an Authorization header.
    """

    def __init__(self):
        self.missed = []
        """The paths that were asked for outside every prefix."""
        self._routes = {}
        proxy = self

        class Handler(BaseHTTPRequestHandler):
            def relay(self):
                with contextlib.suppress(OSError, http.client.HTTPException):
                    proxy._relay(self)

            do_GET = do_POST = do_DELETE = relay

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"

    def route(self, prefix, port, style):
        self._routes[prefix] = (port, style)

    def _relay(self, request):
        path = request.path.partition("?")[0]
        prefix = next((each for each in self._routes if f"{path}/".startswith(f"{each}/")), None)
        if prefix is None:
            self.missed.append(path)
            return request.send_error(404)
        port, style = self._routes[prefix]
        headers = {**request.headers, "Authorization": "Bearer of-the-hub", "Connection": "close"}
        if style == "jupyter":
            headers |= {"X-Forwarded-Prefix": prefix, "X-Forwarded-Context": prefix}
        target = request.path if style == "absolute" else "/" + request.path.removeprefix(prefix).removeprefix("/")
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as upstream:
            upstream.request(request.command, target, body, headers)
            reply = upstream.getresponse()
            request.send_response(reply.status)
            for name, value in reply.getheaders():
                rewritten = style == "jupyter" and name == "location" and reply.status // 100 == 3 and value[0] == "/"
                if name not in _HOP_BY_HOP:
                    request.send_header(name, prefix + value if rewritten else value)
            request.end_headers()
            while data := reply.read1(1 << 16):
                request.wfile.write(data)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
