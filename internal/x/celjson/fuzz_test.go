package celjson_test

import (
	stdjson "encoding/json"
	"reflect"
	"testing"

	"writ.example/writ/internal/x/celjson"
	"writ.example/writ/internal/x/rawjson"
)

func FuzzValueComesBackFromCEL(f *testing.F) {
	f.Add([]byte(`[18446744073709551615, -1, 1.5e300, "\u00e9", null, [true], {"a": 1, "A": 2}]`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if rawjson.Check(raw) != nil {
			return
		}
		var got, want any
		back, err := celjson.Encode(celjson.Decode(rawjson.Array(raw)))
		if err != nil || stdjson.Unmarshal(back, &got) != nil || stdjson.Unmarshal(rawjson.Array(raw), &want) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %s, %v", back, err)
		}
	})
}
