package celjson

import (
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/x/rawjson"
)

// Decode returns checked JSON as a CEL value, for one goroutine. Integers that fit in 64 bits stay exact.
func Decode(raw jsontext.Value) ref.Val { return (&lazyValue{raw: raw}).value() }

// A lazyValue is JSON that is decoded, by one level, when it is first read.
// Most expressions read a few fields of what may be megabytes.
type lazyValue struct {
	raw     jsontext.Value
	decoded ref.Val
}

// lazyAdapter lets CEL's own lists and maps hold lazy values.
type lazyAdapter struct{}

func (lazyAdapter) NativeToValue(native any) ref.Val {
	if lazy, ok := native.(*lazyValue); ok {
		return lazy.value()
	}
	return types.DefaultTypeAdapter.NativeToValue(native)
}

func (l *lazyValue) value() ref.Val {
	if l.decoded == nil {
		var err error
		if l.decoded, err = decode(l.raw); err != nil {
			l.decoded = types.WrapErr(err)
		}
	}
	return l.decoded
}

func decode(raw jsontext.Value) (ref.Val, error) {
	switch raw.Kind() {
	case '"':
		text, err := jsontext.AppendUnquote(nil, raw)
		return types.String(text), err
	case '0':
		return decodeNumber(string(raw))
	case 't', 'f':
		return types.Bool(raw.Kind() == 't'), nil
	case 'n':
		return types.NullValue, nil
	case '[':
		var items []jsontext.Value
		err := json.Unmarshal(raw, &items)
		lazy := make([]any, len(items))
		for n, item := range items {
			lazy[n] = &lazyValue{raw: item}
		}
		return types.NewDynamicList(lazyAdapter{}, lazy), err
	default:
		members, err := rawjson.ParseObject(raw)
		return newObject(members), err
	}
}

func decodeNumber(text string) (ref.Val, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return types.Int(n), nil
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return types.Uint(n), nil
	}
	f, err := strconv.ParseFloat(text, 64)
	return types.Double(f), err
}

// An object is a JSON object that refuses to be read by a key which it also
// holds in another case. Many services match keys without regard to case, and
// would act on the "Amount" that a rule about "amount" never saw.
type object struct {
	traits.Mapper
	members   rawjson.Object
	spellings map[string]int
}

func newObject(members rawjson.Object) *object {
	lazy, spellings := make(map[string]any, len(members)), make(map[string]int, len(members))
	for _, member := range members {
		lazy[member.Name] = &lazyValue{raw: member.Value}
		spellings[fold(member.Name)]++
	}
	return &object{Mapper: types.NewStringInterfaceMap(lazyAdapter{}, lazy), members: members, spellings: spellings}
}

func (o *object) Find(key ref.Val) (ref.Val, bool) {
	value, found := o.Mapper.Find(key)
	if name, ok := key.(types.String); ok {
		if n := o.spellings[fold(string(name))]; n > 1 || n == 1 && !found {
			return types.NewErr("the key %q is written in another case", name), true
		}
	}
	return value, found
}

func (o *object) Get(key ref.Val) ref.Val {
	if value, found := o.Find(key); found {
		return value
	}
	return o.Mapper.Get(key)
}

func (o *object) Contains(key ref.Val) ref.Val {
	value, found := o.Find(key)
	if found && types.IsError(value) {
		return value
	}
	return types.Bool(found)
}

func fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }
