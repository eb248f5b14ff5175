package main

import (
	"cmp"
	"fmt"
	"net/http"
	"os/exec"
	"strings"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/api/wire"
)

const succeeded = `"state":"SUCCEEDED"`

// payload is an order's lines, of 100 bytes each.
func payload(lines int) string {
	items := make([]string, lines)
	for n := range items {
		items[n] = fmt.Sprintf(`{"sku":"SKU-%08d","quantity":%d,"price":19.99,"note":"Größe M, \"gift\" wrap,\nleave at door"}`, n, n%9+1)
	}
	return "[" + strings.Join(items, ",") + "]"
}

func (l *lab) envelope(amount int, payload string) []byte {
	return fmt.Appendf(nil, `{"source":"bench","package":"bench","model":"none","tool":"create","destination":"api://orders",`+
		`"effectType":"connector.http.call","idempotencyKey":"order-%08d","args":{"customer":"acme","amount":%d,"lines":%s}}`, l.proposed.Add(1), amount, payload)
}

// writeTo posts envelopes to Writ's route, or to a peer's that is like it.
func (l *lab) writeTo(url, key, payload string) opener {
	return simply(func() error {
		_, err := post(url+"/v1/actions?wait=30s", key, l.envelope(5, payload), succeeded)
		return err
	})
}

func (s *site) writeOverREST(payload string) opener { return s.writeTo(s.url, s.agentKey, payload) }

func (s *site) writeOverMCP(payload string) opener {
	return simply(func() error {
		_, err := post(s.url+"/mcp", s.agentKey, request(1, "tools/call", toolParams("commander_action_propose", s.envelope(5, payload))), succeeded)
		return err
	})
}

func (s *site) writeOverStdio(payload string) opener {
	door := overStdio(func() *exec.Cmd { return s.command("commander-mcp-server") })
	return door.calling("commander_action_propose", func() []byte { return s.envelope(5, payload) }, succeeded)
}

func (s *site) approvedWrite() error {
	held, err := post(s.url+"/v1/actions", s.agentKey, s.envelope(500, "[]"), `"state":"AWAITING_APPROVAL"`)
	if err != nil {
		return err
	}
	var reply wire.Reply
	if err := json.Unmarshal(held, &reply); err != nil {
		return err
	}
	binding, err := json.Marshal(reply.Action.Binding())
	if err == nil {
		_, err = post(s.url+"/v1/actions/"+reply.Action.RunID+"/approve?wait=30s", s.aliceKey, binding, succeeded)
	}
	return err
}

func (s *site) cappedWrite() error {
	_, err := post(s.url+"/v1/actions?wait=30s", s.agentKey, s.envelope(7, payload(1)), succeeded)
	return err
}

func (s *site) readEvidence() (func() error, func(), error) {
	written, err := post(s.url+"/v1/actions?wait=30s", s.agentKey, s.envelope(5, "[]"), succeeded)
	var reply wire.Reply
	if err = cmp.Or(err, json.Unmarshal(written, &reply)); err != nil {
		return nil, nil, err
	}
	return simply(func() error {
		_, err := send(http.MethodGet, s.url+"/v1/actions/"+reply.Action.RunID+"/evidence", s.agentKey, nil, `"hashes"`)
		return err
	})()
}
