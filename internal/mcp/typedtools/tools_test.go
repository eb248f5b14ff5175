package typedtools

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
)

func httpOperation(connector, tool string) action.Operation {
	return action.Operation{EffectType: "connector.http.request", Destination: "api://" + connector, Tool: tool}
}

func TestNamesAreValidAndUnique(t *testing.T) {
	long := strings.Repeat("x", 60)
	tools := toolsOf([]action.Operation{
		httpOperation("orders", "create"), httpOperation("orders", "request"),
		{EffectType: "connector.github.issue.create", Destination: "github://a/b/issues", Tool: "github.issue.create"},
		httpOperation("a_b", "c"), httpOperation("a", "b.c"), httpOperation("a", long+"1"), httpOperation("a", long+"2"), httpOperation("aura", "search_memory"),
	})
	seen := map[string]bool{"aura_search_memory": true}
	for n, tool := range tools {
		if seen[tool.name] || len(tool.name) > maxName || notInName.MatchString(tool.name) {
			t.Errorf("a tool is named %q", tool.name)
		}
		if plain := []string{"orders_create", "orders_request", "github_issue_create"}; n < len(plain) && tool.name != plain[n] {
			t.Errorf("got %q, want %q", tool.name, plain[n])
		}
		seen[tool.name] = true
	}
	if len(tools) != 8 {
		t.Errorf("got %d tools", len(tools))
	}
}

func TestOneToolServesAnOperationAtEveryDestination(t *testing.T) {
	scale := action.Operation{
		EffectType: "connector.kubernetes.deployment.scale", Tool: "kubernetes.deployment.scale", Destination: "k8s://prod/shop/deployments/{name}",
		ArgsSchema: jsontext.Value(`{"type":"object","additionalProperties":false,"required":["replicas"],"properties":{"replicas":{"type":"integer"}}}`),
	}
	elsewhere := scale
	elsewhere.Destination = "k8s://prod/pay/deployments/{name}"
	tools := toolsOf([]action.Operation{scale, elsewhere})
	if len(tools) != 1 {
		t.Fatalf("got %d tools", len(tools))
	}
	schema := string(tools[0].definition())
	for _, part := range []string{`"required":["destination","replicas"]`, scale.Destination, elsewhere.Destination, `"replicas":{"type":"integer"}`} {
		if !strings.Contains(schema, part) {
			t.Errorf("the schema %s lacks %s", schema, part)
		}
	}

	call, err := tools[0].address(jsontext.Value(`{"destination":"k8s://prod/pay/deployments/web","replicas":3}`))
	if err != nil || call.Destination != "k8s://prod/pay/deployments/web" || call.Tool != scale.Tool || string(call.Args) != `{"replicas":3}` {
		t.Errorf("got %+v, %v", call, err)
	}
	for _, args := range []string{`{}`, `[]`, `{"destination":7}`, `{"destination":"k8s://prod/other/deployments/web"}`, `{"destination":"api://orders"}`} {
		if _, err := tools[0].address(jsontext.Value(args)); err == nil {
			t.Errorf("%s was taken", args)
		}
	}
}
