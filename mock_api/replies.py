"""How the mock APIs answer."""

import msgspec
from flask import Response


def json_reply(body: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(body), status, mimetype="application/json")
