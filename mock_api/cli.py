"""The mock-api command."""

import logging
import socket
import sys
from random import Random

import click
from werkzeug.serving import make_server

from mock_api import items
from mock_api.app import create_app
from validated import __version__
from validated.base.errors import UsageFailure

HOST = "127.0.0.1"
SHARE = click.FloatRange(0, 1)


@click.command(context_settings={"show_default": True})
@click.option("--port", type=click.IntRange(0, 65535), default=5000, help="0 takes a free port.")
@click.option(
    "--items",
    "total",
    type=click.IntRange(0, 10_000_000),
    help="Serve this many generated items instead of the 7 known ones.",
)
@click.option("--tickets", type=click.IntRange(0, 1_000_000), default=60, help="How many the help desk has.")
@click.option("--dirty", type=SHARE, default=0.0, help="The share of items to spoil.")
@click.option("--flaky", type=SHARE, default=0.0, help="The share of requests that get 429, 503 or a cut body.")
@click.option("--seed", type=int, default=0, help="The same seed gives the same items.")
@click.version_option(__version__)
def main(port: int, total: int | None, tickets: int, dirty: float, flaky: float, seed: int) -> None:
    """Serve the shop API and a help desk's on 127.0.0.1, and print its address once it is ready."""
    random = Random(seed)
    shelves = items.known() if total is None else items.generated(total, random)
    items.spoil(shelves, dirty, random)
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        click.echo(f"Cannot listen on port {port}: {error.strerror}. Choose another with --port.", err=True)
        sys.exit(UsageFailure.exit_code)
    logging.getLogger("werkzeug").disabled = True  # its request log would show the API key
    server = make_server(HOST, port, create_app(shelves, tickets, flaky, random), threaded=True, fd=listener.fileno())
    click.echo(f"http://{HOST}:{listener.getsockname()[1]}")
    server.serve_forever()
