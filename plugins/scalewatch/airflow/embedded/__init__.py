"""Runs an Airflow of our own, for `serve` and `demo`. Importing it does not import Airflow."""
