"""The Airflow front door: operators, triggers, DAG loading and web routes."""
