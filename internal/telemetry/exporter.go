package telemetry

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	traces "go.opentelemetry.io/proto/otlp/trace/v1"
	"golang.org/x/net/http/httpguts"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"writ.example/writ/internal/x/await"
	"writ.example/writ/internal/x/otlp"
	"writ.example/writ/internal/x/pemfile"
	"writ.example/writ/internal/x/post"
	"writ.example/writ/internal/x/version"
)

// An exporter takes batches of spans from OpenTelemetry's SDK to a collector. The SDK's own for HTTP would link gRPC.
type exporter struct {
	client  *http.Client
	address string
	header  http.Header
	encode  func(*traces.TracesData) ([]byte, error)
	gzip    bool
	// timeout is for a batch with all its tries. Zero leaves it to the SDK's.
	timeout time.Duration
}

const (
	defaultExportTimeout = 10 * time.Second
	firstExportPause     = 500 * time.Millisecond
	exportTries          = 5
)

// passingStatuses are the refusals after which OTLP has a request sent again.
var passingStatuses = []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

// exporterSetting returns one of the standard variables. That for traces wins over that for all signals.
func exporterSetting(name string) string {
	return cmp.Or(variable("OTEL_EXPORTER_OTLP_TRACES_"+name), variable("OTEL_EXPORTER_OTLP_"+name))
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// newExporter reads the standard variables, and tells warn of those that it can do without. It quotes no endpoint or header, which may hold a credential.
func newExporter(warn func(error)) (*exporter, error) {
	address, err := url.Parse(exporterSetting("ENDPOINT"))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("the OTLP endpoint must be a URL, such as http://localhost:4318")
	}
	if variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		address = address.JoinPath("v1/traces")
	}
	e := &exporter{address: address.String(), header: exporterHeader(warn), timeout: defaultExportTimeout}
	if e.client, err = exporterClient(address); err != nil {
		return nil, err
	}
	switch exporterSetting("PROTOCOL") {
	case "grpc":
		return nil, errors.New("Writ speaks OTLP over HTTP; use the protocol http/protobuf and the collector's HTTP port") //nolint:staticcheck // it is a name
	case "http/json":
		e.encode = encodeJSON
		e.header.Set("Content-Type", "application/json")
	default:
		e.encode = func(data *traces.TracesData) ([]byte, error) { return proto.Marshal(data) }
		e.header.Set("Content-Type", otlp.Protobuf)
	}
	switch strings.ToLower(exporterSetting("COMPRESSION")) {
	case "gzip":
		e.gzip = true
		e.header.Set("Content-Encoding", "gzip")
	case "", "none":
	default:
		warn(errors.New("the OTLP compression must be gzip or none"))
	}
	if text := exporterSetting("TIMEOUT"); text != "" {
		if milliseconds, err := strconv.ParseUint(text, 10, 32); err == nil {
			e.timeout = time.Duration(milliseconds) * time.Millisecond
		} else {
			warn(errors.New("the OTLP timeout must be a number of milliseconds"))
		}
	}
	return e, nil
}

func exporterHeader(warn func(error)) http.Header {
	header := http.Header{"User-Agent": {"writ/" + version.String()}}
	for n, pair := range strings.Split(exporterSetting("HEADERS"), ",") {
		name, escaped, paired := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		if name = strings.TrimSpace(name); paired && err == nil && httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value) {
			header.Set(name, value)
		} else if pair != "" {
			warn(fmt.Errorf("OTLP header %d is left out: it must be name=value, with the value percent-encoded", n+1))
		}
	}
	return header
}

func exporterClient(address *url.URL) (*http.Client, error) {
	authority, certificate, key := exporterSetting("CERTIFICATE"), exporterSetting("CLIENT_CERTIFICATE"), exporterSetting("CLIENT_KEY")
	switch {
	case authority == "" && certificate == "" && key == "":
		return post.Client, nil
	case address.Scheme != "https":
		return nil, errors.New("the OTLP endpoint must start with https://, since certificates are set for it")
	case (certificate == "") != (key == ""):
		return nil, errors.New("the OTLP client certificate and client key go together")
	}
	config := &tls.Config{}
	if authority != "" {
		config.RootCAs = x509.NewCertPool()
		if err := pemfile.AddCertificates(config.RootCAs, authority); err != nil {
			return nil, fmt.Errorf("load the OTLP collector's certificate authority: %w", err)
		}
	}
	if certificate != "" {
		pair, err := tls.LoadX509KeyPair(certificate, key)
		if err != nil {
			return nil, fmt.Errorf("load the OTLP client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = config
	return &http.Client{Transport: transport, CheckRedirect: post.Client.CheckRedirect}, nil
}

// encodeJSON changes the ids in data. OTLP wants them in hex, where protobuf's JSON has base64,
// so each is replaced by the bytes whose base64 reads as its hex. Writ's spans have no links.
func encodeJSON(data *traces.TracesData) ([]byte, error) {
	for _, resource := range data.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, span := range scope.Spans {
				for _, id := range []*[]byte{&span.TraceId, &span.SpanId, &span.ParentSpanId} {
					*id, _ = base64.StdEncoding.DecodeString(hex.EncodeToString(*id)) // 16 or 32 hex digits are valid base64
				}
			}
		}
	}
	return protojson.MarshalOptions{UseEnumNumbers: true}.Marshal(data)
}

func (*exporter) Start(context.Context) error { return nil }

func (*exporter) Stop(context.Context) error { return nil }

// UploadTraces sends a batch, and again while the collector is away or busy.
func (e *exporter) UploadTraces(ctx context.Context, spans []*traces.ResourceSpans) error {
	body, err := e.encode(&traces.TracesData{ResourceSpans: spans})
	if err != nil {
		return err
	}
	if e.gzip {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, _ = writer.Write(body) // a buffer takes everything
		_ = writer.Close()
		body = packed.Bytes()
	}
	if e.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, e.timeout)
		defer cancel()
	}
	for try, pause := 1, firstExportPause; ; try, pause = try+1, 2*pause {
		err := otlp.Send(ctx, e.client, e.address, e.header.Clone(), body)
		refusal, refused := errors.AsType[post.Refusal](err)
		_, rejected := errors.AsType[otlp.Rejected](err)
		final := err == nil || rejected || refused && !slices.Contains(passingStatuses, refusal.Status)
		if final || try == exportTries || !await.Sleep(ctx, max(pause, refusal.RetryAfter)) {
			return err
		}
	}
}
