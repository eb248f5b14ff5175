package httpconn_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector/kinds"
	. "writ.example/writ/internal/writtest/expect"
)

func TestBodyIsBuiltShownAndSent(t *testing.T) {
	s := newScript(t)
	for _, c := range []struct{ setting, args, want string }{
		{`body: '{"title": args.name.upperAscii(), "id": args.id, "run": runId}'`, `{"name":"a","id":9007199254740993,"x":1}`, `{"id":9007199254740993,"run":"run_1","title":"A"}`},
		{`body: {kind: ping}`, `{"x":1}`, `{"kind":"ping"}`},
		{`body: {}`, `{"x":1}`, `{}`},
		{`marker: {field: ref, prefix: "w:"}`, `{"z":1.10,"a":2}`, `{"z":1.10,"a":2,"ref":"w:` + markerOfTests + `"}`},
		{`marker: {field: meta.ref}`, `{"meta":{"a":1}}`, `{"meta":{"a":1,"ref":"` + markerOfTests + `"}}`},
		{`marker: {field: meta.ref}`, `{}`, `{"meta":{"ref":"` + markerOfTests + `"}}`},
	} {
		f := s.with(t, c.setting)
		Equal(t, "the preview", f.preview(f.write(c.args)).Summary, "POST "+s.url+"/things "+c.want)
		_, sent := s.last()
		Equal(t, "the request", sent, "POST /things "+c.want)
	}

	plain := s.with(t)
	Equal(t, "the preview of bare arguments", plain.preview(plain.plan(`{"a":1}`)).Summary, "POST "+s.url+"/things")
	f, long := s.with(t, `body: '{"text": args.text}'`), strings.Repeat("x", 600)
	Contains(t, f.preview(f.plan(`{"text":"`+long+`"}`)).Diff, `"text": "`+long+`"`)
	_, err := f.tryPlan(`{}`)
	Fails(t, err, `args: the recipe's "body" cannot be evaluated: no such key: text`)
}

func TestOnlyWritSetsTheMarker(t *testing.T) {
	s := newScript(t)
	for _, f := range []*fixture{
		s.with(t, "marker: {field: meta.ref}"),
		s.with(t, "marker: {field: meta.ref}", "body: args"),
		load(t, `connectors: {api: {kind: http, url: "`+s.url+`", operations: {amend: {method: PATCH, path: /x}, create: {method: POST, path: /x, marker: {field: meta.ref}}}}}`),
	} {
		for args, field := range map[string]string{`{"meta":{"ref":"x"}}`: "meta.ref", `{"Meta":{"REF":null}}`: "Meta.REF", `{"meta.ref":"x"}`: "meta.ref"} {
			_, err := f.tryPlan(args)
			Fails(t, err, "args."+field+": is the marker")
		}
	}
	f := s.with(t, "marker: {field: meta.ref}", "undo: {method: PATCH, path: /x, patch: {schema: {properties: {meta: {}}}}}")
	for args, want := range map[string]string{`{"meta":7}`: "args.meta: must be a JSON object", `{"META":{}}`: "args.META: must be spelled meta"} {
		_, err := f.tryPlan(args)
		Fails(t, err, want)
	}
	_, _, err := f.Compensate(f.write("{}"), []byte(`{"meta":{"ref":"x"}}`))
	Fails(t, err, "compensationPatch.meta.ref: is the marker")
}

func TestReplyIsJudgedAndShaped(t *testing.T) {
	s := newScript(t)
	f := s.with(t, "record: reply.data", "applied: reply.ok", `result: '{"id": record.id, "name": body.name}'`, `lookup: {path: "/things/{runId}"}`)
	a := f.plan(`{"name":"n"}`)
	for body, want := range map[string]string{
		`{"ok":true,"data":{"id":7,"more":1}}`: `{"id":7,"name":"n"}`,
		`{"ok":false,"data":{"id":7}}`:         "unknown",
		`{"ok":"yes","data":{"id":7}}`:         "unknown",
		`{"ok":true,"data":{}}`:                "unknown",
		`{"ok":true}`:                          "unknown",
	} {
		s.answer(reply{body: `{"data":{"id":8}}`}, reply{body: body})
		Equal(t, "a write answered "+body, describe(f.Execute(t.Context(), a)), want)
	}
	Equal(t, "the lookup", describeFinding(f.Lookup(t.Context(), a)), `{"id":8,"name":"n"}`)

	f = s.with(t, "record: reply.data", `lookup: {path: "/things/{runId}"}`)
	for _, body := range []string{`{"data":null}`, `{"data":[]}`} {
		s.answer(reply{body: body}, reply{})
		Equal(t, "a lookup answered "+body, describeFinding(f.Lookup(t.Context(), f.plan("{}"))), "unknown")
	}
}

func TestWhatASearchProves(t *testing.T) {
	const search, mine, other = `hits: 'reply.items.filter(i, i.run == runId)'`, `{"run":"run_1"}`, `{"run":"run_2"}`
	items := func(list string) reply { return reply{body: `{"items":[` + list + `],"more":true}`} }
	s := newScript(t)
	for _, c := range []struct {
		settings string
		reply    reply
		want     string
	}{
		{search, items(other + "," + mine), mine},
		{search, items(other), "absent"},
		{search, items(mine + "," + mine), "unknown"},
		{search, items(`{}`), "unknown"},
		{search, reply{status: 404}, "unknown"},
		{search, reply{body: `{"items":[]}`, link: `</things?page=2>; rel="next"`}, "unknown"},
		{search + `, absent: '!reply.more'`, items(other), "unknown"},
		{search + `, absent: 'headers.link == ""'`, items(other), "absent"},
		{search + ", gone: true", items(other), "{}"},
		{search + ", gone: true", items(mine), "absent"},
		{"hits: reply.items", reply{body: `{"items":{}}`}, "unknown"},
		{"applied: record.n == body.n", reply{body: `{"n":2}`}, `{"n":2}`},
		{"applied: record.n == body.n", reply{body: `{"n":1}`}, "absent"},
		{"applied: record.n == body.n", reply{status: 404}, "unknown"},
		{"applied: record.n == body.n, absent: record.n == 0", reply{body: `{"n":1}`}, "unknown"},
		{"gone: false", reply{body: `[]`}, "unknown"},
		{"gone: false", reply{body: `null`}, "unknown"},
		{"gone: true", reply{body: `null`}, "unknown"},
		{"hits: 'reply.?items.orValue([])'", reply{body: `{}`}, "absent"},
		{"hits: 'reply.?items.orValue([])'", reply{body: `{"items":[` + mine + `],"n":1,"n":1}`}, "unknown"},
		{"applied: has(record.n)", reply{body: `{"n":2,"n":2}`}, "unknown"},
	} {
		f := s.with(t, `lookup: {path: "/runs/{runId}/things", `+c.settings+"}")
		s.answer(items(mine), reply{})
		a := f.plan(`{"n":2}`)
		s.answer(c.reply, reply{})
		Equal(t, fmt.Sprint(c.settings, " on ", c.reply), describeFinding(f.Lookup(t.Context(), a)), c.want)
	}
}

func TestWhatALookupWithoutAMarkerProves(t *testing.T) {
	const plain, judged, read = `lookup: {path: "/things/{args.id}"}`, `lookup: {path: "/things/{args.id}", applied: record.n == body.n}`, `before: {path: "/things/{args.id}"}`
	none, down := reply{status: 404}, reply{status: 403}
	n := func(n, version int) reply { return reply{body: fmt.Sprintf(`{"n":%d,"version":%d}`, n, version)} }
	s := newScript(t)
	for _, c := range []struct {
		setting     string
		before, now reply
		want        string
	}{
		{plain, none, n(2, 1), n(2, 1).body},
		{plain, none, none, "absent"},
		{plain, none, n(3, 1), "unknown"},
		{plain, n(2, 1), n(2, 1), "unproven"},
		{plain, n(2, 1), none, "unknown"},
		{plain, n(3, 1), n(3, 1), "absent"},
		{plain, n(3, 1), none, "unknown"},
		{plain, down, n(2, 1), "unproven"},
		{judged, n(1, 1), n(2, 2), n(2, 2).body},
		{judged, n(1, 1), n(1, 1), "absent"},
		{judged, n(1, 1), n(1, 3), "unknown"},
		{judged, n(2, 1), n(2, 1), "unproven"},
		{judged, down, n(1, 1), "unknown"},
		{read, n(1, 1), n(2, 2), n(2, 2).body},
		{read, n(1, 1), n(1, 1), "absent"},
		{read, n(1, 1), n(1, 3), "unknown"},
		{read, n(1, 1), none, "unknown"},
		{read, n(2, 1), n(2, 2), "unproven"},
		{read, none, n(3, 1), "unknown"},
	} {
		f := s.with(t, c.setting)
		s.answer(c.before, reply{})
		a := f.plan(`{"id":1,"n":2}`)
		s.answer(c.now, reply{})
		Equal(t, fmt.Sprint(c.setting, " from ", c.before, " to ", c.now), describeFinding(f.Lookup(t.Context(), a)), c.want)
	}
}

func TestALookupHasARecordOfItsOwn(t *testing.T) {
	s := newScript(t)
	f := s.with(t, "record: reply.data", `lookup: {path: "/things/{runId}", record: 'parseJSON(string(base64.decode(reply.packed)))'}`)
	s.answer(reply{body: `{"packed":"` + base64.StdEncoding.EncodeToString([]byte(`{"id":"a\"b"}`)) + `"}`}, reply{})
	Equal(t, "the lookup", describeFinding(f.Lookup(t.Context(), f.plan("{}"))), `{"id":"a\"b"}`)
}

func TestArgumentCannotAddToASearch(t *testing.T) {
	s := newScript(t)
	s.answer(reply{body: "[]"}, reply{})
	f := s.with(t, `lookup: {path: "/things?v=1", query: {q: "name={args.name}^active=true", text: "{args.text}", limit: 2}, hits: reply}`)
	Equal(t, "the lookup", describeFinding(f.Lookup(t.Context(), f.plan(`{"name":"a.b@c-d","text":"x&y ^z"}`))), "absent")
	read, _ := s.last()
	Equal(t, "the request", read, "GET /things?v=1&limit=2&q=name%3Da.b%40c-d%5Eactive%3Dtrue&text=x%26y+%5Ez")

	undo := s.with(t, `undo: {method: DELETE, path: /x, check: {path: /x, query: {q: "id={result.id}^name={args.name}"}}}`)
	for _, name := range []string{"a^ORactive=true", "a OR b", "javascript:gs.now()", "a'", "*", "-a"} {
		for _, f := range []*fixture{f, undo} {
			_, err := f.tryPlan(`{"name":"` + name + `","text":"x"}`)
			Fails(t, err, "args.name: is part of a search")
		}
	}
}

func TestArgumentCannotClimbOutOfItsSegment(t *testing.T) {
	f := newScript(t).with(t, `lookup: {path: "/things/{args.name}"}`)
	for _, name := range []string{"../admin", "a/../../admin", "a/..", `..\\admin`} {
		_, err := f.tryPlan(`{"name":"` + name + `"}`)
		Fails(t, err, "args.name: is part of the URL's path")
	}
	f.plan(`{"name":"group/a..b"}`)
}

func TestBasicAuthenticationIsSentAndKeptOutOfResults(t *testing.T) {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		username, password, _ := r.BasicAuth()
		fmt.Fprintf(w, `{"user":%q,"password":%q,"length":%d,"header":%q}`, username, password, len(password), r.Header.Get("Authorization"))
	}))
	defer service.Close()
	for auth, want := range map[string]string{
		`{username: robot, password: "long:enough"}`: `{"user":"robot","password":"[REDACTED:credential]","length":11,"header":"[REDACTED:credential]"}`,
		`{username: key-as-the-user}`:                `{"user":"[REDACTED:credential]","password":"","length":0,"header":"[REDACTED:credential]"}`,
	} {
		f := load(t, `connectors: {api: {kind: http, url: "`+service.URL+`", basic_auth: `+auth+`, operations: {op: {method: POST, path: /x}}}}`)
		Equal(t, "the result", string(f.write("{}").Outcome.Result), want)
	}
}

func TestPlanKeepsItsStoredForm(t *testing.T) {
	s := newScript(t)
	f := s.with(t, `lookup: {path: "/things/{runId}"}`, `undo: {method: PUT, path: /x, body: {a: 1}, lookup: {path: /x, gone: true}}`)
	Equal(t, "the target", strings.ReplaceAll(string(f.plan("{}").Plan.Spec), s.url, "URL"),
		`{"method":"POST","base":"URL","path":"/things","shown":"URL/things","sendArgs":true,"lookupPath":"/things/run_1",`+
			`"undo":{"method":"PUT","path":"/x","shown":"URL/x","body":{"a":1},"lookupPath":"/x","gone":true}}`)
}

func TestFaultySettingsGiveFileAndLine(t *testing.T) {
	const sound = `connectors:
  api:
    kind: http
    url: https://api.example.com
    destination: shop://acme/things
    basic_auth: {username: robot, password: hunter2}
    operations:
      op:
        effect_type: connector.shop.thing
        method: POST
        path: /things
        body: '{"name": args.name}'
        marker: {field: ref, prefix: "w:"}
        record: reply.data
        applied: reply.ok
        result: '{"id": record.id}'
        lookup:
          path: /search
          query: {q: "ref={marker}"}
          hits: reply.items
          absent: reply.complete
        undo:
          method: PATCH
          path: /things/{result.id}
          body: patch
          patch:
            schema: {properties: {why: {type: string}}}
            default: {why: mistake}
          check: {unchanged: record.open}
  desk:
    kind: servicenow
    instance: acme
    username: writ
    password: hunter3
`
	Equal(t, "the destination", load(t, sound).operation.Destination, "shop://acme/things")
	lookup := sound[strings.Index(sound, "        lookup:"):strings.Index(sound, "        undo:")]
	for _, c := range []struct {
		old, replacement string
		line             int
		want             string
	}{
		{"shop://acme/things", "mcp://files", 5, "api.destination: must look like"},
		{"shop://acme/things", `"shop://acme/{any}"`, 5, "api.destination: must look like"},
		{"shop://acme/things", "servicenow://acme/incident", 30, "desk: another connector serves"},
		{"username: robot", `username: "a:b"`, 6, "basic_auth.username: is required, and cannot hold a colon"},
		{"destination: shop://acme/things", "headers: {authorization: x}", 6, "basic_auth: cannot be used together"},
		{"connector.shop.thing", "mcp.tool.call", 9, `op.effect_type: must be "connector."`},
		{"args.name", "result.name", 12, "op.body: undeclared reference to 'result'"},
		{`'{"name": args.name}'`, "runId", 12, "op.body: must be a map"},
		{`'{"name": args.name}'`, `{name: "{args.name}"}`, 12, "op.body: is sent as it stands"},
		{`'{"name": args.name}'`, "[{a: 1}]", 12, "mapping"},
		{"field: ref", "field: a..b", 13, "marker.field: must name a field"},
		{`"w:"`, `"w^"`, 13, "marker.prefix: may hold"},
		{"reply.data", "record.data", 14, "op.record: undeclared reference to 'record'"},
		{"reply.ok", "runId", 15, "op.applied: must be true or false"},
		{"record.id", "reply.id", 16, "op.result: undeclared reference to 'reply'"},
		{`marker: {field: ref, prefix: "w:"}`, "", 19, "lookup.query.q: {marker} is unknown here; use {runId} or {args.NAME}"},
		{"{marker}", "{marker", 19, "lookup.query.q: has an unmatched brace"},
		{"hits: reply.items", "", 19, "lookup.query: needs hits or applied"},
		{lookup, "        lookup: {path: '/search?ref={marker}'}\n", 17, "lookup.path: needs hits or applied"},
		{lookup, "        lookup: {path: '/things/{marker}', absent: reply.complete}\n", 17, "lookup.absent: needs hits or applied"},
		{"hits: reply.items", "hits: size(reply)", 20, "lookup.hits: must be a list"},
		{"hits: reply.items", "hit: reply.items", 20, `unknown field "hit"`},
		{"reply.complete", "reply.", 21, "lookup.absent: Syntax error"},
		{"body: patch", "body: reply", 25, "undo.body: undeclared reference to 'reply'"},
		{"{properties: {why: {type: string}}}", "{type: object}", 27, "undo.patch.schema: needs properties"},
		{"type: string", "type: text", 27, "undo.patch.schema.properties.why.type"},
		{"why: mistake", "why: 7", 28, "undo.patch.default.why: got number"},
		{"record.open", "patch.open", 29, "undo.check.unchanged: undeclared reference to 'patch'"},
		{lookup, "", 24, "undo.check: needs a read of its own"},
		{"instance: acme", "instance: acme.example.com/", 32, "desk.instance: must be the NAME"},
		{"username: writ", `username: ""`, 33, "desk.username: is required"},
		{"password: hunter3", "", 30, "desk.password: is required"},
		{"instance: acme", "instance: acme\n    url: http://desk.example.com", 33, "desk.url: plain HTTP"},
	} {
		_, err := config.Parse("writ.yaml", []byte(strings.Replace(sound, c.old, c.replacement, 1)), kinds.All)
		if err == nil || !regexp.MustCompile(fmt.Sprintf(`(?m)^writ.yaml:%d: .*%s`, c.line, regexp.QuoteMeta(c.want))).MatchString(err.Error()) {
			t.Errorf("with %q for %q: got %v, want line %d and %s", c.replacement, c.old, err, c.line, c.want)
		}
	}
}
