"""tap-diaper's settings, from a config file and TAP_DIAPER_* variables."""

import json
import os
from pathlib import Path
from typing import Annotated

from msgspec import Struct

from validated.base import config, formats
from validated.base.errors import UsageFailure
from validated.base.settings import about
from validated.singer import http


class Settings(Struct, frozen=True):
    api_url: Annotated[str, about("The server's root")] = "http://127.0.0.1:5000"
    api_key: Annotated[str, about("The API key; the default is the mock's", min_length=1, secret=True)] = "scientist007"
    shops: Annotated[list[str], about("The shops to read, in this order; all of them if empty")] = []
    start_date: Annotated[str | None, about("Skip items dated before this day")] = None
    incremental: Annotated[bool, about("Read each shop from its bookmark on")] = False
    timeout: Annotated[float, about("Seconds to wait for the server", gt=0, le=86400)] = 30
    max_retries: Annotated[int, about("Further tries for each request", ge=0)] = 6
    user_agent: Annotated[str, about("The User-Agent header", pattern=r"^[!-~][ -~]*\Z")] = "tap-diaper"


def load(path: Path | None) -> Settings:
    overrides = config.from_environment("TAP_DIAPER", Settings.__struct_fields__, os.environ)
    if "shops" in overrides:
        overrides["shops"] = _shop_list(overrides["shops"])
    given = config.read_config(path) if path else {}
    settings = config.convert(given | overrides, Settings, "tap-diaper's settings")
    if not http.origin(settings.api_url):
        raise UsageFailure('"api_url" is not an HTTP address.', "Write it like http://127.0.0.1:5000.")
    if settings.start_date and not formats.is_date_time(settings.start_date):
        raise UsageFailure('"start_date" is not a date.', "Write it like 2019-02-01 or 2019-02-01T00:00:00Z.")
    return settings


def _shop_list(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return [shop.strip() for shop in text.split(",")]
