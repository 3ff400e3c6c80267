#!/usr/bin/env bash
# Airflow on this machine only, with the DAG and a simulated programme. Ctrl-C stops it.
set -euo pipefail
cd "$(dirname "$0")/.."
port=${PORT:-8080}
export AIRFLOW_HOME=$PWD/.airflow AIRFLOW__CORE__DAGS_FOLDER=$PWD/dags AIRFLOW__CORE__LOAD_EXAMPLES=False
export AIRFLOW__CORE__PARALLELISM=2 AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION=False
export AIRFLOW__API__BASE_URL=http://127.0.0.1:$port
export FAIRCALL_DATA=$AIRFLOW_HOME/data FAIRCALL_OUT=$AIRFLOW_HOME/out FAIRCALL_BUDGET=100

# SQLite takes one writer at a time, and the scheduler dies if it waits for longer than this timeout.
export AIRFLOW__DATABASE__SQL_ALCHEMY_CONN="sqlite:///$AIRFLOW_HOME/airflow.db?timeout=120"
log=$AIRFLOW_HOME/servers.log

# Starts a server again if it stops, and says so. After the third time it stops them all.
keep_running() {
  trap 'kill $! 2>/dev/null; exit' TERM
  for _ in 1 2 3; do
    airflow "$@" >>"$log" 2>&1 &
    wait $! || true
    echo "Airflow's $1 stopped. $log says why. It is started again, up to three times in all." >&2
  done
  kill $$
}

rm -rf "$FAIRCALL_DATA"  # simulated up to today, each time
faircall simulate "$FAIRCALL_DATA" --mothers 5000 >/dev/null
mkdir -p "$AIRFLOW_HOME/config"
cp scripts/airflow_local_settings.py "$AIRFLOW_HOME/config/"
airflow db migrate >"$log" 2>&1 || { tail "$log" >&2; exit 1; }
trap 'kill $(jobs -p) 2>/dev/null' EXIT
keep_running api-server -H 127.0.0.1 -p "$port" &
# The scheduler starts the week's run at once, and its tasks fail if the API server is not yet there.
until python -c "import http.client as h; c = h.HTTPConnection('127.0.0.1', $port); c.request('GET', '/api/v2/version'); assert c.getresponse().status == 200" 2>/dev/null; do
  sleep 1
done
keep_running scheduler --skip-serve-logs &
keep_running dag-processor &
echo "Airflow is starting at $AIRFLOW__API__BASE_URL. Lists and reports go to $FAIRCALL_OUT."
echo "Log in as admin, with the password in $AIRFLOW_HOME/simple_auth_manager_passwords.json.generated"
wait
