"""Holds the repeatable stages that Airflow's tasks and the commands both call."""
