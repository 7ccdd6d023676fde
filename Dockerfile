FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin gatewright --bin gatewright-reconciler

# glibc and /etc/ssl/certs/ca-certificates.crt, which `install-trust` extends, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
LABEL org.opencontainers.image.title=Gatewright \
      org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /source/target/release/gatewright /source/target/release/gatewright-reconciler /usr/local/bin/
COPY LICENSE /usr/share/doc/gatewright/
# By number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/gatewright"]
