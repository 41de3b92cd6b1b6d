# From the root of the repository:
#
#   docker build -f examples/kubernetes/Dockerfile -t xgbrun:1 .

FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY . .
RUN go build -trimpath -o /xgbrun ./cmd/xgbrun

FROM condaforge/miniforge3 AS library
COPY env/runtime.txt /runtime.txt
RUN conda create --yes --prefix /opt/xgbrun --override-channels --channel conda-forge --file /runtime.txt

FROM debian:bookworm-slim
# Object stores are reached over https, and the base image trusts no certificate.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/*
# xgbrun finds libxgboost in ../lib.
COPY --from=library /opt/xgbrun/lib /opt/xgbrun/lib
COPY --from=build /xgbrun /opt/xgbrun/bin/xgbrun
ENV PATH=/opt/xgbrun/bin:$PATH
USER 65534:65534
ENTRYPOINT ["xgbrun"]
