package config_test

import (
	"strings"
	"testing"

	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector/kinds"
	. "writ.example/writ/internal/writtest/expect"
)

func TestEveryFaultIsReportedAtOnce(t *testing.T) {
	_, err := config.Parse("f", []byte(`retention: 1m
policy:
  rules:
    - {name: a, when: "1 +", effect: allow}
    - {name: b, when: "true", effect: permit, colour: red}
connectors:
  api:
    kind: http
    url: ftp://example.com
    operations:
      one: {method: HEAD, path: x}
      two: {method: PUT, path: /x, lookpu: {}, after: args.a}
servers:
  s:
    reads_if: {t: "1"}
    recipes:
      t: {before: {path: /x}, undo: {tool: u}}
`), kinds.All)
	Fails(t, err, "f:1: retention", "f:4: policy.rules.0.when", "f:5: policy.rules.1.effect", `f:5: unknown field "colour"`, "f:9: connectors.api.url",
		"f:11: connectors.api.operations.one.method", "one.path", `f:12: unknown field "lookpu"`, "two.after: needs before",
		"f:15: servers.s.reads_if.t", "f:17: servers.s.recipes.t.before: takes a tool", "t.undo.args: is required")
	Equal(t, "the faults", strings.Count(err.Error(), "\n")+1, 12)
}

func TestARecipeThatCanProveNothingIsWarnedOf(t *testing.T) {
	c, err := config.Parse("f", []byte(`connectors:
  api:
    kind: http
    url: https://example.com
    operations:
      blind: {method: POST, path: /x, undo: {method: DELETE, path: "/x/{result.id}"}}
      constant: {method: POST, path: /x, lookup: {path: "/x/{runId}", applied: "true"}}
      sound: {method: POST, path: /x, lookup: {path: "/x/{runId}"}}
servers:
  s:
    recipes:
      alike: {lookup: {tool: list, args: "{}", applied: size(result.content) > 0}}
      hopeful: {lookup: {tool: get, args: args, applied: size(result.content) > 0}}
`), kinds.All)
	Check(t, err)
	Contains(t, strings.Join(c.Warnings, "\n"), "f:6: connectors.api.operations.blind: has neither", "blind.undo: has no read", "f:7: connectors.api.operations.constant.lookup: does not look",
		"f:12: servers.s.recipes.alike.lookup: is the same for every write", "f:13: servers.s.recipes.hopeful.lookup: has no absent")
	Equal(t, "the warnings", len(c.Warnings), 5)
}
