"""A tap on Meltano's SDK, with a child stream. It kills itself on reaching the shop that DIE_AT names."""

import os
import signal

from singer_sdk import Stream, Tap

SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}, "shop": {"type": "integer"}}}


class Shops(Stream):
    name, schema, primary_keys = "shops", SCHEMA, ("id",)

    def get_records(self, context):
        return [{"id": shop} for shop in range(1, int(os.environ["SHOPS"]) + 1)]

    def get_child_context(self, record, context):
        return {"shop": record["id"]}


class Parts(Stream):
    name, schema, primary_keys, parent_stream_type = "parts", SCHEMA, ("id",), Shops

    def get_records(self, context):
        if str(context["shop"]) == os.environ.get("DIE_AT"):
            os.kill(os.getpid(), signal.SIGKILL)
        return [{"id": 10 * context["shop"]}]


class TapShops(Tap):
    name = "tap-shops"

    def discover_streams(self):
        return [Shops(self), Parts(self)]


TapShops.cli()
