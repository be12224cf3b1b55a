name: ranking
expectations:
  - {type: expect_column_min_to_be_between, kwargs: {column: place, min_value: 1, max_value: 1}}
  - {type: expect_column_values_to_not_be_null, kwargs: {column: place}}
