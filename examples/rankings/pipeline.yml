# Load what is new at the shops, rank it in four ways, then rank the offers by all four. It needs only `mock-api`.
max_concurrency: 3
steps:
  load:
    tap: [tap-diaper, --config, tap.yml]
    target:
      destination: parquet
      destination_path: tables   # where the other steps find it, with its types
      state_id: shops
      on_invalid: quarantine
      streams:
        products:
          mode: upsert
          expectations:
            - {type: expect_column_values_to_be_between, kwargs: {column: price, min_value: 0.5, max_value: 100}}
  by_brand: {after: [load], sql: sql/by_brand.sql, suite: ranking.yml}
  by_model: {after: [load], sql: sql/by_model.sql, suite: ranking.yml}
  by_shop: {after: [load], sql: sql/by_shop.sql, suite: ranking.yml}
  by_country: {after: [load], sql: sql/by_country.sql, suite: ranking.yml}
  best_offers: {after: [by_brand, by_model, by_shop, by_country], sql: sql/best_offers.sql, suite: ranking.yml}
