#!/usr/bin/env bash
# Airflow on this machine only, with the DAG and a simulated programme. Ctrl-C stops it.
set -euo pipefail
cd "$(dirname "$0")/.."
port=${PORT:-8080}
export AIRFLOW_HOME=$PWD/.airflow AIRFLOW__CORE__DAGS_FOLDER=$PWD/dags AIRFLOW__CORE__LOAD_EXAMPLES=False
export AIRFLOW__CORE__PARALLELISM=2 AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION=False
export AIRFLOW__API__BASE_URL=http://127.0.0.1:$port
export FAIRCALL_DATA=$AIRFLOW_HOME/data FAIRCALL_OUT=$AIRFLOW_HOME/out FAIRCALL_BUDGET=200

rm -rf "$FAIRCALL_DATA"  # simulated up to today, each time
faircall simulate "$FAIRCALL_DATA" >/dev/null
airflow db migrate >"$AIRFLOW_HOME/servers.log" 2>&1
trap 'kill $(jobs -p) 2>/dev/null' EXIT
for server in "api-server -H 127.0.0.1 -p $port" "scheduler --skip-serve-logs" dag-processor; do
  # shellcheck disable=SC2086
  airflow $server >>"$AIRFLOW_HOME/servers.log" 2>&1 &
done
echo "Airflow is starting at $AIRFLOW__API__BASE_URL. Lists and reports go to $FAIRCALL_OUT."
echo "Log in as admin, with the password in $AIRFLOW_HOME/simple_auth_manager_passwords.json.generated"
wait
