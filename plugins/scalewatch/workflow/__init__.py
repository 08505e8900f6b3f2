"""Steps that can be repeated. Airflow's tasks and the commands both call them."""
