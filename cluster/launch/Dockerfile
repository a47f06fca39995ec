# The image for rayjob.yaml and ray-up.yaml. From the repository's root:
#   docker build -f cluster/launch/Dockerfile -t REGISTRY/episode-factory:TAG .
FROM python:3.11-slim
# KubeRay's probes use wget. Under `ray up`, the autoscaler runs in this image: it starts machines with boto3, and sets
# them up with ssh and rsync.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml README.md /src/
COPY cluster /src/cluster
COPY factory /src/factory
COPY loaders /src/loaders
COPY manifests /src/manifests
RUN pip install --no-cache-dir /src 'ray[default]' boto3
ENV RAY_USAGE_STATS_ENABLED=0
