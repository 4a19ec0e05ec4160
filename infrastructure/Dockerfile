# Build from the repository's root: docker build -f infrastructure/Dockerfile .

FROM mambaorg/micromamba:2 AS minio
RUN micromamba install -y -n base -c conda-forge minio-server curl && micromamba clean -y --all
USER root
RUN install -d -o "$MAMBA_USER" /data
USER $MAMBA_USER
ENV PATH=/opt/conda/bin:$PATH MINIO_UPDATE=off MINIO_BROWSER=off MINIO_CALLHOME_ENABLE=off
CMD ["minio", "server", "/data", "--address", ":9000"]

FROM python:3.15-slim AS build
# --build-arg EXTRAS="--extra waves" adds PyTorch and Orca.
ARG EXTRAS=""
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY pyproject.toml uv.lock README.md LICENSE ./
COPY src src
COPY flows flows
COPY tasks tasks
RUN UV_PROJECT_ENVIRONMENT=/opt/currentcast \
    uv sync --frozen --no-default-groups --no-editable --compile-bytecode $EXTRAS

FROM python:3.15-slim AS currentcast
COPY --from=build /opt/currentcast /opt/currentcast
COPY deployments /opt/deployments
RUN useradd --create-home --uid 10001 currentcast
USER currentcast
WORKDIR /home/currentcast
ENV PATH=/opt/currentcast/bin:$PATH \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
    PREFECT_SERVER_UI_STATIC_DIRECTORY=/home/currentcast/ui
CMD ["currentcast", "--help"]
