# validated load 'week-*.xlsx' --config load.yml
destination_path: lake
on_invalid: quarantine
file:
  name: deliveries
  rename: {Net Amount: Amount}   # since week 3
  types: {Amount: number, Discount: number}
  null_values: {Discount: [n/a]}
  lowercase_columns: true
streams:
  deliveries:
    mode: upsert
    key_properties: [delivery]
    expectations:
      - {type: expect_column_values_to_be_between, kwargs: {column: amount, min_value: 0}}
