"""Great Expectations suites, evaluated in SQL. Importing the package registers the built-in rules."""

from validated.expectations import aggregate_rules, row_rules, table_rules

__all__ = ["aggregate_rules", "row_rules", "table_rules"]
