"""The shop API beside the help desk's, and the ways in which both misbehave on request."""

from random import Random

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from mock_api import helpdesk
from mock_api.items import Shelves
from mock_api.replies import json_reply

API_KEY = "scientist007"
PREFIX = "diaper/api/v1.0"


def create_app(shelves: Shelves, tickets: int, flaky: float, random: Random) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.register_blueprint(helpdesk.blueprint(tickets))

    @app.before_request
    def check_key() -> None:
        if request.view_args and request.view_args.pop("key", API_KEY) != API_KEY:
            abort(401, "Wrong API key.")

    @app.get("/<key>", strict_slashes=False)
    def index() -> Response:
        apis = {"shops": "list the shops", "items/<shop_name>": "list the items of one shop"}
        return json_reply(
            {"apis": [{"description": text, "url": f"<api_key>/{PREFIX}/{path}"} for path, text in apis.items()]}
        )

    @app.get(f"/<key>/{PREFIX}/shops")
    def shops() -> Response:
        return json_reply({"shops": list(shelves)})

    @app.get(f"/<key>/{PREFIX}/items/<shop>")
    def items(shop: str) -> Response:
        if shop not in shelves:
            abort(404, "Unknown shop.")
        return json_reply({"items": shelves[shop]})

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> Response:
        return json_reply({"error": error.description}, error.code or 500)

    @app.after_request
    def misbehave(response: Response) -> Response:
        if response.status_code != 200 or random.random() >= flaky:
            return response
        return random.choice([_rate_limited, _unavailable, _cut])(response)

    return app


def _rate_limited(_: Response) -> Response:
    response = json_reply({"error": "Too many requests."}, 429)
    response.headers["Retry-After"] = "1"
    return response


def _unavailable(_: Response) -> Response:
    return json_reply({"error": "Service unavailable."}, 503)


def _cut(response: Response) -> Response:
    body = response.get_data()
    response.set_data(body[: len(body) // 2])
    response.content_length = len(body)
    return response
