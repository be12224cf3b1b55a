"""Input past these is refused."""

LINE_BYTES = 64 << 20
OVER_THE_LINE_LIMIT = f"over {LINE_BYTES >> 20} MB, the limit for one line"
NESTING = 100
COLUMNS = 10_000
EXPANSION = 400  # of a gzip file, a zip archive or a workbook. Real tables shrink 3 to 50 times
EXPANDED_BYTES = 256 << 20  # below this, any expansion will do
SHEET_CELLS = 100_000_000  # in the rectangle around a sheet's values, which is held in memory
DOCUMENT_BYTES = 256 << 20  # of a JSON document that has to be held in memory
