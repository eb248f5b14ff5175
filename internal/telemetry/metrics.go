// Package telemetry is what operators watch a gateway with: metrics, traces and logs.
//
// No argument, result or credential goes into any of them, and no label of a metric holds text that an agent chose.
package telemetry

import (
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/version"
)

// A Monitor keeps one gateway's metrics, and makes its spans. It is safe for concurrent use.
type Monitor struct {
	registry                      *prometheus.Registry
	decisions, outcomes, refusals *prometheus.CounterVec
	requests, attempts, approvals *prometheus.HistogramVec

	// traces is nil while tracing is off.
	traces atomic.Pointer[sdktrace.TracerProvider]
}

// In seconds: how long machines take, and how long people do.
var (
	machineBuckets = []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60}
	peopleBuckets  = []float64{1, 5, 15, 45, 120, 300, 900, 3600, 4 * 3600, 24 * 3600}
)

// NewMonitor returns a monitor with tracing off.
func NewMonitor() *Monitor {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return add.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	add.NewGauge(prometheus.GaugeOpts{Name: "writ_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version.String()}}).Set(1)
	m := &Monitor{
		registry:  registry,
		decisions: counter("writ_decisions_total", "First decisions on writes, undos and relayed reads.", "kind", "effect", "rule"),
		outcomes:  counter("writ_outcomes_total", "Times that an action has succeeded, failed, become unknown or been escalated.", "state", "code"),
		refusals:  counter("writ_limited_total", "Requests that a limit has turned away.", "code"),
		requests:  histogram("writ_http_request_duration_seconds", "Time to answer a request, with any wait that it asked for.", machineBuckets, "route", "status"),
		attempts:  histogram("writ_attempt_duration_seconds", "Time from recording an attempt to recording what came of it.", machineBuckets, "effect_type", "state"),
		approvals: histogram("writ_approval_wait_seconds", "Time from a proposal to the end of its wait for approval.", peopleBuckets, "result"),
	}
	// An alert on an increase misses the first of a series that did not start at zero.
	m.outcomes.WithLabelValues(string(action.Succeeded), "")
	m.outcomes.WithLabelValues(string(action.Unknown), string(action.CodeOutcomeUnknown))
	m.outcomes.WithLabelValues(string(action.Escalated), string(action.CodeOutcomeUnknown))
	for _, code := range action.LimitCodes {
		m.refusals.WithLabelValues(string(code))
	}
	return m
}

// Handler serves the metrics. It checks no credential.
func (m *Monitor) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// Gauge adds a metric that is read at each scrape.
func (m *Monitor) Gauge(name, help string, read func() float64) {
	promauto.With(m.registry).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
}

// WatchBacklog adds the gauges of unfinished actions. While read fails they are absent, since zero would be false.
func (m *Monitor) WatchBacklog(read func() (map[action.State]action.Backlog, error)) error {
	return m.registry.Register(backlogCollector{
		read:  read,
		count: prometheus.NewDesc("writ_actions_unfinished", "Actions in the database that have no outcome yet.", []string{"state"}, nil),
		age:   prometheus.NewDesc("writ_oldest_action_age_seconds", "Time since the oldest action in a state was proposed.", []string{"state"}, nil),
	})
}

type backlogCollector struct {
	read       func() (map[action.State]action.Backlog, error)
	count, age *prometheus.Desc
}

func (c backlogCollector) Describe(to chan<- *prometheus.Desc) {
	to <- c.count
	to <- c.age
}

func (c backlogCollector) Collect(to chan<- prometheus.Metric) {
	backlog, err := c.read()
	for _, state := range action.States {
		if err != nil || state.Settled() {
			continue
		}
		age := 0.0
		if backlog[state].Count > 0 {
			age = secondsSince(backlog[state].Since)
		}
		to <- prometheus.MustNewConstMetric(c.count, prometheus.GaugeValue, float64(backlog[state].Count), string(state))
		to <- prometheus.MustNewConstMetric(c.age, prometheus.GaugeValue, age, string(state))
	}
}

// Served counts an answer. route is the pattern that matched, and never the path.
func (m *Monitor) Served(route string, status int, took time.Duration) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Observe(took.Seconds())
}

// Limited counts a refusal by a limit.
func (m *Monitor) Limited(code action.Code) { m.refusals.WithLabelValues(string(code)).Inc() }

// Decided counts an action's first decision.
func (m *Monitor) Decided(a *action.Action) {
	kind := "write"
	if a.IsCompensation() {
		kind = "undo"
	} else if a.Plan.ReadOnly {
		kind = "read"
	}
	m.decisions.WithLabelValues(kind, string(a.Decision.Effect), a.Decision.ID).Inc()
}

// Moved records a committed change of state. It needs nothing but the
// action, so a wait may begin and end in different processes.
func (m *Monitor) Moved(before action.State, a *action.Action) {
	switch {
	case before == action.Proposed:
		m.Decided(a)
	case before == action.AwaitingApproval:
		m.approvals.WithLabelValues(endOfWait(a)).Observe(secondsSince(a.CreatedAt))
		m.span(approvalSpan, a, a.CreatedAt)
	case before == action.Running:
		// Only what a connector or the relay offers is attempted, so its effect type is not the agent's word.
		m.attempts.WithLabelValues(a.Envelope.EffectType, string(a.State)).Observe(secondsSince(a.Attempt.StartedAt))
		m.span(attemptSpan, a, a.Attempt.StartedAt)
	case (before == action.Unknown || before == action.Escalated) && a.State.Settled():
		m.span(doubtSpan, a, max(a.Attempt.StartedAt, a.Attempt.StoppedAt))
	}
	if a.State.Settled() || a.State == action.Unknown || a.State == action.Escalated {
		m.outcomes.WithLabelValues(string(a.State), codeOf(a)).Inc()
	}
}

func endOfWait(a *action.Action) string {
	switch {
	case a.State != action.Failed:
		return "approved"
	case a.FailedWith(action.CodeRejected):
		return "rejected"
	case a.FailedWith(action.CodeExpired):
		return "expired"
	default:
		return "withdrawn"
	}
}

func codeOf(a *action.Action) string {
	if a.Outcome.Error == nil {
		return ""
	}
	return string(a.Outcome.Error.Code)
}

func secondsSince(t action.Time) float64 { return max(0, time.Since(t.Std()).Seconds()) }
