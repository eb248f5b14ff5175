package toolset

import (
	"encoding/json"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/x/rawjson"
)

// A SchemaAdapter rewrites a JSON Schema for a host that cannot take draft 2020-12. It must not change its argument.
type SchemaAdapter func(schema json.RawMessage) json.RawMessage

// WithSchemas returns a host that lists each tool with adapted schemas.
// Calls are still validated against the originals, formats included.
func WithSchemas(host Host, adapt SchemaAdapter) Host { return adaptingHost{host, adapt} }

type adaptingHost struct {
	Host
	adapt SchemaAdapter
}

func (h adaptingHost) AddTool(contract Contract, handle Handler) {
	contract.InputSchema = h.adapt(contract.InputSchema)
	if contract.OutputSchema != nil {
		contract.OutputSchema = h.adapt(contract.OutputSchema)
	}
	h.Host.AddTool(contract, handle)
}

// Draft07 is the [SchemaAdapter] for draft-07. It drops the few keywords that have no equal there.
func Draft07(schema json.RawMessage) json.RawMessage {
	adapted, err := rawjson.ParseObject(draft07(jsontext.Value(schema)))
	if err != nil {
		return schema // true and false are the same in every draft
	}
	return json.RawMessage(adapted.With("$schema", rawjson.Quote("http://json-schema.org/draft-07/schema#")).JSON())
}

// draft07 goes by keywords, so that a property or a default with a keyword's name is left alone.
func draft07(schema jsontext.Value) jsontext.Value {
	keywords, err := rawjson.ParseObject(schema)
	if err != nil {
		return schema
	}
	var out rawjson.Object
	for _, keyword := range keywords {
		name, value := keyword.Name, keyword.Value
		switch name {
		case "unevaluatedProperties", "unevaluatedItems", "minContains", "maxContains", "$anchor", "$dynamicAnchor", "$dynamicRef":
			continue
		case "$ref":
			value = rawjson.Quote(strings.ReplaceAll(keywords.Text(name), "/$defs/", "/definitions/"))
		case "$defs":
			name, value = "definitions", eachMember(nil, keywords.Object(name))
		case "dependentRequired", "dependentSchemas":
			name, value = "dependencies", eachMember(out.Object("dependencies"), keywords.Object(name))
		case "properties", "patternProperties":
			value = eachMember(nil, keywords.Object(name))
		case "prefixItems":
			name, value = "items", eachItem(keywords.Items(name))
		case "allOf", "anyOf", "oneOf":
			value = eachItem(keywords.Items(name))
		case "items":
			if value = draft07(value); keywords.Get("prefixItems") != nil {
				name = "additionalItems"
			}
		case "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else":
			value = draft07(value)
		}
		out = out.With(name, value)
	}
	return out.JSON()
}

func eachMember(adapted, schemas rawjson.Object) jsontext.Value {
	for _, member := range schemas {
		adapted = adapted.With(member.Name, draft07(member.Value))
	}
	return adapted.JSON()
}

func eachItem(schemas []jsontext.Value) jsontext.Value {
	for n, schema := range schemas {
		schemas[n] = draft07(schema)
	}
	return rawjson.Array(schemas...)
}
