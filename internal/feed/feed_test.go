package feed_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	otlp "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	"google.golang.org/protobuf/proto"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector/kinds"
	"writ.example/writ/internal/identity"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
)

// A collector keeps the bodies that it has taken.
type collector struct {
	*httptest.Server
	mu     sync.Mutex
	bodies [][]byte
	// answer may refuse a request, by writing a status. It returns whether the body is kept.
	answer func(w http.ResponseWriter, r *http.Request, body []byte) (keep bool)
}

func newCollector(t *testing.T) *collector {
	c := &collector{}
	c.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		c.mu.Lock()
		defer c.mu.Unlock()
		if err == nil && (c.answer == nil || c.answer(w, r, body)) {
			c.bodies = append(c.bodies, body)
		}
	}))
	t.Cleanup(c.Close)
	return c
}

func (c *collector) setAnswer(answer func(w http.ResponseWriter, r *http.Request, body []byte) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answer = answer
}

func (c *collector) failWith(t *testing.T, status int, keep bool) {
	answered := make(chan struct{}, 1)
	c.setAnswer(func(w http.ResponseWriter, _ *http.Request, _ []byte) bool {
		w.WriteHeader(status)
		select {
		case answered <- struct{}{}:
		default:
		}
		return keep
	})
	Eventually(t, "the collector has refused a page", func() bool { return len(answered) > 0 })
}

func (c *collector) text() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return string(bytes.Join(c.bodies, nil))
}

// awaitAll waits until text has a sound feed of the whole log, and returns that.
func awaitAll(t *testing.T, g *Gateway, text func() string) (feed receipt.Feed) {
	t.Helper()
	size := int64(strings.Count(g.VerifyLog(), "\n") - 1)
	Eventually(t, "the collector has the whole log", func() bool {
		got := text()
		if got == "" {
			return false
		}
		var err error
		feed, err = receipt.VerifyFeed(strings.NewReader(got), g.Keys())
		Check(t, err)
		return feed.Next+1 >= size
	})
	return feed
}

func TestACollectorThatIsDownForAWhileMissesNoEntry(t *testing.T) {
	t.Parallel()
	c, dead := newCollector(t), ClosedURL(t)
	g := New(t, Rules+fmt.Sprintf("feeds: {siem: {format: ndjson, url: %q, headers: {Authorization: Bearer hidden}}, dead: {format: json, url: %q}}\n", c.URL, dead+"/hidden"))
	awaitAll(t, g, c.text)
	for n, status := range []int{503, 401} {
		c.setAnswer(func(w http.ResponseWriter, _ *http.Request, _ []byte) bool { w.WriteHeader(status); return false })
		g.Agent.Propose(Order(fmt.Sprint("order-000", n), 5)).Action(action.Succeeded)
		g.Agent.Propose(Order(fmt.Sprint("order-huge-", n), 50_000)).Want(403)
		g.VerifyLog()
		c.failWith(t, status, status == 503) // it may have kept what it could not confirm
	}
	Lacks(t, g.Admin.Do("GET", "/metrics", nil).Body, `writ_feed_lag_entries{feed="siem"} 0`)
	g.Stop()
	c.setAnswer(func(_ http.ResponseWriter, r *http.Request, _ []byte) bool {
		return r.Header.Get("Authorization") == "Bearer hidden" && r.Header.Get("Content-Type") == "application/x-ndjson"
	})
	g.Start()
	feed := awaitAll(t, g, c.text)
	Equal(t, "the entries", feed.Entries, feed.Next+1)
	Equal(t, "the times that the first entry came", strings.Count(c.text(), `{"index":0,"hash"`), 1)
	Contains(t, c.text(), `"effect":"deny"`)
	Lacks(t, g.Log.String(), "hidden")
	Eventually(t, "it lags no more", func() bool {
		return strings.Contains(g.Admin.Do("GET", "/metrics", nil).Body, `writ_feed_lag_entries{feed="siem"} 0`)
	})
}

func TestThreeNodesSendEachEntryOnceAndInOrder(t *testing.T) {
	t.Parallel()
	c := newCollector(t)
	first := NewOn(t, Postgres(t), Rules+fmt.Sprintf("feeds: {siem: {format: ndjson, url: %q}}\n", c.URL))
	nodes := []*Gateway{first, first.NewNode(), first.NewNode()}
	propose := func(round int) {
		for n, node := range nodes {
			node.Agent.Propose(Order(fmt.Sprint("order-", round, "-000", n), 5)).Action(action.Succeeded)
			node.VerifyLog()
		}
	}
	for round := range 3 {
		propose(round)
	}
	awaitAll(t, first, c.text)
	Eventually(t, "every node knows that", func() bool {
		return strings.Contains(first.Admin.Do("GET", "/metrics", nil).Body, `writ_feed_lag_entries{feed="siem"} 0`)
	})
	c.setAnswer(func(w http.ResponseWriter, _ *http.Request, _ []byte) bool { w.WriteHeader(502); return false })
	propose(3)
	c.failWith(t, 502, false)
	nodes[0].Stop()
	nodes[1].Stop()
	nodes = nodes[2:]
	c.setAnswer(nil)
	propose(4)
	awaitAll(t, nodes[0], c.text)
	next := 0
	for line := range strings.Lines(c.text()) {
		if index := Field(line, "index"); index != "" {
			Equal(t, "the next index", index, fmt.Sprint(next))
			next++
		}
	}
}

func TestOTLPHasARecordForEachLine(t *testing.T) {
	t.Parallel()
	c := newCollector(t)
	var lines, described Buffer
	c.setAnswer(func(w http.ResponseWriter, r *http.Request, body []byte) bool {
		var request otlp.ExportLogsServiceRequest
		if r.URL.Path != "/v1/logs" || r.Header.Get("Content-Type") != "application/x-protobuf" || proto.Unmarshal(body, &request) != nil {
			t.Errorf("%s is not given OTLP", r.URL.Path)
			return false
		}
		for _, record := range request.ResourceLogs[0].ScopeLogs[0].LogRecords {
			fmt.Fprintln(&lines, record.Body.GetStringValue())
			fmt.Fprint(&described, "\n", record.EventName)
			for _, attribute := range record.Attributes {
				fmt.Fprint(&described, " ", attribute.Key, "=", attribute.Value.GetStringValue())
			}
		}
		if bytes.Contains(body, []byte("action.decided")) {
			answer, _ := proto.Marshal(&otlp.ExportLogsServiceResponse{PartialSuccess: &otlp.ExportLogsPartialSuccess{RejectedLogRecords: 1, ErrorMessage: "too old"}})
			_, _ = w.Write(answer)
		}
		return true
	})
	g := New(t, Rules+fmt.Sprintf("feeds: {otel: {format: otlp, url: %q}}\n", c.URL))
	g.Agent.Propose(Order("order-0001", 50_000)).Want(403)
	awaitAll(t, g, lines.String)
	Contains(t, described.String(), "\nwrit.action.decided writ.event=action.decided writ.tenant=local writ.principal=agent writ.run_id=run_", "writ.effect=deny writ.rule=rule:huge", "\nwrit.log.proof")
	Eventually(t, "the loss is logged", func() bool { return strings.Contains(g.Log.String(), "too old") })
}

func TestAFeedCanBeKeptToATenantAStartAndASize(t *testing.T) {
	t.Parallel()
	c := newCollector(t)
	c.setAnswer(func(w http.ResponseWriter, _ *http.Request, body []byte) bool {
		if bytes.Count(body, []byte(`"entry"`)) > 2 {
			w.WriteHeader(413)
			return false
		}
		return true
	})
	g := New(t, Rules)
	g.NewCaller("acme", "early", identity.Agent)
	start := strings.Count(g.VerifyLog(), "\n") - 2
	for n := range 5 {
		g.NewCaller("other", fmt.Sprint("theirs", n), identity.Agent)
		g.NewCaller("acme", fmt.Sprint("ours", n), identity.Agent)
	}
	g.Reconfigure(fmt.Sprintf("feeds: {acme: {format: json, url: %q, tenant: acme, after: %d}}", c.URL, start))
	g.NewCaller("acme", "last", identity.Agent)
	feed := awaitAll(t, g, c.text)
	Equal(t, "the feed", fmt.Sprint(feed.TenantID, feed.After, feed.Entries), fmt.Sprint("acme", start, 6))
	Lacks(t, c.text(), "theirs", "early", "config.loaded")
}

func TestFaultySettingsAreNamed(t *testing.T) {
	t.Parallel()
	for settings, want := range map[string]string{
		"":               "feeds.a.format",
		"{format: otlp}": "feeds.a.url",
		"{format: json, url: 'http://example.com/hidden'}":                            "allow_plain_http",
		"{format: json, url: 'https://example.com', headers: {A: \"hidden\\0\"}}":     "feeds.a.headers.A",
		"{format: json, url: 'https://a.b', headers: {Authorization: B\u00a0hidden}}": "no-break space",
		"{format: json, url: 'https://example.com', tenant: '*'}":                     "feeds.a.tenant",
		"{format: json, url: 'https://example.com', after: -2}":                       "feeds.a.after",
	} {
		_, err := config.Parse("writ.yaml", []byte("feeds: {a: "+settings+"}"), kinds.All)
		Fails(t, err, "writ.yaml:1", want)
		Lacks(t, err.Error(), "hidden")
	}
}
