package githubtest

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/internal/x/schemas"
)

const descriptionFile = "e2e/node/node_modules/@octokit/openapi/generated/api.github.com.json"

// NeedDescription is for a test that means little unless the double is checked.
func NeedDescription(t testing.TB) {
	t.Helper()
	if _, err := description(); os.IsNotExist(err) {
		expect.Missing(t, "run `npm ci` in e2e/node, for @octokit/openapi")
	}
}

// A node is an object of the description.
type node = map[string]any

// description looks for the file from the test's directory upwards.
var description = sync.OnceValues(func() (root node, _ error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	for {
		text, err := os.ReadFile(filepath.Join(dir, descriptionFile))
		if err == nil {
			return root, json.Unmarshal(text, &root)
		}
		if _, noModule := os.Stat(filepath.Join(dir, "go.mod")); noModule == nil || dir == filepath.Dir(dir) {
			return nil, err
		}
		dir = filepath.Dir(dir)
	}
})

// walk returns the object at a path, following references, or nil.
func walk(root node, from any, path ...string) node {
	at, _ := from.(node)
	if ref, ok := at["$ref"].(string); ok {
		return walk(root, root, append(strings.Split(ref, "/")[1:], path...)...)
	}
	if len(path) == 0 || at == nil {
		return at
	}
	return walk(root, at[path[0]], path[1:]...)
}

// checkExchange holds a request and its reply against the description, if that is installed.
func checkExchange(r route, c *call, sent []byte, status int, answer []byte) error {
	root, err := description()
	if os.IsNotExist(err) {
		return nil
	}
	if err != nil {
		return err
	}
	name, operation := r.method+" "+r.path, walk(root, root, "paths", r.path, strings.ToLower(r.method))
	if operation == nil {
		return fmt.Errorf("the description has no %s", name)
	}
	if err := checkParameters(root, name, operation, c); err != nil {
		return err
	}
	if request := walk(root, operation, "requestBody"); len(sent) > 0 || request["required"] == true {
		if err := checkBody(root, name+" request", request, sent); err != nil {
			return err
		}
	}
	response := walk(root, operation, "responses", strconv.Itoa(status))
	// Any route can answer 401 and 404, and few descriptions say so.
	if response == nil && (status == 401 || status == 404) {
		response = walk(root, root, "components", "responses", "not_found")
	}
	switch {
	case response == nil:
		return fmt.Errorf("the description has no reply %d", status)
	case response["content"] == nil && answer == nil:
		return nil
	}
	return checkBody(root, fmt.Sprint(name, " reply ", status), response, answer)
}

func checkParameters(root node, name string, operation node, c *call) error {
	given := maps.Clone(c.params)
	for key := range c.query {
		given[key] = c.query.Get(key)
	}
	parameters, _ := operation["parameters"].([]any)
	for key, value := range given {
		n := slices.IndexFunc(parameters, func(p any) bool { return walk(root, p)["name"] == key })
		if n < 0 {
			return fmt.Errorf("the description has no parameter %s", key)
		}
		schema, encoded := walk(root, parameters[n], "schema"), rawjson.Quote(value)
		if schema["type"] == "integer" {
			encoded = []byte(value)
		}
		if err := check(root, name+" parameter "+key, schema, encoded); err != nil {
			return err
		}
	}
	return nil
}

func checkBody(root node, name string, message node, body []byte) error {
	return check(root, name, walk(root, message, "content", "application/json", "schema"), body)
}

// compiled holds a *schemas.Schema for each name that check has been given.
var compiled sync.Map

func check(root node, name string, schema node, value []byte) error {
	if schema == nil {
		return fmt.Errorf("the description has no %s", name)
	}
	ready, ok := compiled.Load(name)
	if !ok {
		text, err := json.Marshal(toJSONSchema(root, schema, true))
		if err != nil {
			return err
		}
		if ready, err = schemas.Compile(text); err != nil {
			return fmt.Errorf("compile %s: %w", name, err)
		}
		compiled.Store(name, ready)
	}
	if err := ready.(*schemas.Schema).Validate(value); err != nil {
		return fmt.Errorf("%s departs from the description: %w", name, err)
	}
	return nil
}

// toJSONSchema translates a schema of OpenAPI 3.0. With closed, a member that
// it does not list is refused, which catches a misspelt optional one.
func toJSONSchema(root node, from any, closed bool) node {
	schema, out := walk(root, from), node{}
	for keyword, value := range schema {
		switch keyword {
		case "type", "enum", "required", "format", "pattern", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems":
			out[keyword] = value
		case "items", "additionalProperties":
			if out[keyword] = value; walk(root, value) != nil {
				out[keyword] = toJSONSchema(root, value, true)
			}
		case "properties":
			properties := node{}
			for name, property := range value.(node) {
				properties[name] = toJSONSchema(root, property, true)
			}
			out[keyword] = properties
			if closed && schema["additionalProperties"] == nil {
				out["additionalProperties"] = false
			}
		case "allOf", "anyOf", "oneOf":
			var parts []node
			for _, part := range value.([]any) {
				parts = append(parts, toJSONSchema(root, part, keyword != "allOf"))
			}
			out[keyword] = parts
		}
	}
	if schema["nullable"] == true {
		return node{"if": node{"type": "null"}, "else": out}
	}
	return out
}
