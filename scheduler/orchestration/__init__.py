"""What the DAGs decide, in plain values. It knows Airflow's ways, but does not import it."""
