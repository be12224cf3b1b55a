"""CSV or Parquet files in a folder."""
