name: flights
expectations:
  - type: expect_column_values_to_not_be_null
    kwargs: {column: origin_airport}
  - type: expect_column_values_to_exist_in_other_table
    kwargs: {column: origin_airport, other_table_name: airports, other_column: airport}
    description: A flight from an unknown airport is missing from every regional total.
    meta: {priority: high, remedy: Add the airport to airports.csv or correct its name.}
  - type: expect_column_values_to_be_between
    kwargs: {column: price, min_value: 0}
  - type: expect_rows_to_meet_condition
    kwargs: {condition: "coalesce(price, 0) > 0", row_condition: stops == 'non-stop'}
  - type: expect_column_values_to_be_in_set
    kwargs: {column: stops, value_set: ["1", "2", "3", Non-stop]}
  - type: expect_column_values_to_be_unique_per_period
    kwargs: {column: airline, time_column: departure_time, period: day}
  - type: unexpected_rows_expectation
    kwargs:
      unexpected_rows_query: select * from {batch} where case when stops ~ '^[0-9]+$' then stops::numeric end > 5
  - type: expect_prices_to_be_like_the_others
    kwargs: {group: airline}
