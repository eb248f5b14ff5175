package rawjson_test

import (
	"bytes"
	stdjson "encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"

	"writ.example/writ/internal/x/rawjson"
)

func FuzzCheckedJSONAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{`{"a":1.10, "b" : [ "\u00e9" ],"\u0063":{"d":null}}`, `{"a":1,"a":2}`, `{"a":1e999}`, `{"a":"\ud800"}`, `{} {}`, `[`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		object, notObject := rawjson.ParseObject(raw)
		if notObject == nil && !stdjson.Valid(raw) {
			t.Fatal("bad syntax was opened")
		}
		if rawjson.Check(raw) != nil {
			return
		}
		var want any
		if err := stdjson.Unmarshal(raw, &want); err != nil || !utf8.Valid(raw) {
			t.Fatalf("it passed the check: %v", err)
		}
		members, isObject := want.(map[string]any)
		if isObject != (notObject == nil) || len(members) != len(object) {
			t.Fatalf("got %d members, %v; want %v", len(object), notObject, want)
		}
		for _, member := range object {
			var got any
			changed := object.With(member.Name, nil).With(member.Name, member.Value).JSON()
			if err := stdjson.Unmarshal(changed, &got); err != nil || !reflect.DeepEqual(got, want) || !bytes.Contains(raw, member.Value) {
				t.Fatalf("it is written as %s: %v", changed, err)
			}
		}
	})
}
