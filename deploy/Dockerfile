# One image for the command and all four services. Build it from the repository's root.
ARG BASE_IMAGE=debian:13-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /src
COPY scripts/install-packages scripts/
RUN scripts/install-packages build
COPY . .
ARG CFLAGS=-O2
RUN make install DESTDIR=/out CFLAGS="$CFLAGS" LDFLAGS=-s \
    && scripts/runtime-packages /out/usr/local/bin/* > /packages

# Python is for --allow-code and --rewards.
FROM ${BASE_IMAGE}
COPY --from=build /packages /tmp/packages
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive xargs -a /tmp/packages \
        apt-get install -y --no-install-recommends ca-certificates python3 \
    && rm -rf /tmp/packages /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
    && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin rollyard \
    && install -d -o rollyard -g rollyard /data
COPY --from=build /out /

USER 10001:10001
ENV ROLLYARD_HTTP=0.0.0.0:8080 ROLLYARD_LISTEN=0.0.0.0 ROLLYARD_DATA=/data
EXPOSE 8080
HEALTHCHECK --interval=5s --timeout=5s --start-period=10s CMD ["rollyard", "status", "--ready", "2s"]
CMD ["rollyard", "serve"]
