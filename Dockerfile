FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl git openssh-client tini \
    && rm -rf /var/lib/apt/lists/*

# Add `local` to run benchmarks in the containers themselves: it brings MPI and torch.
ARG EXTRAS=postgres,kubernetes
WORKDIR /opt/scalewatch
COPY pyproject.toml requirements.txt README.md LICENSE ./
COPY plugins plugins
COPY dags dags
RUN pip install --no-cache-dir --constraint requirements.txt ".[${EXTRAS}]" && rm -r plugins

# A new volume takes its owner from the folder that it is mounted on. The studies, and any
# repository among them, belong to a user of the host, which git refuses by default.
RUN useradd --uid 50000 --create-home scalewatch \
    && install -d -o scalewatch -g scalewatch -m 700 /var/lib/scalewatch /var/lib/airflow \
    && git config --system safe.directory '*'
USER 50000
WORKDIR /home/scalewatch
ENV SCALEWATCH_HOME=/var/lib/scalewatch AIRFLOW_HOME=/var/lib/airflow

# tini reaps local jobs, which outlive the tasks that start them.
ENTRYPOINT ["tini", "-s", "--"]
CMD ["scalewatch", "--help"]
