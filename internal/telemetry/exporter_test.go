package telemetry

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"
)

const (
	someTrace  = "0af7651916cd43dd8448eb211c80319c"
	someParent = "b7ad6b7169203331"
)

// setVariables takes names and values in turn, and hides any others of the exporter.
func setVariables(t *testing.T, pairs ...string) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for n := 0; n < len(pairs); n += 2 {
		t.Setenv("OTEL_EXPORTER_OTLP_"+pairs[n], pairs[n+1])
	}
}

// exportSpan makes one span under some variables, and returns the log.
func exportSpan(t *testing.T, variables ...string) string {
	setVariables(t, variables...)
	var log bytes.Buffer
	var m Monitor
	m.StartTracing(t.Context(), slog.New(slog.NewTextHandler(&log, nil)))
	if span := m.start(t.Context(), "00-"+someTrace+"-"+someParent+"-01", attemptSpan); span != nil {
		span.End()
	}
	if err := m.StopTracing(); err != nil {
		t.Fatal(err)
	}
	return log.String()
}

type received struct {
	*http.Request
	body []byte
}

// newCollector returns a server that has not been started, and a function that gives its one request.
func newCollector(t *testing.T) (*httptest.Server, func() received) {
	requests := make(chan received, exportTries)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- received{r, body}
	}))
	t.Cleanup(server.Close)
	return server, func() received {
		t.Helper()
		if len(requests) != 1 {
			t.Fatalf("the collector has had %d requests", len(requests))
		}
		return <-requests
	}
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

func TestTheStandardVariablesShapeTheRequest(t *testing.T) {
	server, request := newCollector(t)
	server.Start()

	log := exportSpan(t, "ENDPOINT", server.URL+"/base/", "COMPRESSION", "gzip", "HEADERS", "other=1", "TRACES_HEADERS", "authorization = Basic%20a+b== ,key=secret%")
	r := request()
	if r.URL.Path != "/base/v1/traces" || r.Header.Get("Authorization") != "Basic a+b==" || r.Header.Get("Other") != "" || r.Header.Get("Content-Encoding") != "gzip" {
		t.Errorf("the collector got %s with %v", r.URL, r.Header)
	}
	if wantParts(t, log, "OTLP header 2 is left out"); strings.Contains(log, "secret") {
		t.Errorf("the log quotes a header: %s", log)
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(r.body))
	if err != nil {
		t.Fatal(err)
	}
	body, _ := io.ReadAll(unpacked)
	var export collector.ExportTraceServiceRequest
	if err := proto.Unmarshal(body, &export); err != nil || export.ResourceSpans[0].ScopeSpans[0].Spans[0].Name != attemptSpan {
		t.Errorf("the collector got %v: %v", &export, err)
	}

	exportSpan(t, "ENDPOINT", server.URL+"/base", "TRACES_ENDPOINT", server.URL+"/spans", "PROTOCOL", "http/json")
	r = request()
	wantParts(t, r.URL.Path+"|"+r.Header.Get("Content-Type")+strings.ReplaceAll(string(r.body), " ", ""),
		"/spans|application/json{", `"traceId":"`+someTrace+`"`, `"parentSpanId":"`+someParent+`"`, `"kind":1`)
}

func TestTheExporterAndItsCollectorKnowEachOtherByCertificates(t *testing.T) {
	server, request := newCollector(t)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	file := func(kind string, content []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	key, _ := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	certificate := file("CERTIFICATE", server.Certificate().Raw)
	exportSpan(t, "ENDPOINT", server.URL, "CERTIFICATE", certificate, "CLIENT_CERTIFICATE", certificate, "CLIENT_KEY", file("PRIVATE KEY", key))
	if !request().TLS.PeerCertificates[0].Equal(server.Certificate()) {
		t.Error("the exporter has shown another certificate")
	}

	wantParts(t, exportSpan(t, "ENDPOINT", server.URL, "CERTIFICATE", certificate+".gone"), "tracing is off", "file.pem.gone")
	wantParts(t, exportSpan(t, "ENDPOINT", server.URL, "CLIENT_CERTIFICATE", certificate), "tracing is off", "go together")
	wantParts(t, exportSpan(t, "ENDPOINT", strings.Replace(server.URL, "https", "http", 1), "CERTIFICATE", certificate), "tracing is off", "https://")
	wantParts(t, exportSpan(t, "ENDPOINT", strings.TrimPrefix(server.URL, "https://")), "tracing is off: the OTLP endpoint must be a URL")
	wantParts(t, exportSpan(t, "ENDPOINT", server.URL, "PROTOCOL", "grpc"), "tracing is off: Writ speaks OTLP over HTTP")
}

// The zero answer stands for a lost connection.
type answer struct {
	status           int
	retryAfter, body string
}

// A script answers requests in turn, and then as it did last.
type script struct {
	answers []answer
	tries   int
}

func (s *script) RoundTrip(*http.Request) (*http.Response, error) {
	next := s.answers[min(s.tries, len(s.answers)-1)]
	if s.tries++; next.status == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	return &http.Response{StatusCode: next.status, Header: http.Header{"Retry-After": {next.retryAfter}}, Body: io.NopCloser(strings.NewReader(next.body))}, nil
}

func TestABatchIsSentAgainOnlyWhereOTLPAllows(t *testing.T) {
	setVariables(t, "ENDPOINT", "http://collector.invalid", "TIMEOUT", "20000")
	for name, c := range map[string]struct {
		answers []answer
		tries   int
		takes   time.Duration
		fails   bool
	}{
		"it comes back":      {[]answer{{}, {503, "", ""}, {429, "7", ""}, {200, "", ""}}, 4, 8500 * time.Millisecond, false},
		"it stays away":      {[]answer{{}}, exportTries, 7500 * time.Millisecond, true},
		"it asks for long":   {[]answer{{429, "60", ""}}, 1, 20 * time.Second, true},
		"it refuses":         {[]answer{{400, "", ""}}, 1, 0, true},
		"it rejects a share": {[]answer{{200, "", `{"partialSuccess":{"rejectedSpans":"1"}}`}}, 1, 0, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			e, err := newExporter(func(err error) { t.Error(err) })
			if err != nil {
				t.Fatal(err)
			}
			collector, began := &script{answers: c.answers}, time.Now()
			e.client = &http.Client{Transport: collector}
			if err := e.UploadTraces(t.Context(), nil); (err != nil) != c.fails || collector.tries != c.tries || time.Since(began) != c.takes {
				t.Errorf("%s: %d tries in %s: %v", name, collector.tries, time.Since(began), err)
			}
		})
	}
}
