package jsonrpc_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"writ.example/writ/internal/mcp/jsonrpc"
	. "writ.example/writ/internal/writtest/expect"
)

func TestOversizedLineFailsAloneAndKeepsItsID(t *testing.T) {
	Property(t, func(r *rapid.T) {
		text, _ := json.Marshal(rapid.StringOf(rapid.RuneFrom([]rune(`"\{}[]:,id7`))).Draw(r, "text") + strings.Repeat("x", rapid.IntRange(1000, 200_000).Draw(r, "padding")))
		fields := rapid.Permutation([]string{`"jsonrpc":"2.0"`, `"id":9007199254740993`, `"method":"m"`, `"params":{"id":1,"a":[` + string(text) + `]}`}).Draw(r, "fields")
		lines := jsonrpc.NewReader(strings.NewReader("{"+strings.Join(fields, ",")+"}\r\n\n next"), 1000)
		_, err := lines.Next()
		if refusal, ok := errors.AsType[*jsonrpc.Error](err); !ok || string(refusal.ID) != "9007199254740993" {
			r.Fatalf("got %#v", err)
		}
		if line, err := lines.Next(); string(line) != "next" || err != nil {
			r.Fatalf("then got %q, %v", line, err)
		}
		if _, err := lines.Next(); !errors.Is(err, io.EOF) {
			r.Fatalf("then got %v", err)
		}
	})
}

func TestAmbiguousMessagesAreRefused(t *testing.T) {
	for _, line := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/call"}`,
		`{"jsonrpc":"2.0","id":1,"method":"ping","param\u017f":{}}`,
		`{"jsonrpc":"2.0","id":1,"method":"ping","\u006dethod":"tools/call"}`,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","result":{}}`,
		`{"jsonrpc":"2.0","id":1,"method":["tools/call"]}`,
		`{"jsonrpc":"2.0","id":null,"method":"tools/call"}`,
		`{"jsonrpc":"2.0","id":1}`,
	} {
		if _, refusal := jsonrpc.Parse([]byte(line)); refusal == nil || refusal.Code != jsonrpc.CodeInvalidRequest {
			t.Errorf("%s: got %v", line, refusal)
		}
	}
	var out strings.Builder
	Check(t, jsonrpc.NewWriter(&out).Write([]byte("{\"a\":\r\n1}")))
	Equal(t, "the line", out.String(), "{\"a\":  1}\n")
}
