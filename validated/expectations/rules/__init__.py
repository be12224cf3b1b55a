"""The built-in rules. Importing a module registers its rules."""

from validated.expectations.rule import RULES
from validated.expectations.rules import aggregates, distributions, integrity, pairs, queries, tables, text, values

__all__ = ["RULES", "aggregates", "distributions", "integrity", "pairs", "queries", "tables", "text", "values"]
