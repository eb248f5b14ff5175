package config_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector/kinds"
	. "writ.example/writ/internal/writtest/expect"
)

const sample = `policy:
  rules:
    - name: small-orders
      when: tool == "create" && args.amount < 100
      effect: allow
    - name: large-orders
      when: >
        tool == "create" &&
        args.amount >= ${WRIT_TEST_LIMIT}
      effect: require_approval
      approvals: 2
      expires: 4h
connectors:
  orders:
    kind: http
    url: https://orders.example.com
    headers: {Authorization: "Bearer ${WRIT_TEST_TOKEN}"}
    timeout: 30s
    operations:
      create:
        description: Costs $${amount}, in Zürich
        method: POST
        path: /customers/{args.customer}/orders
        schema: {type: object, properties: {amount: {type: number}}}
        lookup: {path: "/orders/by-key/{runId}"}
        undo: {method: DELETE, path: "/orders/{result.id}"}
`

func setVariables(t *testing.T) {
	t.Setenv("WRIT_TEST_LIMIT", "10000")
	t.Setenv("WRIT_TEST_TOKEN", "a\": {b # not YAML")
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	setVariables(t)
	clean, err := config.Parse("writ.yaml", []byte(sample), kinds.All)
	Check(t, err)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	Check(t, err)
	for name, text := range map[string]string{
		"BOM": "\uFEFF" + sample, "CRLF": strings.ReplaceAll(sample, "\n", "\r\n"), "UTF-16": utf16, "no final newline": strings.TrimSpace(sample),
		"markers and comments": "# Writ\n---\n" + sample + "# ${UNSET}\n...\n",
	} {
		c, err := config.Parse("writ.yaml", []byte(text), kinds.All)
		Check(t, err)
		Equal(t, name+": the policy", c.Policy.SnapshotID(), clean.Policy.SnapshotID())
		Equal(t, name+": the description", c.Connectors.Operations()[0].Description, "Costs ${amount}, in Zürich")
	}
	for _, empty := range []string{"", "# nothing yet\n", "---\n", "policy:\nconnectors:\n", "policy:\n  rules:\n"} {
		c, err := config.Parse("writ.yaml", []byte(empty), kinds.All)
		Check(t, err)
		Equal(t, "rules", c.Policy.Len(), 0)
	}
}

func TestErrorsGiveFileAndLine(t *testing.T) {
	setVariables(t)
	for _, c := range []struct{ old, replacement, want string }{
		{"policy:", "polcy:", `:1: unknown field "polcy"`},
		{"effect: allow", "effect: permit", ":5: policy.rules.0.effect: must be allow"},
		{"effect: allow", "effect: allow\n      effect: deny", ":6: mapping key \"effect\" already defined"},
		{"effect: allow", "effect: allow\n      over: {max: 1, per: 1h}", ":5: policy.rules.0.effect: says what happens over the cap"},
		{"effect: allow", "effect: deny\n      over: {per: 1h}", ":6: policy.rules.0.over.max: must be above 0"},
		{"effect: allow", "effect: deny\n      over: {max: 1, per: 0s}", ":6: policy.rules.0.over.per:"},
		{"effect: allow", "effect: deny\n      over: {max: 1, per: 1h, by: 5 + 1}", ":6: policy.rules.0.over.by: must be a string"},
		{"effect: allow", "effect: allow\n      approvals: 2", ":5: policy.rules.0.effect: approvals, approvers, ask, expires, grants and signed need"},
		{"args.amount < 100", "amount < 100", ":4: policy.rules.0.when: undeclared reference to 'amount'"},
		{`tool == "create" && args.amount < 100`, "tool", ":4: policy.rules.0.when: must be true or false"},
		{`      when: tool == "create" && args.amount < 100` + "\n", "", ":3: policy.rules.0.when: is required"},
		{"large-orders", "small-orders", ":6: policy.rules.1.name: another rule"},
		{"approvals: 2", "approvals: 0", ":11: policy.rules.1.approvals"},
		{"approvals: 2", "approvals: 1.9", ":11: policy.rules.1.approvals: must be a whole number"},
		{"rules:", "rules: !!seq", ":2: "},
		{"/by-key/{runId}", "", ":25: connectors.orders.operations.create.lookup.path: needs a placeholder"},
		{"method: DELETE", `method: POST, body: {id: "{result.id}"}`, ":26: connectors.orders.operations.create.undo.body"},
		{"connectors:", "mode: trial\nconnectors:", ":13: mode: must be enforce or observe"},
		{"connectors:", "servers:\n  a:\n    command: npx\nconnectors:", ":15: servers.a.command: "},
		{"connectors:", "servers:\n  a: {recipes: {w: {undo: {tool: t, args: '7'}}}}\nconnectors:", ":14: servers.a.recipes.w.undo.args: must be a map"},
		{"connectors:", "discovery: {allow: [intranet]}\nconnectors:", ":13: discovery.allow.0: must be an IP address"},
		{"approvals: 2", "approvals: two", ":11: this must be a number"},
		{"expires: 4h", "expires: 4", ":12: policy.rules.1.expires: must be a positive duration"},
		{"kind: http", "kind: ftp", ":15: connectors.orders.kind"},
		{"https://orders.example.com", "orders.example.com", ":16: connectors.orders.url: must be a URL"},
		{"https://", "http://", ":16: connectors.orders.url: plain HTTP beyond loopback"},
		{"WRIT_TEST_TOKEN", "WRIT_TEST_UNSET", ":17: the environment variable WRIT_TEST_UNSET is not set"},
		{"Authorization", "Idempotency-Key", ":17: connectors.orders.headers.Idempotency-Key: is set by Writ"},
		{"timeout: 30s", "timeout: -1s", ":18: connectors.orders.timeout"},
		{"    timeout", "\ttimeout", ":18: "},
		{"Zürich", "Z\xfcrich", ":21: "},
		{"method: POST", "method: HEAD", ":22: connectors.orders.operations.create.method"},
		{"{args.customer}", "{result.id}", ":23: connectors.orders.operations.create.path: {result.id} is unknown here"},
		{"{args.customer}", "{args.customer", ":23: connectors.orders.operations.create.path: has an unmatched brace"},
		{"type: number", "type: money", ":24: connectors.orders.operations.create.schema.properties.amount.type"},
		{"{type: number}", `{$ref: "file:///schema.json"}`, ":24: connectors.orders.operations.create.schema"},
		{`{path: "/orders/by-key`, `{path: "orders/by-key`, ":25: connectors.orders.operations.create.lookup.path: must start with /"},
		{"method: DELETE, ", "", ":26: connectors.orders.operations.create.undo.method"},
		{"connectors:", "---\nconnectors:", ":14: a second YAML document"},
	} {
		_, err := config.Parse("writ.yaml", []byte(strings.Replace(sample, c.old, c.replacement, 1)), kinds.All)
		if err == nil || !strings.HasPrefix(err.Error(), "writ.yaml"+c.want) {
			t.Errorf("with %q: got %v, want writ.yaml%s", c.replacement, err, c.want)
		}
	}
}

// YAML reads a leading "!" as a tag, which would silently drop the negation.
func TestUnquotedNegationIsRefused(t *testing.T) {
	for _, when := range []string{"!readOnly", "! readOnly", `!(tool == "a") && true`, "!has(args.x) || true"} {
		_, err := config.Parse("writ.yaml", []byte("policy:\n  rules:\n    - name: r\n      effect: "+string(action.Allow)+"\n      when: "+when+"\n"), kinds.All)
		Fails(t, err, "writ.yaml:5: ", "quotes")
	}
}

func TestNumbersKeepTheirSpellingAsText(t *testing.T) {
	c, err := config.Parse("writ.yaml", []byte("servers:\n  a:\n    command: node\n    args: [s.js, 1.10, 00123]\n    env: {ON: True}\n"), kinds.All)
	Check(t, err)
	Equal(t, "the arguments", strings.Join(c.Server("a").Args, " ")+" "+c.Server("a").Env["ON"], "s.js 1.10 00123 True")
}

func TestConnectorsCanShareSettings(t *testing.T) {
	c, err := config.Parse("writ.yaml", []byte(`connectors:
  b: &api {kind: http, url: "https://b.example", operations: &ops {op: {method: POST, path: /x}}}
  a: {kind: http, url: "https://a.example", operations: *ops}
  c: *api
  d: {<<: *api, timeout: 1s}
`), kinds.All)
	Check(t, err)
	Equal(t, "operations", len(c.Connectors.Operations()), 4)
}
