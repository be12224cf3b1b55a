# tap-file --encoding cp1252 customers.csv | target-validated --config load.yml
# For Postgres, put `postgres_url` in place of `destination_path`.
destination_path: lake
streams:
  customers:
    mode: insert_ignore
    key_properties: [customer_id]
    select:
      customer_id: CustomerKey
      name: Name
      dob: Birthday
      city: initcap(City)
      state: State Code
      zip: cast("Zip Code" as text)
      country: >
        case Country
          when 'Australia' then 'AU' when 'Canada' then 'CA' when 'France' then 'FR' when 'Germany' then 'DE'
          when 'Italy' then 'IT' when 'Netherlands' then 'NL' when 'United Kingdom' then 'GB'
          when 'United States' then 'US' else Country
        end
    expectations:
      - type: expect_column_values_to_be_in_set
        kwargs: {column: country, value_set: [AU, CA, DE, FR, GB, IT, NL, US]}
      - type: expect_column_values_to_be_between
        kwargs: {column: dob, min_value: 1900-01-01, max_value: {$PARAMETER: now()}}
