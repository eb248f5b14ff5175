package httpconn_test

import (
	"strings"
	"testing"

	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/connector/kinds"
	. "writ.example/writ/internal/writtest/expect"
)

func (f *fixture) read(args string) (string, error) {
	a, err := f.tryPlan(args)
	if err != nil {
		return "", err
	}
	result, err := f.Connector.(connector.Reader).Read(f.t.Context(), a)
	return string(result), err
}

func TestAReadSendsOnlyTheParametersThatAreGiven(t *testing.T) {
	t.Parallel()
	s := newScript(t)
	f := s.operation(t, "GET", "/things/{args.kind}", `query: {q: "{args.q}", tag: "{args.tags}", limit: "5"}`, "record: reply.data")
	s.answer(reply{body: `{"data":{"id":12345678901234567890}}`}, reply{})
	for args, want := range map[string]string{
		`{"kind":"a/b"}`:                                    "GET /things/a%2Fb?limit=5",
		`{"kind":"a","q":null,"tags":[]}`:                   "GET /things/a?limit=5",
		`{"kind":"a","q":""}`:                               "GET /things/a?limit=5&q=",
		`{"kind":"a","q":"x&limit=9#","tags":["z",1,true]}`: "GET /things/a?limit=5&q=x%26limit%3D9%23&tag=z&tag=1&tag=true",
	} {
		result, err := f.read(args)
		Check(t, err)
		request, _ := s.last()
		Equal(t, "the request", request, want)
		Equal(t, "the result", result, `{"id":12345678901234567890}`)
	}
	for args, want := range map[string]string{
		`{"kind":"a","state":"open"}`: "args.state: is not one of this read's arguments",
		`{"kind":"a","q":{"b":1}}`:    "args.q",
		`{"q":"a"}`:                   "args.kind",
		`{"kind":"a","tags":[` + strings.Repeat(`"abcdefgh",`, 2000) + `1]}`: "over 16 KiB",
	} {
		_, err := f.read(args)
		Fails(t, err, want)
	}
}

func TestAReadNeverPassesAPartOrAStandInForItsResult(t *testing.T) {
	t.Parallel()
	s := newScript(t)
	f := s.operation(t, "GET", "/things")
	for want, answer := range map[string]reply{
		"HTTP 302":              {status: 302},
		"still at work":         {status: 202, body: "{}"},
		"neither JSON nor text": {body: "\x89PNG\r\n\x1a\n\xff"},
		"ask for less":          {body: `"` + strings.Repeat("x", 16<<20) + `"`},
	} {
		s.answer(answer, reply{})
		_, err := f.read("{}")
		Fails(t, err, want)
	}
}

func TestAWriteCanHaveAQuery(t *testing.T) {
	t.Parallel()
	s := newScript(t)
	a := s.operation(t, "DELETE", "/things/{args.id}", `query: {purge: "{args.purge}"}`).write(`{"id":1,"purge":true}`)
	_, request := s.last()
	Equal(t, "the request", request, "DELETE /things/1?purge=true")
	Contains(t, a.Preview.Summary, "/things/1?purge=true")
}

func TestAReadHasNoRecipe(t *testing.T) {
	t.Parallel()
	_, err := config.Parse("writ.yaml", []byte(`connectors: {api: {kind: http, url: "https://example.com", operations: {
  op: {method: GET, path: /a, body: {}, undo: {method: DELETE, path: /a}}}}}`), kinds.All)
	Fails(t, err, "op.body: is for writes", "op.undo: is for writes")
}
