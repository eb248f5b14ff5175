package expect

import (
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/x/rawjson"
)

// Field returns the value at a dotted path: a string as it is, anything else as JSON, and "" if there is none.
func Field(document, path string) string {
	value := jsontext.Value(document)
	for name := range strings.SplitSeq(path, ".") {
		var items []jsontext.Value
		if n, err := strconv.Atoi(name); err == nil && json.Unmarshal(value, &items) == nil && n < len(items) {
			value = items[n]
			continue
		}
		object, _ := rawjson.ParseObject(value) // what is no object has no members
		value = object.Get(name)
	}
	if text, err := jsontext.AppendUnquote(nil, value); err == nil {
		return string(text)
	}
	return string(value)
}
