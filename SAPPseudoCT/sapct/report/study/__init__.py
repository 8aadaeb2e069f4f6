"""A study's report, tables and CSV files."""
