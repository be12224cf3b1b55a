# Check two files, load them, check the load, let dbt count providers by state, and publish the count only if it passes.
# The database is the one that PGHOST, PGPORT, PGUSER, PGPASSWORD and PGDATABASE name, for us and for dbt.
postgres_url: ""
sources:
  npi_file: npi_small.csv
  states_file: state_abbreviations.csv
steps:
  check_npi: {check: npi_file, suite: suites/npi_small_file_suite.json}
  check_states: {check: states_file, suite: suites/state_abbreviations_file_suite.json}
  load:
    after: [check_npi, check_states]
    tap: [tap-file, --config, tap.yml, npi_small.csv, state_abbreviations.csv]
    target:
      destination: postgres
      streams:
        npi_small: {mode: replace}
        state_abbreviations: {mode: replace}
  check_load: {after: [load], check: npi_small, suite: suites/npi_small_db_table_suite.json}
  models: {after: [check_load], command: [dbt, run, --project-dir, dbt, --profiles-dir, dbt]}
  prod_count_providers_by_state:
    after: [models]
    sql: publish.sql
    suite: suites/count_providers_by_state_suite.json
