on_invalid: quarantine
state_id: parts
streams:
  parts:
    mode: upsert
    expectations: [{type: expect_column_values_to_be_between, kwargs: {column: price, min_value: 0}}]
