package jsonrpc_test

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"writ.example/writ/internal/mcp/jsonrpc"
)

// The standard library ignores case and takes the last of two keys, as many servers do.
func FuzzAcceptedMessageReadsOneWay(f *testing.F) {
	f.Add(`{"jsonrpc":"2.0","id":9007199254740993,"method":"tools/call","params":{"name":"a","x":[1.10]}}`)
	f.Add(`{"jsonrpc":"2.0","id":"\u0061","result":{},"other":"\"}"}`)
	f.Add("{\"jsonrpc\":\"2.0\",\r\n\"method\":\"ping\",\"Method\":\"tools/call\"}")
	f.Fuzz(func(t *testing.T, line string) {
		m, refusal := jsonrpc.Parse([]byte(line))
		if refusal != nil {
			if _, again := jsonrpc.Parse(refusal.Response()); again != nil {
				t.Fatalf("the refusal %s is no message: %v", refusal.Response(), again)
			}
			return
		}
		for _, written := range [][]byte{m.Raw, jsonrpc.OneLine(m.Raw), m.With("id", m.ID).Raw} {
			var lax struct {
				ID, Params stdjson.RawMessage
				Method     string
			}
			err := stdjson.Unmarshal(written, &lax)
			if err != nil || lax.Method != m.Method || !bytes.Equal(lax.ID, m.ID) || !bytes.Equal(jsonrpc.OneLine(lax.Params), jsonrpc.OneLine(m.Fields.Get("params"))) {
				t.Fatalf("%s is also read as %q, %v", written, lax, err)
			}
		}
	})
}

func FuzzBatchAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{`[{"id":1}, 2 ,"]"]`, `[]`, `[1,]`, `[1] 2`, `[1`, `{}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		var want []stdjson.RawMessage
		isBatch := stdjson.Unmarshal([]byte(line), &want) == nil && len(want) > 0 && len(want) <= 1000
		got, ok := jsonrpc.SplitBatch([]byte(line))
		if ok != isBatch {
			t.Fatalf("a batch: %v", ok)
		}
		for n := range got {
			if len(got) != len(want) || !bytes.Equal(got[n], want[n]) {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	})
}

func FuzzLongLineSpoilsNoOther(f *testing.F) {
	f.Add("a\r\n\n{\"id\":7,\"params\":{\"id\":[\"\\\"}\"]}}\n\uFEFFb", uint8(8))
	f.Fuzz(func(t *testing.T, stream string, limit uint8) {
		var got, want []string
		for line := range strings.Lines(stream) {
			if text := strings.TrimSpace(strings.TrimPrefix(line, "\uFEFF")); len(line) > int(limit) {
				want = append(want, "")
			} else if text != "" {
				want = append(want, text)
			}
		}
		for lines := jsonrpc.NewReader(strings.NewReader(stream), int(limit)); ; {
			line, err := lines.Next()
			if _, refused := errors.AsType[*jsonrpc.Error](err); err != nil && !refused {
				break
			}
			got = append(got, string(line))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestHugeBatchIsRefusedOnce(t *testing.T) {
	line := []byte("[" + strings.Repeat("1,", 1000) + "1]")
	_, isBatch := jsonrpc.SplitBatch(line)
	if _, refusal := jsonrpc.Parse(line); isBatch || !strings.Contains(refusal.Message, "1 to 1000") {
		t.Fatalf("a batch: %v; %v", isBatch, refusal)
	}
}
