postgres_url: ${DATABASE_URL}
default_target_schema: warehouse
state_id: shop
checkpoint: {records: 10000, seconds: 5}
publish: each_stream
streams:
  "*":
    set: {email: md5(email)}
    drop: [password_hash]
  orders:
    expectations:
      - {type: expect_column_values_to_be_between, kwargs: {column: quantity, min_value: 1}}
      - {type: expect_column_values_to_not_be_null, kwargs: {column: status}}
