package celjson_test

import (
	stdjson "encoding/json"
	"reflect"
	"testing"

	"writ.example/writ/internal/x/celjson"
	"writ.example/writ/toolset/input"
)

func FuzzValueComesBackFromCEL(f *testing.F) {
	f.Add([]byte(`[18446744073709551615, -1, 1.5e300, "\u00e9", null, [true], {"a": 1, "A": 2}]`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if input.Check(raw) != nil {
			return
		}
		var got, want any
		back, err := celjson.Encode(celjson.Decode(input.Array(raw)))
		if err != nil || stdjson.Unmarshal(back, &got) != nil || stdjson.Unmarshal(input.Array(raw), &want) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %s, %v", back, err)
		}
	})
}
