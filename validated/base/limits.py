"""Input past these is refused."""

LINE_BYTES = 64 << 20
OVER_THE_LINE_LIMIT = f"over {LINE_BYTES >> 20} MB, the limit for one line"
NESTING = 100
COLUMNS = 10_000
GZIP_RATIO = 400  # real tables shrink 3 to 50 times
GZIP_BYTES = 256 << 20  # below this, any ratio will do
