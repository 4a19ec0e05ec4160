"""Prefect's server, answering only this machine's own pages: python -m ... PORT."""

import sys
from collections.abc import Awaitable, Callable
from typing import Any

import uvicorn
from prefect.server.api.server import create_app

from currentcast.core.process import become_helper

type App = Callable[[Any, Any, Any], Awaitable[None]]

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


def own_pages_only(app: App) -> App:
    """Refuse another site's page, and a name that another site has pointed at this machine.

    Any port will do for the host, so that the UI also works through an SSH tunnel.
    """

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        headers = {
            name.decode(): value.decode("latin-1") for name, value in scope.get("headers", ())
        }
        host = headers.get("host", "")
        own = host in LOOPBACK or host.rpartition(":")[0] in LOOPBACK
        if scope["type"] == "lifespan" or (
            own and headers.get("origin") in (None, f"http://{host}")
        ):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await send({"type": "http.response.start", "status": 403, "headers": []})
            await send({"type": "http.response.body", "body": b"foreign origin or host"})

    return guarded


if __name__ == "__main__":
    become_helper()
    server = own_pages_only(create_app(final=True))
    uvicorn.run(server, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
