# tap-file products.csv | target-validated --config load.yml
# For Postgres, put `postgres_url` in place of `destination_path`.
destination_path: lake
on_invalid: quarantine
streams:
  products:
    mode: upsert
    key_properties: [product_id]
    select:
      product_id: ProductKey
      name: Product Name
      brand: Brand
      color: Color
      unit_cost_usd: cast(translate("Unit Cost USD", '$,', '') as decimal(12, 2))
      unit_price_usd: cast(translate("Unit Price USD", '$,', '') as decimal(12, 2))
      product_category_id: cast(CategoryKey as integer)
      product_subcategory_id: cast(SubcategoryKey as integer)
    expectations:
      - type: expect_column_values_to_be_between
        kwargs: {column: unit_price_usd, min_value: 1}
      - type: expect_column_pair_values_a_to_be_greater_than_b
        kwargs: {column_A: unit_price_usd, column_B: unit_cost_usd}
