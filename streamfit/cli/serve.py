"""`streamfit serve`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from streamfit.cli.terminal import tell
from streamfit.core.extras import need
from streamfit.errors import SettingError
from streamfit.monitoring.monitor import Monitor
from streamfit.monitoring.prometheus import MAX_SERIES


def serve(
    database: Annotated[Path, typer.Argument(metavar="MONITOR.db", help="A Monitor's file.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 9108,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Whoever can reach it sees everything.")
    ] = "127.0.0.1",
    max_series: Annotated[
        int, typer.Option(min=2, help="Past this many, /metrics leaves out the smallest groups.")
    ] = MAX_SERIES,
) -> None:
    """Serve a monitor's metrics and alerts, as a page and for Prometheus.

    \b
    Examples:
      streamfit serve monitor.db
      streamfit serve monitor.db --host 0.0.0.0 --port 9200
    """
    server_type = need("streamfit.monitoring.server", "serve").Server
    with Monitor(database) as monitor:
        monitor.overview()  # so that a missing extra stops it now
        try:
            server = server_type(monitor, host, port, max_series)
        except OSError as error:
            raise SettingError(
                f"cannot listen on {host} port {port}: {error.strerror}; change --port or --host"
            ) from None
        with server, suppress(KeyboardInterrupt):
            tell(f"serving {server.url} and {server.url}metrics; Ctrl-C stops")
            server.serve_forever()
