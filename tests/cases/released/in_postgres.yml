postgres_url: ${DATABASE_URL}
steps:
  total: {sql: total.sql, suite: [{type: expect_table_row_count_to_equal, kwargs: {value: 1}}]}
