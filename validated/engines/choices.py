"""Finding types that suit a user's SQL, where the data leaves them open."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations, islice, product

from validated.engines.engine import QueryError

MOST_TRIES = 600


def first_that_suits[Key, Found](
    options: Mapping[Key, Sequence[str]], attempt: Callable[[dict[Key, str]], Found]
) -> Found:
    """Try each key's spellings, the best first, until a choice suits. If none does, raise the first error."""
    errors = []
    for chosen in dict.fromkeys(islice(_likeliest_first(list(options.values())), MOST_TRIES)):
        try:
            return attempt(dict(zip(options, chosen, strict=True)))
        except QueryError as error:
            errors.append(error)
    raise errors[0]


def _likeliest_first(options: list[Sequence[str]]) -> Iterator[tuple[str, ...]]:
    def changing(count: int) -> Iterator[tuple[str, ...]]:
        for changed in combinations([place for place, one in enumerate(options) if len(one) > 1], count):
            yield from product(*(one[1:] if place in changed else one[:1] for place, one in enumerate(options)))

    yield from changing(0)
    yield from changing(1)
    for rank in range(1, max(map(len, options), default=1)):  # often all want the same
        yield tuple(one[min(rank, len(one) - 1)] for one in options)
    for count in range(2, len(options) + 1):
        yield from changing(count)
