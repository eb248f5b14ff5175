package mcpconn_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/connector/mcpconn"
	"writ.example/writ/internal/mcp/serverconfig"
	. "writ.example/writ/internal/writtest/expect"
)

func TestShippedRecipesAreSound(t *testing.T) {
	files, err := filepath.Glob("recipes/*")
	Check(t, err)
	Equal(t, "servers, of which each has one file", len(mcpconn.Shipped()), len(files))
	for server, s := range mcpconn.Shipped() {
		t.Run(server, func(t *testing.T) {
			Check(t, serverconfig.CheckRecipes(s.Recipes, s.ReadsIf))
			if s.Server == "" || s.Package == "" || len(s.Tried) == 0 {
				t.Errorf("server is %q, package %q and tried %q; all are required", s.Server, s.Package, s.Tried)
			}
		})
	}
}

func TestShippedRecipesNameTheVersionsThatAreTested(t *testing.T) {
	text, err := os.ReadFile("../../../e2e/node/package.json")
	Check(t, err)
	var manifest struct {
		Versions map[string]string `json:"devDependencies"`
	}
	Check(t, json.Unmarshal(text, &manifest))
	for _, s := range mcpconn.Shipped() {
		if s.Package == "github.com/github/github-mcp-server" { // it is not on npm
			continue
		}
		if version := manifest.Versions[s.Package]; !slices.Contains(s.Tried, version) {
			t.Errorf("the tests install %s at version %q, but its recipes name %q", s.Package, version, s.Tried)
		}
	}
}
