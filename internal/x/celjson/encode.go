package celjson

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/x/rawjson"
)

// Encode writes a CEL value as JSON, with integers exact. An object that came from JSON goes back as it was.
func Encode(value ref.Val) (jsontext.Value, error) {
	switch v := value.(type) {
	case *object:
		return v.members.JSON(), nil
	case types.Null:
		return jsontext.Value("null"), nil
	case types.String, types.Bool, types.Int, types.Uint:
		return json.Marshal(v.Value())
	case types.Double:
		if math.IsInf(float64(v), 0) || math.IsNaN(float64(v)) {
			break
		}
		return json.Marshal(float64(v))
	case traits.Mapper:
		return encodeMap(v)
	case traits.Lister:
		var items []jsontext.Value
		for it := v.Iterator(); it.HasNext() == types.True; {
			item, err := Encode(it.Next())
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		return rawjson.Array(items...), nil
	}
	return nil, fmt.Errorf("a %s has no JSON form", value.Type().TypeName())
}

func encodeMap(m traits.Mapper) (jsontext.Value, error) {
	var members rawjson.Object
	for it := m.Iterator(); it.HasNext() == types.True; {
		key := it.Next()
		name, ok := key.(types.String)
		if !ok {
			return nil, fmt.Errorf("the key %v is not a string", key)
		}
		value, err := Encode(m.Get(key))
		if err != nil {
			return nil, err
		}
		members = append(members, rawjson.Member{Name: string(name), Value: value})
	}
	slices.SortFunc(members, func(a, b rawjson.Member) int { return strings.Compare(a.Name, b.Name) })
	return members.JSON(), nil
}
