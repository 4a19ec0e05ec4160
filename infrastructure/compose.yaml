# Prefect on PostgreSQL, a worker, a Dask cluster and MinIO. See docs/deployment.md.
name: currentcast

x-currentcast: &currentcast
  image: currentcast:local
  build: { context: .., dockerfile: infrastructure/Dockerfile, target: currentcast }
  restart: unless-stopped
  init: true
  environment:
    PREFECT_API_URL: http://prefect:4200/api
    PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?choose a password for Prefect}
    AWS_ENDPOINT_URL: http://minio:9000
    AWS_ACCESS_KEY_ID: currentcast
    AWS_SECRET_ACCESS_KEY: ${MINIO_PASSWORD:?choose a password for MinIO}
    AWS_DEFAULT_REGION: us-east-1
    AWS_EC2_METADATA_DISABLED: "true"
    ALERT_URL: ${ALERT_URL:-}

x-timing: &timing
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 90s

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *timing
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, prefect]

  minio:
    build: { context: .., dockerfile: infrastructure/Dockerfile, target: minio }
    restart: unless-stopped
    environment:
      MINIO_ROOT_USER: currentcast
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD:?}
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["minio:/data"]
    healthcheck:
      <<: *timing
      test: [CMD, curl, -fs, "http://127.0.0.1:9000/minio/health/cluster"]

  bucket:
    <<: *currentcast
    restart: "no"
    command: [python, -c, "import s3fs; s3fs.S3FileSystem().makedirs('currentcast', exist_ok=True)"]
    depends_on:
      minio: { condition: service_healthy }

  prefect:
    <<: *currentcast
    command: prefect server start --host 0.0.0.0
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${POSTGRES_PASSWORD:?}@postgres/prefect
      PREFECT_SERVER_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?}
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
    volumes: ["prefect:/home/currentcast"]  # the leases
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      <<: *timing
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health')"]

  worker:
    <<: *currentcast
    command: prefect worker start --pool currentcast --type process --with-healthcheck
    volumes: ["worker:/home/currentcast"]  # the last valid alert URLs
    depends_on:
      prefect: { condition: service_healthy }
      scheduler: { condition: service_healthy }
      bucket: { condition: service_completed_successfully }
    healthcheck:
      <<: *timing
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/health')"]

  # Dask runs any code that it is sent, so none of its ports leaves the compose network.
  scheduler:
    <<: *currentcast
    command: dask scheduler --port 8786 --no-dashboard --dashboard-address 127.0.0.1:8787
    environment: {}
    healthcheck:
      <<: *timing
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8787/health')"]

  # No memory limit: by default a worker gets one core's share, too little for a retraining.
  dask-worker:
    <<: *currentcast
    command: dask worker tcp://scheduler:8786 --nthreads 1 --memory-limit 0 --no-dashboard --dashboard-address 127.0.0.1:8790
    deploy: { replicas: 2 }
    depends_on:
      scheduler: { condition: service_healthy }
    healthcheck:
      <<: *timing
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8790/health')"]

volumes:
  prefect:
  worker:
  postgres:
  minio:
