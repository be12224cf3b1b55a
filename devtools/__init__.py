"""Servers and peers for the tests, the benchmarks and the demo. Not part of the distribution."""
