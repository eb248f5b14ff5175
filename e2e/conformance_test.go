package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"writ.example/writ/internal/mcp/spawn"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

var scenarioPassed = regexp.MustCompile(`(?m)^✓ ([\w/-]+): (\d+) passed`)

// conformance runs the official suite, and returns how many checks each scenario that passes has passed.
func conformance(t *testing.T, url, revision string) (passed map[string]string, report string) {
	suite := node(t, filepath.Join("node_modules", "@modelcontextprotocol", "conformance", "dist", "index.js"), "server", "--url", url, "--requirements", revision)
	out, err := suite.CombinedOutput()
	if err != nil {
		t.Fatalf("a required scenario fails: %v\n%s", err, out)
	}
	passed = map[string]string{}
	for _, match := range scenarioPassed.FindAllStringSubmatch(string(out), -1) {
		passed[match[1]] = match[2]
	}
	return passed, string(out)
}

// withKey is a loopback hop that adds the credential which the suite does not send.
func withKey(t *testing.T, gateway, key string) string {
	proxy := ProxyTo(t, gateway)
	hop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("X-API-Key", key)
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(hop.Close)
	t.Cleanup(hop.CloseClientConnections)
	return hop.URL
}

func TestConformanceThroughTheRelay(t *testing.T) {
	t.Parallel()
	node(t)
	reference := filepath.Join(t.TempDir(), "reference-server.exe")
	output(t, exec.Command("go", "build", "-o", reference, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server"))

	for revision, required := range map[string]int{"2025-11-25": 30, "2026-07-28": 37} {
		direct := ClosedURL(t)
		address := strings.TrimPrefix(direct, "http://")
		startProcess(t, exec.Command(reference, "-http", address, fmt.Sprint("-stateless=", revision > "2026")))
		Eventually(t, "the reference server listens", func() bool {
			conn, err := net.Dial("tcp", address)
			return err == nil && conn.Close() == nil
		})
		s := newSite(t, fmt.Sprintf("policy: {rules: [{name: all, when: 'true', effect: allow}]}\nservers:\n  url: {url: %q}\n  child: {command: %q}\n", direct, reference))
		s.env = []string{spawn.AllowedCommands + "=reference-server"}
		hop := withKey(t, s.start().awaitServing(t).url, s.key("suite", "agent"))

		want, _ := conformance(t, direct, revision)
		if len(want) < required {
			t.Fatalf("only %d scenarios of %s pass directly", len(want), revision)
		}
		for _, server := range []string{"url", "child"} {
			got, report := conformance(t, hop+"/mcp/servers/"+server, revision)
			for scenario := range want {
				if got[scenario] == "" {
					t.Errorf("%s, %s: %s passes directly, and not through the relay\n%s", revision, server, scenario, report)
				}
			}
			t.Logf("%s, %s: %d scenarios pass directly and %d through the relay", revision, server, len(want), len(got))
		}
	}
}
