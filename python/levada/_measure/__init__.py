"""Profiles, their reports, and benchmarks. Nothing here is imported until it is used."""
