# target-validated --config load.yml -- tap-rest --config tap.yml
destination: parquet
destination_path: lake
state_id: helpdesk
streams:
  "*": {mode: upsert}
  tickets:
    expectations:
      - {type: expect_column_values_to_be_in_set, kwargs: {column: status, value_set: [open, pending, solved, closed]}}
