"""Where sql/weekly_states.sql runs: in DuckDB, in the programme's own database, or on Spark."""
