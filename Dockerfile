# One image for cron and for Airflow:
#   docker run --rm --user "$(id -u):$(id -g)" -v "$PWD:/programme" faircall faircall run
#   docker run -e FAIRCALL_DATA=... faircall airflow scheduler
FROM python:3.11-slim-bookworm

ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ENV PATH=/opt/faircall/bin:$PATH \
    HOME=/home/faircall \
    USER=faircall \
    AIRFLOW_HOME=/home/faircall/airflow \
    AIRFLOW__CORE__DAGS_FOLDER=/opt/faircall/dags \
    AIRFLOW__CORE__LOAD_EXAMPLES=False

WORKDIR /src
COPY constraints.txt ./
# PyPI's torch for Linux brings gigabytes of CUDA, so the CPU build goes in first.
RUN python -m venv /opt/faircall \
    && pip install --no-cache-dir --no-deps --index-url "$TORCH_INDEX" torch==2.13.0
COPY pyproject.toml README.md ./
COPY dags dags
COPY sql sql
COPY scheduler scheduler
# With --user, the container has a user that the image does not know, and Airflow must be able to make its home.
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --constraint constraints.txt ".[airflow,sftp]" \
    && cp -r dags /opt/faircall/dags \
    && useradd --create-home --uid 10001 faircall \
    && chmod 1777 /home/faircall \
    && install -d -o faircall -g faircall /programme

USER 10001
WORKDIR /programme
CMD ["faircall", "run"]
