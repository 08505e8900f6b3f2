# scalewatch on Airflow 3 and PostgreSQL; docs/deployment.md has the details.
#
#   scalewatch secrets            # writes .env
#   docker compose up --build -d  # runs the studies in ./studies, at http://127.0.0.1:8080
name: scalewatch

x-airflow: &airflow
  image: scalewatch:local
  pull_policy: never
  # Also brings in the secrets that the studies name, such as those of webhooks.
  env_file: .env
  environment:
    SCALEWATCH_HOME: /var/lib/scalewatch
    SCALEWATCH_STUDIES: /studies
    AIRFLOW_HOME: /var/lib/airflow
    AIRFLOW__API__BASE_URL: ${SCALEWATCH_URL:-http://127.0.0.1:${SCALEWATCH_PORT:-8080}}
    AIRFLOW__API__INSTANCE_NAME: scalewatch
    AIRFLOW__API__SECRET_KEY: ${AIRFLOW__API__SECRET_KEY:?run scalewatch secrets}
    AIRFLOW__API_AUTH__JWT_ISSUER: scalewatch
    AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW__API_AUTH__JWT_SECRET:?run scalewatch secrets}
    AIRFLOW__CORE__DAGBAG_IMPORT_ERROR_TRACEBACKS: "false"
    AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "false"
    AIRFLOW__CORE__DAGS_FOLDER: /opt/scalewatch/dags
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__EXECUTOR: LocalExecutor
    AIRFLOW__CORE__FERNET_KEY: ${AIRFLOW__CORE__FERNET_KEY:?run scalewatch secrets}
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__PARALLELISM: "8"
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /var/lib/airflow/passwords.json
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: admin:admin
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://airflow:${POSTGRES_PASSWORD:?run scalewatch secrets}@postgres:5432/airflow
    AIRFLOW__SCHEDULER__ORPHANED_TASKS_CHECK_INTERVAL: "60"
    AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT: "30"
    SCALEWATCH_ADMIN_PASSWORD: ${SCALEWATCH_ADMIN_PASSWORD:?run scalewatch secrets}
  volumes:
    - home:/var/lib/scalewatch
    # Shared, so that the API server reads task logs from disk and no log server is needed.
    - airflow:/var/lib/airflow
    # The user's ~/.ssh and git credentials, for private repositories: docs/deployment.md.
    - user:/home/scalewatch
    - ${SCALEWATCH_STUDIES:-./studies}:/studies:ro
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  depends_on: &after-migration
    migrate: {condition: service_completed_successfully}

# Each check starts a Python that imports Airflow, so they are not run often.
x-check: &check
  interval: 60s
  timeout: 60s
  retries: 3
  start_period: 120s

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: airflow
      POSTGRES_DB: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run scalewatch secrets}
    user: postgres
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, postgres, --port, "5432", --username, airflow]
      interval: 5s
      retries: 20
    restart: unless-stopped

  migrate:
    <<: *airflow
    build: .
    command:
      - sh
      - -ec
      - |
        airflow db migrate
        umask 077
        printf '{"admin": "%s"}' "$$SCALEWATCH_ADMIN_PASSWORD" > "$$AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE"
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  api-server:
    <<: *airflow
    command: [airflow, api-server, --host, 0.0.0.0, --port, "8080"]
    ports:
      - 127.0.0.1:${SCALEWATCH_PORT:-8080}:8080
    healthcheck:
      <<: *check
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:8080/api/v2/monitor/health"]
      interval: 10s

  dag-processor:
    <<: *airflow
    command: [python, -m, scalewatch.airflow.preloaded, dag-processor]
    healthcheck:
      <<: *check
      test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]

  # The triggerer cancels local jobs that the scheduler's tasks started, so it must see their
  # processes. Two containers could share those only while they start in order, and after a reboot
  # Docker keeps no order. When either process ends, both are started again.
  scheduler:
    <<: *airflow
    command:
      - bash
      - -c
      - |
        trap 'kill $$(jobs -p) 2>/dev/null; wait' EXIT
        trap 'exit 0' TERM INT
        python -m scalewatch.airflow.preloaded scheduler --skip-serve-logs &
        airflow triggerer --skip-serve-logs &
        wait -n
    depends_on:
      <<: *after-migration
      api-server: {condition: service_healthy}
    healthcheck:
      <<: *check
      test:
        - CMD
        - sh
        - -ec
        - for job in SchedulerJob TriggererJob; do airflow jobs check --job-type $$job --local; done

volumes:
  postgres:
  airflow:
  home:
  user:
