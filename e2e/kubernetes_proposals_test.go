package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
)

// testContract checks what Praetor's clients rely on.
func (k *kubeCluster) testContract(t *testing.T) {
	g, d := k.gateway(t), k.deploy(t)
	a := g.perform("rollback", d, `"targetRevision":"1"`)
	Equal(t, "the result", string(a.Result), `{"deployment":"`+d.name+`","namespace":"shop","revision":"2","status":"APPLIED","httpStatus":200}`)
	wantAnnotations := func(want map[string]string) {
		got := annotationsOf(t, d.read())
		for name, value := range want {
			Equal(t, name, got["commander.io/"+name], value)
		}
	}
	template := func() string {
		digest, err := receipt.Digest([]byte(d.get("spec.template")))
		Check(t, err)
		return digest
	}
	wantAnnotations(map[string]string{
		"action-marker":          fmt.Sprintf("%x", sha256.Sum256([]byte(identity.DefaultTenant+"\x00"+a.Envelope.IdempotencyKey))),
		"action-target-revision": "1", "action-original-revision": "2", "action-template-sha256": template(), "rollback-reason": "a test",
	})
	// The controller took the old ReplicaSet up again, and made no third.
	Equal(t, "a third ReplicaSet", Field(k.do(t, "GET", "/apis/apps/v1/namespaces/shop/replicasets?labelSelector=app%3D"+d.name, ""), "items.2"), "")

	request := a.Undo.CompensationRequest
	Equal(t, "the undo", request.EffectType+" "+request.AdapterVersion, "compensate.kubernetes.deployment.rollback 1.0.0")
	for _, patch := range []string{`{"targetRevision":"1","reason":"r"}`, `{"targetRevision":"2"}`, `{"targetRevision":"2","reason":"r","replicas":9}`} {
		request.Patch = jsontext.Value(patch)
		g.Agent.Post(a, "compensations", request).Refused(400, "INVALID_REQUEST", "compensationPatch")
	}
	request.Patch = jsontext.Value(`{"reason":"it did not help","targetRevision":"2"}`)
	undo := g.Alice.Approve(g.Agent.Post(a, "compensations", request).Action(action.AwaitingApproval)).Action(action.Succeeded)
	wantAnnotations(map[string]string{
		"compensation-marker": "cmp:" + request.OriginalEffectID + ":1.0.0", "compensation-target-revision": "2", "compensation-template-sha256": template(),
	})
	Equal(t, "the undo that a repeated request gives", g.Agent.Post(a, "compensations", request).Action(action.Succeeded).RunID, undo.RunID)

	g.perform("scale", d, `"replicas":3`)
	wantAnnotations(map[string]string{"action-reason": "a test", "action-target-revision": "", "rollback-reason": ""})
}

func (k *kubeCluster) testFaultyProposals(t *testing.T) {
	g, d := k.gateway(t), k.deploy(t)
	d.patch(`{"spec":{"template":{"spec":{"containers":[{"name":"logs","image":"logs:1"}]}}}}`)
	for _, c := range []struct{ operation, name, args, want string }{
		{"rollback", d.name, `{"targetRevision":"9","reason":"r"}`, "args.targetRevision: must be exactly one of the revisions that the deployment has kept: [1, 2, 3]"},
		{"rollback", d.name, `{"targetRevision":1,"reason":"r"}`, "args.targetRevision"},
		{"rollback", d.name, `{"targetRevision":"1","reason":" "}`, "args.reason"},
		{"rollback", d.name, `{"targetRevision":"1","reason":"r","replicas":1}`, "args.replicas: unknown field"},
		{"scale", d.name, `{"replicas":-1,"reason":"r"}`, "args.replicas"},
		{"scale", d.name, `{"reason":"r"}`, "args.replicas: is required"},
		{"set-image", d.name, `{"image":"web:3","reason":"r"}`, "args.container: must be one of logs, web"},
		{"set-image", d.name, `{"image":"web 3","container":"web","reason":"r"}`, "args.image"},
		{"scale", "absent", `{"replicas":1,"reason":"r"}`, "destination: there is no deployment shop/absent"},
		{"scale", d.name + "?dryRun=", `{"replicas":1,"reason":"r"}`, "destination: must end in the name of a deployment"},
		{"scale", "..", `{"replicas":1,"reason":"r"}`, "destination: must end in the name of a deployment"},
	} {
		g.Agent.Propose(g.envelope(c.operation, "k8s://prod/shop/deployments/"+c.name, c.args)).Refused(400, "INVALID_REQUEST", c.want)
	}
}

func (k *kubeCluster) testNamespaces(t *testing.T) {
	g, inside, outside := k.gateway(t), k.deploy(t), k.name(t, "billing")
	outside.create()
	scaleOutside := func() *Response {
		return g.Agent.Propose(g.envelope("scale", outside.destination(), `{"replicas":0,"reason":"r"}`))
	}
	// The list holds even with credentials that could do anything.
	asAdmin := fmt.Sprintf("kubeconfig: %q, ", kubeconfig(t, k.url.String(), k.authority, "token: "+k.adminToken))
	g.configure(asAdmin + "namespaces: [shop]")
	scaleOutside().Refused(403, "ACTION_POLICY_DENIED", "k8s://prod/shop/deployments/{name}")

	waiting := g.propose("scale", inside, `"replicas":0`)
	g.configure(asAdmin + "namespaces: [billing]")
	Equal(t, "why it failed", g.Alice.Approve(waiting).Action(action.Failed).Error.Code, action.CodeDenied)

	// And the role holds even with a longer list.
	g.configure(k.behind(t, k.proxy()) + ", namespaces: [shop, billing]")
	scaleOutside().Refused(503, "SERVER_UNAVAILABLE", "HTTP 403", "system:serviceaccount:shop:writ")
	Equal(t, "replicas", inside.get(replicasField)+" "+outside.get(replicasField), "2 2")
}

func (k *kubeCluster) testCredentials(t *testing.T) {
	g, d := k.gateway(t), k.deploy(t)
	earlier := g.perform("scale", d, `"replicas":3`)

	mounted := filepath.Dir(kubeFile(t, "token", k.token))
	Check(t, os.WriteFile(filepath.Join(mounted, "ca.crt"), k.authority, 0o600))
	t.Setenv("KUBERNETES_SERVICE_HOST", k.url.Hostname())
	t.Setenv("KUBERNETES_SERVICE_PORT", k.url.Port())
	g.configure(fmt.Sprintf("in_cluster: true, service_account_dir: %q, namespaces: [shop]", mounted))
	g.requestUndo(earlier).Refused(409, "FORWARD_EFFECT_INVALID", "another server")
	g.perform("scale", d, `"replicas":4`)
	Equal(t, "replicas", d.get(replicasField), "4")

	certificate := fmt.Sprintf("client-certificate: %q, client-key: %q", k.certificate, k.key)
	g.configure(fmt.Sprintf("kubeconfig: %q, namespaces: [shop]", kubeconfig(t, k.url.String(), k.authority, certificate)))
	g.perform("scale", d, `"replicas":1`)
	Equal(t, "replicas", d.get(replicasField), "1")

	credential := kubeFile(t, "credential", `{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"`+k.token+`"}}`)
	plugin := fmt.Sprintf("exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: cat, args: [%q]}", credential)
	g.configure(fmt.Sprintf("kubeconfig: %q, allow_exec_plugin: true, namespaces: [shop]", kubeconfig(t, k.url.String(), k.authority, plugin)))
	g.perform("scale", d, `"replicas":5`)
	Equal(t, "replicas", d.get(replicasField), "5")

	g.configure(fmt.Sprintf("kubeconfig: %q, namespaces: [shop]", kubeconfig(t, k.url.String(), nil, "token: "+k.token)))
	g.simulate("scale", d, `"replicas":6`).Refused(503, "SERVER_UNAVAILABLE", "certificate")

	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(401)
		fmt.Fprintf(w, `{"kind":"Status","message":"not valid: %s"}`, r.Header.Get("Authorization"))
	})
	g.configure(k.behind(t, echo) + ", namespaces: [shop]")
	Lacks(t, g.simulate("scale", d, `"replicas":6`).Refused(503, "SERVER_UNAVAILABLE", "not valid").Body+g.Log.String(), k.token)
}

func (k *kubeCluster) testSecrets(t *testing.T) {
	g, d := k.gateway(t), k.deploy(t)
	d.patchContainer(`"env":[{"name":"DB","value":"rotated-1"},{"name":"KEY","valueFrom":{"secretKeyRef":{"name":"signing","key":"k"}}}],
		"args":["--verbose","--password=rotated-2","--api-key","rotated-3","postgres://app:rotated-4@db/shop"],
		"livenessProbe":{"httpGet":{"port":80,"httpHeaders":[{"name":"X","value":"rotated-5"}]}}`)
	d.patch(`{"spec":{"template":{"metadata":{"annotations":{"metrics-token":"rotated-6","team":"checkout"}}}}}`)
	reply := g.simulate("rollback", d, `"targetRevision":"2"`).Want(200)
	Lacks(t, reply.Body, "rotated", databasePassword, "managedFields", "resourceVersion", "commander.io", "pod-template-hash")
	Contains(t, reply.Text("simulation.preview.diff"), "-        - --verbose", "name: signing", "team: checkout", "-          value: (hidden value", "+          value: (hidden value")
}

func (k *kubeCluster) testWarnings(t *testing.T) {
	g := k.gateway(t)
	warnings := func(operation string, d *deployment, args string) string {
		return g.simulate(operation, d, args).Want(200).Text("simulation.preview.warnings")
	}
	applied := func(manager, metadata, spec string) *deployment {
		d := k.name(t, "shop")
		d.apply(manager, d.manifest(metadata, spec))
		return d
	}
	const scale, setImage = `"replicas":5`, `"image":"web:3"`

	plain, scaled := k.deploy(t), k.deploy(t)
	autoscale := func(name, deployment string) {
		k.do(t, "POST", "/apis/autoscaling/v2/namespaces/shop/horizontalpodautoscalers", fmt.Sprintf(
			`{"metadata":{"name":%q},"spec":{"minReplicas":2,"maxReplicas":9,"scaleTargetRef":{"apiVersion":"apps/v1","kind":"Deployment","name":%q}}}`, name, deployment))
	}
	for n := range 100 {
		autoscale(fmt.Sprint("ahead-", n), "another") // these fill the first page
	}
	autoscale("busy", scaled.name)
	Contains(t, warnings("scale", scaled, scale), "HorizontalPodAutoscaler busy owns spec.replicas, and would revert", "2 to 9")
	Contains(t, warnings("scale", scaled, `"replicas":0`), "stops scaling")
	Equal(t, "needless warnings", warnings("set-image", scaled, setImage)+warnings("scale", plain, scale)+warnings("rollback", plain, `"targetRevision":"1"`), "")
	Contains(t, warnings("scale", plain, `"replicas":2`), "like this already")
	plain.patch(`{"spec":{"paused":true}}`)
	Contains(t, warnings("set-image", plain, setImage), "paused")

	argo := applied("argocd-controller", "", "")
	Contains(t, warnings("set-image", argo, setImage), "Argo CD owns spec.template.spec.containers.0.image, and would revert")
	Contains(t, warnings("scale", argo, scale), "Argo CD manages this deployment, and would revert this change if its source sets spec.replicas")
	argo.setImage("web:2")
	Contains(t, warnings("rollback", argo, `"targetRevision":"1"`), "Argo CD owns spec.template")
	Contains(t, warnings("scale", applied("kustomize-controller", "", `"replicas":2,`), scale), "Flux Kustomization owns spec.replicas")
	Contains(t, warnings("scale", applied("helm", `"labels":{"helm.toolkit.fluxcd.io/name":"web"},`, ""), scale), "Flux HelmRelease manages")
	Contains(t, warnings("scale", applied("other", `"annotations":{"argocd.argoproj.io/tracking-id":"web"},`, ""), scale), "Argo CD manages")
	operated := applied("shop-operator", `"ownerReferences":[{"apiVersion":"example.com/v1","kind":"Shop","name":"main","uid":"1","controller":true}],`, `"replicas":2,`)
	Contains(t, warnings("scale", operated, scale), "Shop main controls this deployment", `shop-operator\" owns spec.replicas by server-side apply`)

	blind := http.NewServeMux()
	blind.Handle("/apis/apps/", k.proxy())
	g.configure(k.behind(t, blind) + ", namespaces: [shop]")
	Contains(t, warnings("scale", scaled, scale), "could not be listed")
}

// testAdmission shows that the preview is the server's own dry run.
func (k *kubeCluster) testAdmission(t *testing.T) {
	g, d := k.gateway(t), k.deploy(t)
	const api = "/apis/admissionregistration.k8s.io/v1/"
	for _, policy := range []struct{ name, verdict, most string }{{"costly", "Warn", "10"}, {"ceiling", "Deny", "20"}} {
		k.do(t, "POST", api+"validatingadmissionpolicies", fmt.Sprintf(`{"metadata":{"name":%q},"spec":{
			"matchConstraints":{"resourceRules":[{"apiGroups":["apps"],"apiVersions":["v1"],"resources":["deployments"],"operations":["UPDATE"],"resourceNames":[%q]}]},
			"validations":[{"expression":"object.spec.replicas <= %[3]s","message":"over %[3]s replicas"}]}}`, policy.name, d.name, policy.most))
		k.do(t, "POST", api+"validatingadmissionpolicybindings", fmt.Sprintf(`{"metadata":{"name":%[1]q},"spec":{"policyName":%[1]q,"validationActions":[%q]}}`, policy.name, policy.verdict))
	}
	Eventually(t, "the policies are in force", func() bool { return g.simulate("scale", d, `"replicas":21`).Status != 200 })
	g.simulate("scale", d, `"replicas":21`).Refused(400, "INVALID_REQUEST", "the cluster refuses this change", "over 20 replicas")
	Eventually(t, "the preview has the server's warning", func() bool {
		return strings.Contains(g.simulate("scale", d, `"replicas":11`).Text("simulation.preview.warnings"), "over 10 replicas")
	})
	Equal(t, "the generation", d.generation(), 2)
}

// testMutatingWebhook has admission rewrite the image, or drop the marker.
func (k *kubeCluster) testMutatingWebhook(t *testing.T) {
	g, d := k.gateway(t), k.deploy(t)
	d.patch(`{"metadata":{"labels":{"mutate":"yes"}}}`)
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		review, _ := io.ReadAll(r.Body) // the API server would refuse an answer to a part
		patch := "[]"
		switch Field(string(review), "request.object."+imageField) {
		case "web:3":
			patch = `[{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"mirror/web:3"}]`
		case "web:4":
			patch = `[{"op":"remove","path":"/metadata/annotations"}]`
		}
		fmt.Fprintf(w, `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":%q,"allowed":true,"patchType":"JSONPatch","patch":%q}}`,
			Field(string(review), "request.uid"), base64.StdEncoding.EncodeToString([]byte(patch)))
	}))
	defer webhook.Close()
	k.do(t, "POST", "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations", fmt.Sprintf(`{"metadata":{"name":"mirror"},"webhooks":[{
		"name":"mirror.example.com","sideEffects":"None","admissionReviewVersions":["v1"],"clientConfig":{"url":%q,"caBundle":%q},"objectSelector":{"matchLabels":{"mutate":"yes"}},
		"rules":[{"apiGroups":["apps"],"apiVersions":["v1"],"resources":["deployments"],"operations":["UPDATE"]}]}]}`,
		webhook.URL, base64.StdEncoding.EncodeToString(asPEM("CERTIFICATE", webhook.Certificate().Raw))))
	Eventually(t, "the preview shows what admission makes of the image", func() bool {
		return strings.Contains(g.simulate("set-image", d, `"image":"web:3"`).Text("simulation.preview.diff"), "image: mirror/web:3")
	})
	g.undo(g.perform("set-image", d, `"image":"web:3"`))
	Equal(t, "the image", d.get(imageField), "web:2")
	Equal(t, "canLookUp without a marker", g.simulate("set-image", d, `"image":"web:4"`).Text("simulation.preview.canLookUp"), "false")
}
