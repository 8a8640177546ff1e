# The trainer for TPU hosts. Build it from the project's root:
#   docker build --platform linux/amd64 --file trainer/Dockerfile --tag trainer .
ARG PYTHON_VERSION=3.12
FROM python:${PYTHON_VERSION}-slim

# A host's lines reach `kubectl logs` as they are printed, and none is lost when its pod is killed.
ENV PYTHONUNBUFFERED=1
WORKDIR /app

# Dependencies come first, so that editing the trainer leaves this layer cached.
# jax[tpu] brings the libtpu that matches JAX, and pathwaysutils connects JAX to a Pathways workload's proxy.
COPY pyproject.toml .
ARG WITH_DATA=yes
# Pathways' servers must match it. Without one, it is the newest that pyproject.toml allows.
ARG JAX_VERSION
RUN pip install --no-cache-dir uv && \
    uv pip install --system --no-cache --compile-bytecode -r pyproject.toml --extra trainer \
        $([ "${WITH_DATA}" = no ] || echo --extra data) "jax[tpu]${JAX_VERSION:+==$JAX_VERSION}" pathwaysutils
# So that `docker inspect` tells which servers this image needs.
ENV JAX_VERSION=${JAX_VERSION}

COPY trainer trainer
# Otherwise every host would compile them as it starts.
RUN python3 -m compileall -q --invalidation-mode checked-hash trainer
