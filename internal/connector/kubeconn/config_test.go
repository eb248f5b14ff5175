package kubeconn_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector/kinds"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/x/schemas"
)

const token = "a-token-that-must-stay-in"

// Reading a configuration contacts nothing. The tests on a real cluster are in e2e.
func parse(settings string) (*config.Config, error) {
	return config.Parse("writ.yaml", []byte("connectors:\n  prod: {kind: kubernetes, "+settings+"}\n"), kinds.All)
}

func kubeconfig(t *testing.T, cluster, user string) string {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	Check(t, os.WriteFile(path, fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {%s}}], users: [{name: u, user: {%s}}]}`, cluster, user), 0o600))
	return fmt.Sprintf("kubeconfig: %q", path)
}

func TestFaultySettings(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	const server, user, shop = `server: "https://127.0.0.1:1"`, "token: " + token, ", namespaces: [shop]"
	sound := kubeconfig(t, server, user)
	for _, c := range [][2]string{
		{sound, "namespaces: needs at least one"},
		{sound + `, namespaces: [shop, "*"]`, "namespaces.1: must be the name of one namespace"},
		{"namespaces: [shop]", "needs either kubeconfig: FILE or in_cluster: true"},
		{sound + shop + ", in_cluster: true", "needs either"},
		{sound + shop + ", context: other", `kubeconfig: has no context "other"`},
		{sound + shop + ", service_account_dir: x", "service_account_dir: goes only with in_cluster"},
		{"in_cluster: true, context: c" + shop, "context: goes only with kubeconfig"},
		{"in_cluster: true" + shop, "in_cluster: this is not a pod"},
		{"kubeconfig: absent" + shop, "kubeconfig: open absent"},
		{kubeconfig(t, server, "token: ["+token+"]") + shop, "is not a valid kubeconfig"},
		{kubeconfig(t, `server: "http://127.0.0.1:1"`, user) + shop, "starts with https://"},
		{kubeconfig(t, server+`, proxy-url: "ftp://me:`+token+`@127.0.0.1:1"`, user) + shop, "proxy-url"},
		{kubeconfig(t, server+", insecure-skip-tls-verify: true", user) + shop, "insecure-skip-tls-verify"},
		{kubeconfig(t, server, "auth-provider: {name: oidc}") + shop, "auth-provider"},
		{kubeconfig(t, server, "exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: login}") + shop, "would run login with the gateway's whole environment"},
	} {
		_, err := parse(c[0])
		Fails(t, err, "writ.yaml:2: connectors.prod", c[1])
		Lacks(t, err.Error(), token)
	}
}

func TestOperationsCanBecomeTools(t *testing.T) {
	c, err := parse(kubeconfig(t, `server: "https://127.0.0.1:1"`, "token: "+token) + ", namespaces: [shop, billing, shop]")
	Check(t, err)
	offered := c.Connectors.Operations()
	Equal(t, "operations", len(offered), 6)
	for _, op := range offered {
		schema, err := schemas.Compile(op.ArgsSchema)
		Check(t, err)
		Fails(t, schema.Validate([]byte("{}")), "reason: is required")
		Contains(t, op.Description, "Kubernetes deployment")
		Contains(t, op.Destination, "k8s://prod/", "/deployments/{name}")
	}
}
