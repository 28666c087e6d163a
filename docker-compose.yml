# olai on PostgreSQL. It needs four secrets in .env: see docs/deployment.md.
name: olai

x-olai: &olai
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: &logging
    driver: local # rotates its files

x-health: &health
  interval: 10s
  timeout: 10s
  retries: 3
  start_period: 180s # the first start migrates the databases

x-private: &private
  DO_NOT_TRACK: "1"
  MLFLOW_DISABLE_TELEMETRY: "true"
  MLFLOW_MODEL_CATALOG_URI: ""
  PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
  PREFECT_SERVER_ANALYTICS_ENABLED: "false"
  # Docker hands its client's proxy to every container, and the proxy does not know these names.
  no_proxy: &no-proxy mlflow,prefect,localhost,127.0.0.1,${NO_PROXY:-${no_proxy:-}}
  NO_PROXY: *no-proxy

x-mlflow-client: &mlflow-client
  MLFLOW_TRACKING_URI: http://mlflow:5000
  MLFLOW_TRACKING_USERNAME: olai
  MLFLOW_TRACKING_PASSWORD: &mlflow-password ${MLFLOW_PASSWORD:?set it in .env}

services:
  postgres:
    image: postgres:15.18-bookworm
    user: postgres
    restart: unless-stopped
    logging: *logging
    environment:
      POSTGRES_USER: olai
      POSTGRES_PASSWORD: &postgres-password ${POSTGRES_PASSWORD:?set it in .env}
      POSTGRES_DB: mlflow
    configs:
      - source: second-database
        target: /docker-entrypoint-initdb.d/prefect.sql
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *health
      # Over TCP, since the server that the image runs while it makes the databases has only a socket.
      test: [CMD-SHELL, 'PGPASSWORD="$$POSTGRES_PASSWORD" psql -h 127.0.0.1 -p 5432 -U olai -c "SELECT 1" prefect']

  mlflow:
    <<: *olai
    # The password and olai's check of origins guard it, so it answers to any name that a proxy gives it.
    command: >-
      mlflow server --app-name olai --host 0.0.0.0 --port 5000 --workers 1 --uvicorn-opts=--no-access-log
      --backend-store-uri postgresql+psycopg2://olai@postgres:5432/mlflow
      --artifacts-destination /var/lib/mlflow
      --allowed-hosts * --cors-allowed-origins *
    environment:
      <<: *private
      PGPASSWORD: *postgres-password # in a URL it would need escaping, and would show in logs
      OLAI_MLFLOW_PASSWORD: *mlflow-password
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports:
      - 127.0.0.1:${OLAI_MLFLOW_PORT:-5000}:5000
    volumes:
      - artifacts:/var/lib/mlflow
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - &probe >-
          import os, sys, urllib.request as r;
          login = {"Authorization": "Bearer " + os.environ.get("OLAI_MLFLOW_PASSWORD", "")};
          r.build_opener(r.ProxyHandler({})).open(r.Request(sys.argv[1], headers=login))
        - http://127.0.0.1:5000/api/2.0/mlflow/registered-models/search?max_results=1

  prefect:
    <<: *olai
    command: prefect server start --host 0.0.0.0 --port 4200
    environment:
      <<: *private
      PGPASSWORD: *postgres-password
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://olai@postgres:5432/prefect
      # The worker runs what this API tells it to.
      PREFECT_SERVER_API_AUTH_STRING: &prefect-login olai:${PREFECT_PASSWORD:?set it in .env}
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: &prefect-page ${PREFECT_UI_URL:-http://127.0.0.1:${OLAI_PREFECT_PORT:-4200}}
      PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED: events,flow_runs
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /home/olai/prefect-ui # by default within the package, which is root's
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
    ports:
      - 127.0.0.1:${OLAI_PREFECT_PORT:-4200}:4200
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: [CMD, python, -c, *probe, "http://127.0.0.1:4200/api/ready"]

  worker:
    <<: *olai
    command: olai worker --health-port 8080
    working_dir: /workspace
    environment:
      <<: [*private, *mlflow-client]
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: *prefect-login
      PREFECT_HOME: /var/lib/olai/prefect # where `olai gc` looks for the errors that Prefect stores
      PREFECT_UI_URL: *prefect-page
      OLAI_MLFLOW_UI_URL: ${OLAI_MLFLOW_UI_URL:-http://127.0.0.1:${OLAI_MLFLOW_PORT:-5000}}
      OLAI_WEBHOOK_URL: ${OLAI_WEBHOOK_URL:-}
    volumes:
      - home:/var/lib/olai
      - ${OLAI_WORKSPACE:-./workspace}:/workspace:ro
    depends_on:
      mlflow: { condition: service_healthy }
      prefect: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: [CMD, python, -c, *probe, "http://127.0.0.1:8080/health"]

  models:
    <<: *olai
    command: olai serve --host 0.0.0.0 --port 8000
    environment:
      <<: [*private, *mlflow-client]
      OLAI_API_KEY: ${OLAI_API_KEY:?set it in .env}
    ports:
      - 127.0.0.1:${OLAI_PORT:-8000}:8000
    volumes:
      - home:/var/lib/olai # so that `olai gc` in the worker frees its cached bundles too
    depends_on:
      mlflow: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: [CMD, python, -c, *probe, "http://127.0.0.1:8000/ready"]

configs:
  second-database:
    content: CREATE DATABASE prefect;

volumes:
  postgres:
  artifacts:
  home:
