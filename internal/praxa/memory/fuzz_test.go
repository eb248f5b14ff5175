package memory_test

import (
	"bytes"
	stdjson "encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/praxa/memory"
	"writ.example/writ/internal/x/rawjson"
)

func FuzzImportLosesNoEntry(f *testing.F) {
	for _, seed := range []string{"{\"content\":\"a\"}\r\n\r\n{\"content\":\"b\",\"purpose\":null}", `[{"content":"a","embedding":[1,0.5]},{"content":"\u00e9"}]`, `[{"content":"a"}`, `]`} {
		f.Add([]byte(seed))
	}
	located, defaults := regexp.MustCompile(`^f:\d+: `), memory.Entry{Compartment: "c", Class: "semantic"}
	f.Fuzz(func(t *testing.T, raw []byte) {
		entries, err := memory.ParseFile("f", raw, defaults)
		if err != nil && !located.MatchString(err.Error()) {
			t.Fatalf("no line in: %v", err)
		} else if err != nil || raw[0] >= 0x80 { // the standard library knows no byte order mark
			return
		}
		count := 0
		for dec := stdjson.NewDecoder(bytes.NewReader(raw)); dec.More(); count++ {
			var value any
			if err := dec.Decode(&value); err != nil {
				t.Fatalf("it was accepted: %v", err)
			}
			if list, ok := value.([]any); ok {
				count += len(list) - 1
			}
		}
		exported, _ := json.Marshal(entries)
		if again, err := memory.ParseFile("f", exported, memory.Entry{}); err != nil || count != len(entries) || !reflect.DeepEqual(again, entries) {
			t.Fatalf("%d entries were read as %s, and then as %v, %v", count, exported, again, err)
		}
	})
}

func TestLongListsAreNotDecodedWhole(t *testing.T) {
	var a memory.Addition
	err := rawjson.Decode([]byte(`{"entries":[{"embedding":[`+strings.Repeat("1,", 9000)+`1]}`+strings.Repeat(",{}", 9000)+`],"shared":true}`), &a)
	if err != nil || len(a.Entries) != memory.MaxBatch+1 || len(a.Entries[0].Embedding) != memory.MaxDimensions+1 || !a.Shared {
		t.Fatalf("got %d entries, %v", len(a.Entries), err)
	}
}

func TestNullIsNoNumber(t *testing.T) {
	_, err := memory.ParseFile("f", []byte(`{"content":"a","embedding":[null,1]}`), memory.Entry{Compartment: "c", Class: "semantic"})
	if err == nil || err.Error() != "f:1: embedding: must be a number" {
		t.Fatalf("got %v", err)
	}
}
