package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	. "writ.example/writ/internal/writtest/expect"
)

func TestExamplePoliciesPassTheirCases(t *testing.T) {
	files, err := filepath.Glob("../examples/policies/*.cases.yaml")
	Check(t, err)
	Equal(t, "there are examples", len(files) > 0, true)
	for _, cases := range files {
		Contains(t, output(t, command("writ", nil, "policy", "test", "--config", strings.Replace(cases, ".cases", "", 1), cases)), "cases passed")
	}
}
