from collections import Counter

import requests

from devtools.mock import mock_api

API = "scientist007/diaper/api/v1.0"


def get(url, path):
    return requests.get(f"{url}/{path}", timeout=30)


def all_items(url):
    shops = get(url, f"{API}/shops").json()["shops"]
    return [item | {"shop": shop} for shop in shops for item in get(url, f"{API}/items/{shop}").json()["items"]]


def test_known_items(api_url):
    items = all_items(api_url)

    assert [item["shop"] for item in items] == ["Aldi", "Kruidvat", "Kruidvat", "Carrefour", "Tesco", "DM", "DM"]
    assert [item["store"] for item in items if "store" in item] == ["Carrefour"]
    assert len(get(api_url, "scientist007").json()["apis"]) == 2


def test_wrong_key_and_unknown_shop(api_url):
    replies = [get(api_url, "wrong/diaper/api/v1.0/shops"), get(api_url, f"{API}/items/Nowhere")]

    assert [(reply.status_code, "error" in reply.json()) for reply in replies] == [(401, True), (404, True)]


def test_generated_items_are_unique_and_seeded():
    with (
        mock_api("--items", 3000) as first,
        mock_api("--items", 3000) as again,
        mock_api("--items", 3000, "--seed", 1) as other,
    ):
        items = all_items(first)

        assert items == all_items(again) != all_items(other)
    assert (
        len({(item["shop"], item["countrycode"], item["brand"], item["model"], item["date"]) for item in items}) == 3000
    )


def test_flaky_replies():
    seen = Counter()
    with mock_api("--flaky", 1) as url:
        for _ in range(30):
            try:
                reply = get(url, f"{API}/shops")
                seen[reply.status_code, "Retry-After" in reply.headers] += 1
            except requests.exceptions.ChunkedEncodingError:
                seen["cut"] += 1

    assert set(seen) == {(429, True), (503, False), "cut"}
