# One image for every service but PostgreSQL, so that servers and clients are of the same releases.
FROM python:3.11.14-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/olai \
    && /opt/olai/bin/pip install --no-cache-dir --constraint constraints.txt ".[dask,postgres,remote]"

FROM python:3.11.14-slim-bookworm
# A new named volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home olai \
    && install --directory --owner olai --group olai --mode 700 /var/lib/olai /var/lib/mlflow
COPY --from=build /opt/olai /opt/olai
ENV PATH=/opt/olai/bin:$PATH \
    OLAI_HOME=/var/lib/olai \
    PYTHONUNBUFFERED=1
USER olai
WORKDIR /home/olai
CMD ["olai", "--help"]
