"""A help desk's API: tickets in pages behind a cursor, their comments behind a Link header, and a bearer token."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta
from operator import itemgetter
from typing import Any

from flask import Blueprint, Response, abort, request, url_for

from mock_api.replies import json_reply

TOKEN = "helpdesk-token-7"
FIRST_MOMENT = datetime(2019, 1, 1, tzinfo=UTC)
TICKETS_A_PAGE, MOST_A_PAGE, COMMENTS_A_PAGE = 25, 1000, 2
STATUSES = ["open", "pending", "solved", "closed"]


def ticket(number: int) -> dict[str, Any]:
    return {
        "id": number,
        "subject": f"Order {7000 + number} has not come",
        "status": STATUSES[number * 7 % len(STATUSES)],
        "hours": number % 16 if number % 50 else 15.5,
        "is_public": number % 3 > 0,
        "updated_at": f"{FIRST_MOMENT + timedelta(minutes=number):%Y-%m-%dT%H:%M:%SZ}",
        "requester": {"id": number % 97, "language": "en"},
    }


def blueprint(total: int) -> Blueprint:
    api, tickets = Blueprint("helpdesk", __name__, url_prefix="/helpdesk/v1"), list(map(ticket, range(1, total + 1)))

    @api.before_request
    def check_token() -> None:
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            abort(401, "Wrong token.")

    @api.get("/tickets")
    def list_tickets() -> Response:
        first_new = bisect_left(tickets, request.args.get("since", ""), key=itemgetter("updated_at"))
        start = max(request.args.get("after", 0, int), first_new)
        end = start + max(min(request.args.get("limit", TICKETS_A_PAGE, int), MOST_A_PAGE), 1)
        return json_reply({"data": tickets[start:end], "meta": {"next": str(end) if end < total else None}})

    @api.get("/tickets/<int:number>/comments")
    def list_comments(number: int) -> Response:
        if not 1 <= number <= total:
            abort(404, "Unknown ticket.")
        comments = [{"id": 10 * number + place, "body": f"Reply {place + 1}"} for place in range(number % 4)]
        start = max(request.args.get("start", 0, int), 0)
        response = json_reply(comments[start : (end := start + COMMENTS_A_PAGE)])
        if end < len(comments):
            response.headers["Link"] = (
                f'<{url_for(".list_comments", number=number, start=end, _external=True)}>; rel="next"'
            )
        return response

    return api
