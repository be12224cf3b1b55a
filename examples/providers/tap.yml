lowercase_columns: true
