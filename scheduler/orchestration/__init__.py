"""The DAGs' decisions, as functions of plain values. This package follows Airflow's rules, but does not import it."""
