# Load two files as they are, then keep watch over them. Every rule here fails somewhere, on purpose.
# Afterwards: select rule, rows_failed from _validated_latest_results; select * from _validated_failing_rows
postgres_url: ${DATABASE_URL}
plugins: [rules.py]
steps:
  load:
    tap: [tap-file, flights.csv, airports.csv]
    target:
      postgres_url: ${DATABASE_URL}
      streams:
        flights: {mode: replace}
        airports: {mode: replace}
  check_flights: {after: [load], check: flights, suite: flights.yml, optional: true}
  check_airports:
    after: [load]
    check: airports
    optional: true
    suite:
      - {type: expect_column_values_to_be_unique, kwargs: {column: airport}}
