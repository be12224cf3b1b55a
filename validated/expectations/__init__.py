"""Great Expectations suites, evaluated in SQL."""
