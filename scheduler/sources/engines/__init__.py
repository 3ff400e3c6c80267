"""The engines that run sql/weekly_states.sql: DuckDB, the programme's own database, and Spark."""
