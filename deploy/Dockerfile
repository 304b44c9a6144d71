# From the repository's root:
#   docker build -f deploy/Dockerfile -t pushka:local .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=local
RUN CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags "-s -w -X main.version=$VERSION" -o /out/pushka ./cmd/pushka \
 && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/pushka /usr/local/bin/pushka
COPY --from=build --chown=65532:65532 /out/data /data
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
# This address is beyond loopback, so the service does not start without a token.
ENV PATH=/usr/local/bin PUSHKA_LISTEN=:8080 PUSHKA_DATA=/data
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["pushka"]
CMD ["serve"]
