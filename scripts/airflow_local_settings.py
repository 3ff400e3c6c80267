"""Airflow imports this under `make airflow`, where its database is SQLite.

A backfill reads and then writes within a savepoint. If the scheduler has written in between, SQLite refuses at once,
whatever its timeout. Airflow then deletes the backfill's runs, and the scheduler dies on finding them gone.
"""

from sqlalchemy import Engine, event


@event.listens_for(Engine, "savepoint")
def take_the_write_lock_first(connection, _name):
    if connection.dialect.name == "sqlite" and not connection.connection.driver_connection.in_transaction:
        connection.exec_driver_sql("BEGIN IMMEDIATE")
