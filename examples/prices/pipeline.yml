# The same pipeline runs on DuckDB and on Spark: uncomment the next line, or give --spark.
# spark: local[*]
on_invalid: quarantine
sources:
  prices:
    path: [landing/products.csv, field_prices.csv]
    schema:
      properties:
        brand: {type: string}
        price: {type: number, exclusiveMinimum: 0, maximum: 100}
        quantity: {type: [integer, "null"], minimum: 1}
        date: {type: string, format: date}
  ratings:
    path: ratings.csv
    schema:
      properties:
        absorption_rate: {type: integer, minimum: 1, maximum: 5}
        comfort: {type: integer, minimum: 1, maximum: 5}
steps:
  land:
    tap: [tap-diaper]
    target:
      destination_path: landing
      escape_formulas: false
      on_invalid: quarantine
      streams:
        products: {mode: replace}
  clean_prices:
    after: [land]
    sql: clean_prices.sql
    suite:
      - {type: expect_column_values_to_not_be_null, kwargs: {column: quantity}}
      - {type: expect_column_values_to_match_regex, kwargs: {column: country, regex: "^[A-Z]{2}$"}}
  rated_brands:
    after: [clean_prices]
    sql: rated_brands.sql
    suite:
      - {type: expect_column_values_to_be_unique, kwargs: {column: brand}}
      - {type: expect_column_values_to_be_between, kwargs: {column: cents_each, min_value: 5, max_value: 50}}
      - {type: expect_table_row_count_to_be_between, kwargs: {min_value: 1}}
