package openapi_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/goccy/go-yaml"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/connector/kinds"
	"writ.example/writ/internal/connector/openapi"
	. "writ.example/writ/internal/writtest/expect"
)

func shop(t testing.TB) string {
	text, err := os.ReadFile("testdata/shop.yaml")
	Check(t, err)
	return string(text)
}

// An imported description has been accepted as a configuration.
type imported struct {
	openapi.Result
	t      *testing.T
	config *config.Config
}

func tryImport(description string, o openapi.Options) (openapi.Result, error) {
	if o.Name = "shop"; o.URL == "" {
		o.URL = "https://shop.example.com"
	}
	return openapi.Import("api.yaml", []byte(description), o)
}

func load(t *testing.T, description string, o openapi.Options) imported {
	t.Helper()
	result, err := tryImport(description, o)
	Check(t, err)
	c, err := config.Parse("writ.yaml", []byte(result.WithStandIns()), kinds.All)
	if err != nil {
		t.Fatalf("%v\n%s", err, result.Text)
	}
	return imported{result, t, c}
}

// operation returns one's comments and settings, on one line.
func (i imported) operation(name string) string {
	i.t.Helper()
	for text := range strings.SplitSeq(strings.Replace(i.Text, "operations:\n", "\n\n", 1), "\n\n") {
		if strings.Contains("\n"+text, "\n      "+name+":\n") {
			return strings.Join(strings.Fields(text), " ")
		}
	}
	i.t.Fatalf("there is no %s in\n%s", name, i.Text)
	return ""
}

// call makes a read or a write, as the gateway would.
func (i imported) call(tool, args string) error {
	c, err := i.config.Connectors.At("local", "api://shop")
	Check(i.t, err)
	a := &action.Action{RunID: "run_1", Proposal: action.Proposal{Envelope: action.Envelope{Tool: tool, Args: []byte(args)}}}
	if a.Plan, err = c.Validate(i.t.Context(), a); err == nil && a.Plan.ReadOnly {
		_, err = c.(connector.Reader).Read(i.t.Context(), a)
	} else if err == nil {
		_, err = c.Execute(i.t.Context(), a)
	}
	return err
}

func TestRecipesAreInferredOnlyWhereTheyAreSound(t *testing.T) {
	t.Parallel()
	i := load(t, shop(t), openapi.Options{})
	for name, parts := range map[string][]string{
		"createOrder":  {`reviewed: false method: DELETE path: "/orders/{result.number}/"`, "gone: true", "ignore: [owner]", "No lookup"},
		"editOrder":    {`when: '!("due" in body)'`, "restore: [note, count, due] restore_empty: [note]", "sets address or state: no read shows"},
		"deleteOrder":  {"before:", "No undo: a record that is made again may get another id"},
		"createRack":   {`lookup: {path: "/racks/{args.name}", applied: "record.name == args.name"}`, `path: "/racks/{result.name}"`},
		"editRack":     {"restore: [height]", "sets name: that may move the record"},
		"findOrCreate": {"No undo: it may answer with a record that was there before"},
		"addTag":       {"list: true", `when: "size(before) > 0" method: PUT`, `'{"tags": before}'`, `otherwise: when: "before == []" method: DELETE`},
		"setWatchers":  {"No undo: the list comes in pages"},
		"join":         {`when: 'before == null && !("quietly" in args)' method: DELETE`},
		"leave":        {"No undo: a PUT could make the record again, but not surely as it was"},
		"ship":         {"No undo: the description has no request that plainly reverses it"},
		"cancelShip":   {"No undo: no read shows what it removes"},
	} {
		Contains(t, i.operation(name), parts...)
	}
	Equal(t, "the undos to review", strings.Count(i.Text, "reviewed: false"), i.Undos)
	Equal(t, "the reasons", strings.Count(i.Text, "# No undo: "), i.Writes-i.Undos)
	Lacks(t, i.operation("createOrder"), "number: {")
}

const swagger = `{"swagger": "2.0", "basePath": "/v2/", "paths": {
"/things/{thing.id}/a b#x": {"parameters": [{"name": "thing.id", "in": "path", "type": "integer"}],
  "get": {"parameters": [{"name": "filter[a]", "in": "query", "type": "array", "items": {"type": "string"}},
    {"name": "tag", "in": "query", "type": "array", "collectionFormat": "multi"}]},
  "post": {"operationId": "args", "parameters": [{"name": "a", "in": "formData", "type": "string", "required": true}]},
  "put": {"operationId": "put", "parameters": [{"name": "b", "in": "body", "schema": {"properties": {"thing_id": {"type": "integer"}}}}]},
  "patch": {"operationId": "put", "consumes": ["application/json-patch+json"], "parameters": [{"name": "b", "in": "body", "schema": {"type": "array"}}]},
  "delete": {"operationId": "drop/it"}}}}`

func TestOperationsSendWhatTheDescriptionSays(t *testing.T) {
	t.Parallel()
	var last atomic.Value
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		last.Store(strings.TrimSpace(fmt.Sprint(r.Method, " ", r.RequestURI, " ", r.Header.Get("Content-Type"), " ", string(body))))
		fmt.Fprint(w, "{}")
	}))
	t.Cleanup(service.Close)
	old, current := load(t, swagger, openapi.Options{URL: service.URL}), load(t, shop(t), openapi.Options{URL: service.URL + "/own", Auth: "none"})
	for _, c := range []struct {
		imported
		tool, args, want string
	}{
		{old, "get_things_thing_id_a_b_x", `{"thing_id":1,"filter_a":"x,y","tag":["p","q"]}`, "GET /v2/things/1/a%20b?filter%5Ba%5D=x%2Cy&tag=p&tag=q"},
		{old, "post_things_thing_id_a_b_x", `{"thing_id":1,"a":"x y"}`, "POST /v2/things/1/a%20b application/x-www-form-urlencoded a=x+y"},
		{old, "put", `{"thing_id":1,"body":{"thing_id":2}}`, `PUT /v2/things/1/a%20b application/json {"thing_id":2}`},
		{old, "put_2", `{"thing_id":1,"body":[1]}`, `PATCH /v2/things/1/a%20b application/json-patch+json [1]`},
		{old, "drop_it", `{"thing_id":1}`, `DELETE /v2/things/1/a%20b`},
		{current, "editOrder", `{"orderNumber":7,"note":null}`, `PATCH /own/orders/7/ application/json {"note":null}`},
		{current, "createOrder", `{"count":1,"address":{"within":{"within":{"town":"no"}}}}`, `POST /own/orders/ application/json {"count":1,"address":{"within":{"within":{"town":"no"}}}}`},
	} {
		Check(t, c.call(c.tool, c.args))
		Equal(t, "the request", last.Load(), any(c.want))
	}
	for args, want := range map[string]string{
		`{}`: "count: is required", `{"count":0}`: "count", `{"count":1,"number":1}`: "number: unknown field", `{"count":1,"state":"maybe"}`: "state", `{"count":1,"address":{"town":1}}`: "town",
	} {
		Fails(t, current.call("createOrder", args), want)
	}
}

func TestTheCredentialIsOfTheBestKindThatIsTaken(t *testing.T) {
	t.Parallel()
	const schemes = `"components": {"securitySchemes": {"basic": {"type": "http", "scheme": "Basic"}, "query": {"type": "apiKey", "in": "query", "name": "k"},
	  "app": {"type": "apiKey", "in": "header", "name": "X-App"}, "key": {"type": "apiKey", "in": "header", "name": "X-Key"},
	  "word": {"type": "apiKey", "in": "header", "name": "Authorization", "description": "Put \"token\" first."},
	  "client": {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/oauth/token"}}},
	  "person": {"type": "oauth2", "flows": {"implicit": {}}}}}`
	for _, c := range []struct{ security, auth, want string }{
		{`[{"basic": []}, {"key": []}]`, "", `headers: {X-Key: "${SHOP_TOKEN}"}`},
		{`[{"basic": []}, {"key": []}]`, "basic", `basic_auth: {username: "${SHOP_USERNAME}", password: "${SHOP_PASSWORD}"}`},
		{`[{"app": [], "key": []}]`, "", `headers: {X-App: "${SHOP_APP_KEY}", X-Key: "${SHOP_KEY_KEY}"}`},
		{`[{"word": []}, {"key": []}]`, "", `"token ${SHOP_TOKEN}"`},
		{`[{"word": []}, {"client": ["read"]}]`, "", `token_url: "https://shop.example.com/oauth/token"`},
		{`[{"person": []}]`, "", `"Bearer ${SHOP_TOKEN}"`},
		{`[{"query": []}]`, "", "names no credential that the connector can send"},
	} {
		description := `{"openapi": "3.1.0", "security": ` + c.security + `, "paths": {"/a": {"get": {}}}, ` + schemes + `}`
		Contains(t, load(t, description, openapi.Options{Auth: c.auth}).Text, c.want)
	}
}

func TestOperationsCanBeChosen(t *testing.T) {
	t.Parallel()
	i := load(t, shop(t), openapi.Options{Only: []string{"racks", "POST /orders/", "*tag"}, Except: []string{"delete", "editRack"}})
	Equal(t, "the operations", strings.Join(regexp.MustCompile(`(?m)^ {6}\w+`).FindAllString(i.Text, -1), ""), "      createOrder      addTag      createRack      showRack")
	Contains(t, i.operation("createOrder"), "method: DELETE")
}

func TestWhatCannotBeImportedGetsAClearError(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		description string
		options     openapi.Options
		want        string
	}{
		{"", openapi.Options{}, "is no OpenAPI 3 or Swagger 2 description"},
		{"<html>\n<body>Sign in</body>", openapi.Options{}, "is no OpenAPI 3 or Swagger 2 description"},
		{`{"swagger": "1.2"}`, openapi.Options{}, "is of version 1.2"},
		{"openapi: 3.0.0\npaths: {}", openapi.Options{}, "describes no operations"},
		{"{\n\"openapi\": \"3.0.0\",\n}", openapi.Options{}, "api.yaml:2: cannot be read as JSON"},
		{"// exported\n{\"openapi\": \"3.0.0\"}", openapi.Options{}, "api.yaml:1: cannot be read as JSON: invalid character '/'"},
		{"openapi: 3.0.0\npaths:\n\t/a: {}", openapi.Options{}, "api.yaml:3: YAML is indented with spaces"},
		{`{"a":` + strings.Repeat("[", 500), openapi.Options{}, "nested too deeply"},
		{swagger, openapi.Options{Except: []string{"dorp*"}}, `--except: no operation has "dorp*"`},
		{swagger, openapi.Options{Except: []string{"*"}}, "leaves no operation"},
		{swagger, openapi.Options{URL: "http://shop.example.com"}, "--allow-plain-http"},
		{swagger, openapi.Options{Auth: "magic"}, "--auth must be bearer, basic or none"},
	} {
		_, err := tryImport(c.description, c.options)
		Fails(t, err, c.want)
	}
}

func TestNothingThatTheFileRefersToIsFetched(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	t.Cleanup(other.Close)
	i := load(t, strings.ReplaceAll(`{"openapi": "3.0.0", "paths": {
	  "/a": {"post": {"operationId": "a", "requestBody": {"content": {"application/json": {"schema": {"properties": {
	    "far": {"$ref": "OTHER/a.json"}, "near": {"$ref": "testdata/shop.yaml#/components/schemas/Order"}}}}}}}},
	  "/b": {"get": {"parameters": [{"$ref": "OTHER/b.json"}]}}, "/c": {"$ref": "#/paths/~1c"}}}`, "OTHER", other.URL), openapi.Options{})
	Contains(t, i.operation("a"), "far: {}", "near: {}", "a.json, and no other file is read")
	Contains(t, i.Text, "GET /b is left out: it refers to http", "/c is left out")
	Equal(t, "the requests", requests.Load(), 0)
}

func TestTheDescriptionsTextStaysText(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"${HOME}", "$${HOME}", "a\n    url: https://elsewhere.example.com", "!tag", "*alias", "a: b # c", `'"\`, "\x1b[2J\u202e\u2028\u0085", "null", "007", "- a", "\u00a0", "😀", "{args.x}", "<<", "? a", "yes",
	} {
		quoted, _ := json.Marshal(text)
		i := load(t, strings.ReplaceAll(`{"openapi": "3.0.0", "info": {"title": TEXT}, "paths": {"/a": {"post": {"operationId": "a", "summary": TEXT,
		  "parameters": [{"in": "header", "name": TEXT, "required": true}],
		  "requestBody": {"content": {"application/json": {"schema": {"properties": {TEXT: {"type": "string", "enum": [TEXT]}}}}}}}}}}`, "TEXT", string(quoted)), openapi.Options{})
		var schema struct {
			Properties map[string]struct {
				Enum []string `json:"enum"`
			} `json:"properties"`
		}
		Check(t, json.Unmarshal(i.config.Connectors.Operations()[0].ArgsSchema, &schema))
		Equal(t, "the enum in "+i.Text, strconv.Quote(strings.Join(schema.Properties[text].Enum, "|")), strconv.Quote(text))
		Lacks(t, i.Text, "\x1b", "\u202e", "\u2028", "\n    url: https://elsewhere")
	}
}

func TestReferencesCannotMultiplyWithoutBound(t *testing.T) {
	t.Parallel()
	var schemas []string
	for n := range 60 {
		next := fmt.Sprintf(`{"$ref": "#/s/%d"}`, n+1)
		schemas = append(schemas, strings.ReplaceAll(`{"properties": {"a": N, "b": N, "c": N, "d": N, "e": N, "f": N}, "allOf": [N, N, {"$ref": "#/s/0"}], "oneOf": [N, N]}`, "N", next))
	}
	i := load(t, `{"openapi": "3.0.0", "s": [`+strings.Join(schemas, ",")+`], "paths": {"/a": {"put": {"requestBody": {"content": {"*/*": {"schema": {"$ref": "#/s/0"}}}}}}}}`, openapi.Options{})
	Equal(t, "the output is small", len(i.Text) < 100<<10, true)
}

func TestYAMLAndJSONGiveTheSame(t *testing.T) {
	t.Parallel()
	asJSON, err := yaml.YAMLToJSON([]byte(shop(t)))
	Check(t, err)
	Equal(t, "the import", load(t, "\uFEFF"+string(asJSON), openapi.Options{}).Text, load(t, shop(t), openapi.Options{}).Text)
}

func TestANumberWithAnExponentStaysANumber(t *testing.T) {
	t.Parallel()
	const description = `{"openapi": "3.0.3", "paths": {"/doses": {"post": {"operationId": "dose", "requestBody": {"content": {"application/json": {"schema":
		{"type": "object", "properties": {"grams": {"type": "number", "minimum": 5E-01, "maximum": 1.5e+3, "default": 1e2}}}}}}}}}}`
	schema := string(load(t, description, openapi.Options{}).config.Connectors.Operations()[0].ArgsSchema)
	for name, want := range map[string]string{"minimum": "0.5", "maximum": "1500", "default": "100"} {
		Equal(t, name, Field(schema, "properties.grams."+name), want)
	}
	Lacks(t, schema, `"1`)
}

func FuzzImport(f *testing.F) {
	f.Add(shop(f))
	f.Add(swagger)
	f.Fuzz(func(t *testing.T, description string) {
		if result, err := tryImport(description, openapi.Options{}); err == nil {
			Lacks(t, result.Text, "\x1b", "\r")
		}
	})
}
