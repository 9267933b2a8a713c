# warpwise with NVIDIA's compiler, for macOS or any other machine that runs Linux containers.
#
#   docker build -t warpwise .
#   docker run --rm -v "$PWD:/work" warpwise run app.cu
FROM debian:12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
WORKDIR /source
COPY . .
RUN make package

FROM debian:12-slim
COPY --from=build /source/.toolkit /usr/local/cuda
COPY --from=build /source/dist /tmp/dist
RUN apt-get update && \
    apt-get install -y --no-install-recommends /tmp/dist/*.deb libopenblas0 make python3-pip && \
    rm -r /tmp/dist /var/lib/apt/lists/*
ENV PATH=/usr/local/cuda/bin:$PATH XDG_CACHE_HOME=/tmp/cache
WORKDIR /work
ENTRYPOINT ["warpwise"]
CMD ["--help"]
