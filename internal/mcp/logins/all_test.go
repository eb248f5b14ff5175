package logins_test

import (
	"testing"

	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

func TestAllOffersTheLinkUntilThereIsALogin(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	h := mcptest.NewHTTPHost(t, s.URL+"/mcp/all", s.Agent.Key).Greet("{}")
	Equal(t, "the tools", h.Tools(), "orders_create notes_connect")
	Contains(t, h.Call("notes_connect", "{}"), "LOGIN_REQUIRED", "/console/connect?", `"isError":true`)
	Equal(t, "its health", s.Alice.Do("GET", "/v1/servers", nil).Text("hosted.0.status"), "up")

	first := s.connect()
	h.Take("method", "notifications/tools/list_changed")
	Equal(t, "the tools", h.Tools(), "orders_create notes_read notes_write")
	Contains(t, h.Call("notes_write", "{}"), "done")
	Contains(t, s.Alice.Do("GET", "/v1/actions", nil).Body, first)

	s.post("connect/end")
	Contains(t, h.Call("notes_write", `{"n":1}`), "LOGIN_REQUIRED")
	Equal(t, "the writes", len(s.vendor.Received("write")), 1)
}
