FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
      -ldflags "-s -w -X writ.example/writ/internal/x/version.stamped=$VERSION" -o /image/usr/bin/ ./cmd/... \
 && install -D -m 0644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -D -m 0644 "$(go env GOROOT)/lib/time/zoneinfo.zip" /image/usr/share/zoneinfo.zip \
 && install -d -m 1777 /image/tmp

FROM scratch
COPY --from=build /image/ /
USER 65532:65532
# An empty directory that this user owns, so that a new volume is theirs too.
COPY --from=build --chown=65532:65532 /image/tmp /var/lib/writ
WORKDIR /var/lib/writ
ENV PATH=/usr/bin HOME=/var/lib/writ WRIT_DATA=/var/lib/writ/data ZONEINFO=/usr/share/zoneinfo.zip
VOLUME /var/lib/writ
EXPOSE 4000
ENTRYPOINT ["writ"]
CMD ["serve", "--listen", ":4000", "--tls-cert", "/etc/writ/tls/tls.crt", "--tls-key", "/etc/writ/tls/tls.key"]
