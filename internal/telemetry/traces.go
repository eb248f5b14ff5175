package telemetry

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr/funcr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/x/version"
	"writ.example/writ/toolset"
)

// The spans of an action.
const (
	proposalSpan = "propose"
	approvalSpan = "wait for approval"
	attemptSpan  = "attempt"
	doubtSpan    = "outcome unknown"
)

// lastExport is how long a collector may keep the gateway from stopping.
const lastExport = 2 * time.Second

// StartTracing exports spans, if the standard variables name an endpoint.
// Faulty settings leave tracing off, and are logged: they may be meant for another program.
func (m *Monitor) StartTracing(ctx context.Context, log *slog.Logger) {
	if exporterSetting("ENDPOINT") == "" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv("OTEL_TRACES_EXPORTER") == "none" {
		return
	}
	warn := func(err error) { log.Warn("tracing has a fault", "error", err) }
	sender, err := newExporter(warn)
	if err != nil {
		log.Error("tracing is off: " + err.Error())
		return
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(warn))
	// The library would quote a faulty variable, which may hold a credential.
	otel.SetLogger(funcr.New(func(_, said string) { log.Warn("tracing has a fault", "error", said) }, funcr.Options{RenderArgsHook: func([]any) []any { return nil }}))
	spans, _ := otlptrace.New(ctx, sender) // its error is that of Start
	// The provider reads the resource's variables again, and reports what is wrong with them.
	service, _ := resource.New(ctx, resource.WithTelemetrySDK(),
		resource.WithAttributes(attribute.String("service.name", "writ"), attribute.String("service.version", version.String())), resource.WithFromEnv())
	m.traces.Store(sdktrace.NewTracerProvider(sdktrace.WithBatcher(spans), sdktrace.WithResource(service), sdktrace.WithIDGenerator(ids{})))
}

// StopTracing sends the spans that are left.
func (m *Monitor) StopTracing() error {
	provider := m.traces.Swap(nil)
	if provider == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), lastExport)
	defer cancel()
	return provider.Shutdown(ctx)
}

// Tracing reports whether spans are made.
func (m *Monitor) Tracing() bool { return m.traces.Load() != nil }

// start begins a span under a traceparent, or a trace if that is empty. With tracing off it returns nil.
func (m *Monitor) start(ctx context.Context, parent, name string, options ...trace.SpanStartOption) trace.Span {
	provider := m.traces.Load()
	if provider == nil {
		return nil
	}
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{toolset.TraceKey: parent})
	_, span := provider.Tracer("writ").Start(ctx, name, options...)
	return span
}

func traceparentOf(span trace.SpanContext) string {
	return fmt.Sprintf("00-%s-%s-%s", span.TraceID(), span.SpanID(), span.TraceFlags())
}

// A Request is the span of an HTTP request. The zero Request does nothing.
type Request struct{ span trace.Span }

// StartRequest begins the span of a request that arrived at began. The context that it returns belongs to the span.
func (m *Monitor) StartRequest(ctx context.Context, route string, caller identity.Caller, began time.Time) (context.Context, Request) {
	if !m.Tracing() {
		return ctx, Request{}
	}
	method, path, _ := strings.Cut(route, " ")
	span := m.start(ctx, toolset.Trace(ctx), route, trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(began), trace.WithAttributes(
		attribute.String("http.request.method", method), attribute.String("http.route", path),
		attribute.String("writ.tenant", caller.Tenant), attribute.String("writ.principal", caller.Principal)))
	if span == nil {
		return ctx, Request{}
	}
	return toolset.WithTrace(ctx, traceparentOf(span.SpanContext())), Request{span}
}

// End ends the span with the answer's status.
func (r Request) End(status int) {
	if r.span == nil {
		return
	}
	r.span.SetAttributes(attribute.Int("http.response.status_code", status))
	if status >= http.StatusInternalServerError {
		r.span.SetStatus(codes.Error, "")
	}
	r.span.End()
}

// TraceOf returns the traceparent for a new action to keep. One that no request proposes, such as a mission's step, starts a trace.
func (m *Monitor) TraceOf(ctx context.Context, a *action.Action) string {
	parent := toolset.Trace(ctx)
	if parent != "" || !m.Tracing() {
		return parent
	}
	span := m.start(ctx, "", proposalSpan, trace.WithAttributes(attribute.String("writ.run_id", a.RunID)))
	if span == nil {
		return ""
	}
	defer span.End()
	return traceparentOf(span.SpanContext())
}

// AttemptTrace returns the traceparent of an action's attempt. That span is only made once the attempt is over, so its id is derived.
func AttemptTrace(a *action.Action) string {
	ctx := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{toolset.TraceKey: a.Trace})
	if parent := trace.SpanContextFromContext(ctx); parent.IsValid() {
		return traceparentOf(parent.WithSpanID(attemptID(a)))
	}
	return ""
}

func attemptID(a *action.Action) trace.SpanID {
	sum := sha256.Sum256([]byte(a.RunID))
	return trace.SpanID(sum[:8])
}

// span records a part of an action's life that has just ended.
func (m *Monitor) span(name string, a *action.Action, began action.Time) {
	if !m.Tracing() {
		return
	}
	ctx, kind := context.Background(), trace.SpanKindInternal
	if name == attemptSpan {
		ctx, kind = context.WithValue(ctx, wantedID{}, attemptID(a)), trace.SpanKindClient
	}
	span := m.start(ctx, a.Trace, name, trace.WithSpanKind(kind), trace.WithTimestamp(began.Std()))
	if span == nil || !span.IsRecording() {
		return
	}
	span.SetAttributes(
		attribute.String("writ.run_id", a.RunID), attribute.String("writ.tenant", a.Tenant), attribute.String("writ.principal", a.Proposer),
		attribute.String("writ.tool", a.Envelope.Tool), attribute.String("writ.destination", a.Envelope.Destination),
		attribute.String("writ.rule", a.Decision.ID), attribute.String("writ.state", string(a.State)))
	if code := codeOf(a); code != "" {
		span.SetAttributes(attribute.String("error.type", code))
		span.SetStatus(codes.Error, code) // the message may quote arguments
	}
	span.End()
}

// wantedID holds, in a context, the id that a span must get.
type wantedID struct{}

// ids are random, unless one is wanted.
type ids struct{}

func (g ids) NewIDs(ctx context.Context) (id trace.TraceID, _ trace.SpanID) {
	_, _ = rand.Read(id[:]) // it never fails
	return id, g.NewSpanID(ctx, id)
}

func (ids) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	id, wanted := ctx.Value(wantedID{}).(trace.SpanID)
	if !wanted {
		_, _ = rand.Read(id[:])
	}
	return id
}
