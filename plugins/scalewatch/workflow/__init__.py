"""Holds the repeatable steps that Airflow's tasks and the commands both call."""
