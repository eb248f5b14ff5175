package e2e

import (
	"crypto/x509"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/goccy/go-yaml"

	"writ.example/writ/internal/evidence/signing"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

// shippedManifest returns the objects of deploy/kubernetes/writ.yaml as JSON, by kind.
func shippedManifest(t *testing.T) map[string]string {
	text, err := os.ReadFile("../deploy/kubernetes/writ.yaml")
	Check(t, err)
	objects := map[string]string{}
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		object, err := yaml.YAMLToJSON([]byte(document))
		Check(t, err)
		objects[Field(string(object), "kind")] = string(object)
	}
	return objects
}

func TestManifestPassesTheAPIServer(t *testing.T) {
	t.Parallel()
	k, objects := startKubeCluster(t), shippedManifest(t)
	k.do(t, "POST", "/api/v1/namespaces", `{"metadata":{"name":"gate","labels":{"pod-security.kubernetes.io/enforce":"restricted"}}}`)
	for kind, object := range objects {
		api := strings.Replace("/apis/"+Field(object, "apiVersion"), "/apis/v1", "/api/v1", 1)
		k.do(t, "POST", api+"/namespaces/gate/"+strings.ToLower(kind)+"s?fieldValidation=Strict", object)
	}
	Eventually(t, "three replicas are asked for", func() bool {
		return strings.Contains(k.do(t, "GET", "/apis/apps/v1/namespaces/gate/replicasets", ""), `"spec":{"replicas":3`)
	})
	labels := Field(objects["Deployment"], "spec.template.metadata.labels")
	Equal(t, "the service's selector", Field(objects["Service"], "spec.selector"), labels)
	Equal(t, "the budget's selector", Field(objects["PodDisruptionBudget"], "spec.selector.matchLabels"), labels)

	// The security standard is enforced on pods only.
	const pods = "/api/v1/namespaces/gate/pods"
	pod := fmt.Sprintf(`{"metadata":{"generateName":"writ-"},"spec":%s}`, Field(objects["Deployment"], "spec.template.spec"))
	k.do(t, "POST", pods, pod)
	_, reply, err := k.try("POST", pods, "application/json", strings.Replace(pod, "runAsNonRoot", "unknown", 1))
	Check(t, err)
	Contains(t, reply, "violates PodSecurity")
}

// The cluster has no nodes, so this runs the container's command itself, with the volumes as directories.
func TestManifestsPodsServeTogether(t *testing.T) {
	t.Parallel()
	objects, mounts := shippedManifest(t), t.TempDir()
	source := httptest.NewTLSServer(nil)
	defer source.Close()
	tlsKey, err := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	Check(t, err)
	signingKey, err := signing.Generate()
	Check(t, err)
	var configMap struct {
		Data map[string]string `json:"data"`
	}
	Check(t, json.Unmarshal([]byte(objects["ConfigMap"]), &configMap))
	for name, content := range map[string][]byte{
		"config/writ.yaml": []byte(configMap.Data["writ.yaml"]), "signing/signing-key.pem": signingKey,
		"tls/tls.crt": asPEM("CERTIFICATE", source.Certificate().Raw), "tls/tls.key": asPEM("PRIVATE KEY", tlsKey),
	} {
		path := filepath.Join(mounts, name)
		Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		Check(t, os.WriteFile(path, content, 0o440))
	}

	spec, database := Field(objects["Deployment"], "spec.template.spec.containers.0"), Postgres(t)
	inPod := func(args ...string) *exec.Cmd {
		var container struct {
			Args []string
			Env  []struct{ Name, Value string }
		}
		local := strings.NewReplacer("/etc/writ", mounts, "/var/lib/writ", t.TempDir(), "=:4000", "=127.0.0.1:0").Replace(spec)
		Check(t, json.Unmarshal([]byte(local), &container, json.MatchCaseInsensitiveNames(true)))
		var env []string
		for _, variable := range container.Env {
			env = append(env, variable.Name+"="+variable.Value)
		}
		if args == nil {
			args = container.Args
		}
		return command("writ", append(env, "WRIT_DATABASE="+database), args...)
	}
	pods := []*process{startProcess(t, inPod()), startProcess(t, inPod()), startProcess(t, inPod())}
	key := output(t, inPod("keys", "create", "me", "--role", "approver"))
	for _, pod := range pods {
		pod.awaitServing(t)
		for _, probe := range []string{"startupProbe", "readinessProbe", "livenessProbe"} {
			response, err := source.Client().Get(pod.url + Field(spec, probe+".httpGet.path"))
			Check(t, err)
			Check(t, response.Body.Close())
			Equal(t, probe, response.StatusCode, 200)
		}
		list := inPod("actions", "list")
		list.Env = append(list.Env, "WRIT_URL="+pod.url, "WRIT_API_KEY="+key)
		output(t, list)
	}
}
