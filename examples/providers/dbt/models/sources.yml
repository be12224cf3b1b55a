sources:
  - name: loaded
    schema: public
    tables:
      - name: npi_small
      - name: state_abbreviations
