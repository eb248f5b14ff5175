package upstream_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/sse"
	"writ.example/writ/internal/mcp/upstream"
	. "writ.example/writ/internal/writtest/expect"
)

// oldServer speaks the old transport, and has messages posted to endpoint. It hangs up on a call of the tool "drop".
func oldServer(t *testing.T, endpoint string, calls *atomic.Int64) upstream.Endpoint {
	answers := make(chan []byte, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch m, _ := jsonrpc.Parse(body); {
		case r.Method == http.MethodGet:
			sse.Start(w)
			fmt.Fprintf(w, "event: endpoint\ndata: %s\n\n", endpoint)
			for answer := []byte(nil); sse.Write(w, answer) == nil; {
				select {
				case answer = <-answers:
				case <-r.Context().Done():
					return
				}
				if answer == nil {
					return
				}
			}
		case r.URL.Path != "/messages":
			http.NotFound(w, r)
		case m.Params.Text("name") == "drop":
			calls.Add(1)
			answers <- nil
		case m.IsRequest():
			answers <- jsonrpc.Result(m.ID, []byte(`{"protocolVersion":"2024-11-05","content":[]}`))
		}
	}))
	t.Cleanup(server.Close)
	return upstream.Endpoint{URL: server.URL + "/sse"}
}

func TestAWriteWhoseOldStreamBreaksIsUnknownAndTheNextConnectsAgain(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	c, err := upstream.Connect(t.Context(), oldServer(t, "/messages", &calls), upstream.Options{})
	Check(t, err)
	defer c.Close()
	Equal(t, "the broken call", c.Run(t.Context(), c.Voice, "drop", []byte("{}"), nil, false).Outcome, action.ReportUnknown)
	Equal(t, "the next call", c.Run(t.Context(), c.Voice, "keep", []byte("{}"), nil, false).Outcome, action.ReportResult)
	Equal(t, "its sends", calls.Load(), 1)
}

func TestAnOldServerCannotHaveMessagesPostedElsewhere(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other server was asked") }))
	defer other.Close()
	_, err := upstream.Connect(t.Context(), oldServer(t, other.URL+"/messages", nil), upstream.Options{})
	Fails(t, err, "another host")
}
