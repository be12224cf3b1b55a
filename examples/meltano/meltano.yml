# With singer-validated on PATH and `mock-api` running: meltano run tap-diaper target-validated
# For "replace" with a tap on Meltano's SDK: target-validated --config FILE -- meltano invoke TAP
version: 1
default_environment: dev
send_anonymous_usage_stats: false
environments:
  - name: dev
plugins:
  extractors:
    - name: tap-diaper
      namespace: tap_diaper
      executable: tap-diaper
      capabilities: [catalog, discover, state]
      settings:
        - name: api_url
        - name: api_key
          sensitive: true
        - name: incremental
          kind: boolean
      config:
        incremental: true
  loaders:
    - name: target-validated
      namespace: target_validated
      executable: target-validated
      capabilities: [activate-version]
      settings:
        - name: destination_path
        - name: postgres_url
          sensitive: true
        - name: on_invalid
        - name: streams
          kind: object
      config:
        destination_path: lake
        on_invalid: quarantine
        streams:
          products:
            mode: upsert
            expectations:
              - type: expect_column_values_to_be_between
                kwargs: {column: price, min_value: 0.5, max_value: 100}
