"""CSV and Parquet: our own exports, and anyone's table with a column mapping."""
