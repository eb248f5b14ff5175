package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/goccy/go-yaml"

	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/x/proxy"
)

// A kubeCluster is etcd, kube-apiserver and the deployment controller, on loopback. It has no nodes, so no pod ever runs.
type kubeCluster struct {
	url       *url.URL
	authority []byte
	transport *http.Transport
	// adminToken is the test's own. token is that of the service account in the shipped role, in the namespace shop.
	adminToken, token string
	// certificate and key are files with which the same account can sign in.
	certificate, key string
	names            atomic.Int32
}

func startKubeCluster(t *testing.T) *kubeCluster {
	for _, program := range []string{"etcd", "kube-apiserver", "kube-controller-manager"} {
		if _, err := exec.LookPath(program); err != nil {
			Missing(t, "put "+program+" on PATH: conda-forge has it in etcd and kubernetes-server")
		}
	}
	start := func(program string, args ...string) *process {
		cmd := exec.Command(program, args...)
		cmd.Env = []string{}
		return startProcess(t, cmd)
	}
	dir, etcd, peer := t.TempDir(), ClosedURL(t), ClosedURL(t)
	start("etcd", "--data-dir="+filepath.Join(dir, "etcd"), "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)

	k := &kubeCluster{adminToken: rand.Text()}
	var err error
	k.url, err = url.Parse(strings.Replace(ClosedURL(t), "http", "https", 1))
	Check(t, err)
	k.certificate, k.key = selfSigned(t, "system:serviceaccount:shop:writ")
	server := start("kube-apiserver", "--etcd-servers="+etcd, "--cert-dir="+dir,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--secure-port="+k.url.Port(),
		"--authorization-mode=RBAC", "--client-ca-file="+k.certificate, "--token-auth-file="+kubeFile(t, "tokens.csv", k.adminToken+",admin,admin,system:masters\n"),
		"--service-account-issuer="+k.url.String(), "--service-account-key-file="+k.key, "--service-account-signing-key-file="+k.key)
	Eventually(t, "the API server is ready", func() bool {
		select {
		case <-server.ended:
			t.Fatalf("kube-apiserver has ended:\n%s", server.log.String())
		default:
		}
		k.authority, _ = os.ReadFile(filepath.Join(dir, "apiserver.crt")) // it is written during the start
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(k.authority)
		k.transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
		status, _, _ := k.try("GET", "/readyz", "", "")
		return status == 200
	})
	k.transport = &http.Transport{TLSClientConfig: k.transport.TLSClientConfig, MaxIdleConnsPerHost: 32}
	start("kube-controller-manager", "--controllers=deployment", "--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=500",
		"--kubeconfig="+kubeconfig(t, k.url.String(), k.authority, "token: "+k.adminToken))

	k.do(t, "POST", "/api/v1/namespaces", `{"metadata":{"name":"shop"}}`)
	k.do(t, "POST", "/api/v1/namespaces", `{"metadata":{"name":"billing"}}`)
	k.applyShippedRole(t)
	k.token = Field(k.do(t, "POST", "/api/v1/namespaces/shop/serviceaccounts/writ/token", `{"spec":{}}`), "status.token")
	return k
}

// selfSigned returns the files of a new certificate and its key.
func selfSigned(t *testing.T, user string) (certificateFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	Check(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: user}, NotAfter: time.Now().Add(24 * time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	Check(t, err)
	return kubeFile(t, "cert.pem", string(asPEM("CERTIFICATE", certificate))), kubeFile(t, "key.pem", string(asPEM("EC PRIVATE KEY", der)))
}

func asPEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

func (k *kubeCluster) applyShippedRole(t *testing.T) {
	manifest, err := os.ReadFile(filepath.Join("..", "deploy", "kubernetes", "rbac.yaml"))
	Check(t, err)
	for document := range strings.SplitSeq(string(manifest), "\n---\n") {
		object, err := yaml.YAMLToJSON([]byte(document))
		Check(t, err)
		api := "/apis/" + Field(string(object), "apiVersion")
		if api == "/apis/v1" {
			api = "/api/v1"
		}
		k.do(t, "POST", api+"/namespaces/shop/"+strings.ToLower(Field(string(object), "kind"))+"s", string(object))
	}
}

func kubeFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// kubeconfig returns the path of a new one. user is the members of a YAML flow mapping.
func kubeconfig(t *testing.T, server string, authority []byte, user string) string {
	return kubeFile(t, "kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: test,
  contexts: [{name: test, context: {cluster: test, user: test}}], users: [{name: test, user: {%s}}],
  clusters: [{name: test, cluster: {server: %q, certificate-authority-data: %q}}]}`, user, server, base64.StdEncoding.EncodeToString(authority)))
}

// proxy passes requests on with the credentials that they came with.
func (k *kubeCluster) proxy() http.Handler {
	return proxy.Handler(&httputil.ReverseProxy{Transport: k.transport, Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(k.url) }})
}

// behind returns the setting that has a connector reach the cluster through front, as the service account.
func (k *kubeCluster) behind(t *testing.T, front http.Handler) string {
	server := httptest.NewTLSServer(front)
	t.Cleanup(server.Close)
	authority := asPEM("CERTIFICATE", server.Certificate().Raw)
	return fmt.Sprintf("kubeconfig: %q", kubeconfig(t, server.URL, authority, "token: "+k.token))
}

func isKubeWrite(r *http.Request) bool {
	return r.Method != "GET" && r.URL.Query().Get("dryRun") != "All"
}

func (k *kubeCluster) try(method, path, contentType, body string) (status int, _ string, _ error) {
	request, err := http.NewRequest(method, k.url.String()+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + k.adminToken}, "Content-Type": {contentType}}
	response, err := k.transport.RoundTrip(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	return response.StatusCode, string(reply), err
}

// send makes a request as the administrator, which must work.
func (k *kubeCluster) send(t *testing.T, method, path, contentType, body string) string {
	t.Helper()
	status, reply, err := k.try(method, path, contentType, body)
	if Check(t, err); status/100 != 2 {
		t.Fatalf("%s %s: HTTP %d: %s", method, path, status, reply)
	}
	return reply
}

func (k *kubeCluster) do(t *testing.T, method, path, body string) string {
	t.Helper()
	return k.send(t, method, path, "application/json", body)
}

// A deployment is the administrator's view of one.
type deployment struct {
	t               *testing.T
	cluster         *kubeCluster
	namespace, name string
}

// databasePassword is in the environment of every test deployment.
const databasePassword = "correct-horse-battery"

const (
	imageField    = "spec.template.spec.containers.0.image"
	replicasField = "spec.replicas"
)

// deploy makes a deployment of two replicas in the namespace shop, with the image web:1 as revision 1 and web:2 as revision 2.
func (k *kubeCluster) deploy(t *testing.T) *deployment {
	d := k.name(t, "shop")
	d.create()
	d.setImage("web:2")
	return d
}

func (k *kubeCluster) name(t *testing.T, namespace string) *deployment {
	return &deployment{t, k, namespace, fmt.Sprint("web-", k.names.Add(1))}
}

func (d *deployment) collection() string {
	return "/apis/apps/v1/namespaces/" + d.namespace + "/deployments"
}

func (d *deployment) path() string { return d.collection() + "/" + d.name }

func (d *deployment) destination() string {
	return "k8s://prod/" + d.namespace + "/deployments/" + d.name
}

// manifest leaves the replicas out unless spec has them. Each of metadata and spec is some members, with a comma after each.
func (d *deployment) manifest(metadata, spec string) string {
	return fmt.Sprintf(`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{%s"name":%[3]q},"spec":{%[2]s
		"selector":{"matchLabels":{"app":%[3]q}},"template":{"metadata":{"labels":{"app":%[3]q}},
		"spec":{"containers":[{"name":"web","image":"web:1","env":[{"name":"DB","value":%[4]q}]}]}}}}`, metadata, spec, d.name, databasePassword)
}

func (d *deployment) create() {
	d.cluster.do(d.t, "POST", d.collection(), d.manifest("", `"replicas":2,`))
	d.awaitController()
}

// apply is a server-side apply.
func (d *deployment) apply(manager, manifest string) {
	d.cluster.send(d.t, "PATCH", d.path()+"?force=true&fieldManager="+manager, "application/apply-patch+yaml", manifest)
	d.awaitController()
}

func (d *deployment) patch(strategicMerge string) {
	d.cluster.send(d.t, "PATCH", d.path(), "application/strategic-merge-patch+json", strategicMerge)
	d.awaitController()
}

func (d *deployment) patchContainer(members string) {
	d.patch(`{"spec":{"template":{"spec":{"containers":[{"name":"web",` + members + `}]}}}}`)
}

func (d *deployment) setImage(image string) { d.patchContainer(`"image":"` + image + `"`) }

// scale goes through the subresource, as an autoscaler does.
func (d *deployment) scale(replicas int) {
	d.cluster.send(d.t, "PATCH", d.path()+"/scale", "application/merge-patch+json", fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas))
	d.awaitController()
}

// updateStatus writes as a controller does, which moves the resourceVersion.
func (d *deployment) updateStatus() {
	before, note := d.get("metadata.resourceVersion"), rand.Text()
	reply := d.cluster.send(d.t, "PATCH", d.path()+"/status", "application/strategic-merge-patch+json",
		fmt.Sprintf(`{"metadata":{"annotations":{"probed":%[1]q}},"status":{"conditions":[{"type":"Probed","status":"True","reason":%[1]q}]}}`, note))
	Equal(d.t, "the resourceVersion has moved", Field(reply, "metadata.resourceVersion") != before, true)
}

// rolloutUndo does what `kubectl rollout undo` does: the revision's annotations replace the deployment's.
func (d *deployment) rolloutUndo(revision string) {
	d.awaitController()
	sets := d.cluster.do(d.t, "GET", "/apis/apps/v1/namespaces/shop/replicasets?labelSelector=app%3D"+d.name, "")
	for n := 0; ; n++ {
		set := Field(sets, fmt.Sprint("items.", n))
		annotations := annotationsOf(d.t, set) // this ends the test if there are no more
		if annotations["deployment.kubernetes.io/revision"] != revision {
			continue
		}
		maps.DeleteFunc(annotations, func(name, _ string) bool { return strings.HasPrefix(name, "deployment.kubernetes.io/") })
		copied, err := json.Marshal(annotations)
		Check(d.t, err)
		d.cluster.send(d.t, "PATCH", d.path(), "application/json-patch+json", fmt.Sprintf(`[{"op":"replace","path":"/metadata/annotations","value":%s},
			{"op":"replace","path":"/spec/template","value":%s},{"op":"remove","path":"/spec/template/metadata/labels/pod-template-hash"}]`, copied, Field(set, "spec.template")))
		d.awaitController()
		return
	}
}

func annotationsOf(t *testing.T, object string) (annotations map[string]string) {
	Check(t, json.Unmarshal([]byte(Field(object, "metadata.annotations")), &annotations))
	return annotations
}

func (d *deployment) read() string { return d.cluster.do(d.t, "GET", d.path(), "") }

func (d *deployment) get(field string) string { return Field(d.read(), field) }

func (d *deployment) generation() int {
	n, err := strconv.Atoi(d.get("metadata.generation"))
	Check(d.t, err)
	return n
}

func (d *deployment) awaitController() {
	Eventually(d.t, "the controller has seen "+d.name, func() bool {
		now := d.read()
		return Field(now, "status.observedGeneration") == Field(now, "metadata.generation")
	})
}
