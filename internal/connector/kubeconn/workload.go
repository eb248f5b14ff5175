package kubeconn

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/x/rawjson"
)

const revisionAnnotation = "deployment.kubernetes.io/revision"

// A workload is a Deployment or one of its ReplicaSets.
type workload struct {
	Metadata struct {
		Namespace       string            `json:"namespace"`
		Name            string            `json:"name"`
		UID             string            `json:"uid"`
		Generation      int64             `json:"generation"`
		Labels          map[string]string `json:"labels"`
		Annotations     map[string]string `json:"annotations"`
		OwnerReferences []owner           `json:"ownerReferences"`
		ManagedFields   []managedFields   `json:"managedFields"`
	} `json:"metadata"`
	// Spec stays JSON, so that the fields of a newer Kubernetes pass through.
	Spec jsontext.Value `json:"spec"`
}

type owner struct {
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
	Controller bool   `json:"controller"`
}

type managedFields struct {
	Manager   string         `json:"manager"`
	Operation string         `json:"operation"`
	Fields    jsontext.Value `json:"fieldsV1"`
}

// spec opens the spec. One that is missing has no members.
func (w *workload) spec() rawjson.Object { return open(w.Spec) }

func (w *workload) revision() string { return w.Metadata.Annotations[revisionAnnotation] }

// open returns the members of an object, and none for any other value.
func open(value jsontext.Value) rawjson.Object {
	members, _ := rawjson.ParseObject(value)
	return members
}

// A reference names a deployment.
type reference struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (r reference) String() string { return "deployment " + r.Namespace + "/" + r.Name }

func (r reference) path() string {
	return collection("apps/v1", r.Namespace, "deployments") + "/" + r.Name
}

// deployment reads the latest state: a GET with no resourceVersion is never stale.
func (c *cluster) deployment(ctx context.Context, r reference) (*workload, error) {
	d, _, err := c.exchange(ctx, http.MethodGet, r.path(), nil)
	return d, err
}

// patch applies a JSON Patch, or with dryRun has the server validate and admit it without storing it.
func (c *cluster) patch(ctx context.Context, r reference, steps []patchStep, dryRun bool) (_ *workload, warnings []string, _ error) {
	body, err := json.Marshal(steps)
	if err != nil {
		return nil, nil, err
	}
	query := "?fieldManager=" + fieldManager
	if dryRun {
		query += "&dryRun=All"
	}
	return c.exchange(ctx, http.MethodPatch, r.path()+query, body)
}

// exchange makes a request that is answered with a deployment.
func (c *cluster) exchange(ctx context.Context, method, path string, body []byte) (_ *workload, warnings []string, err error) {
	var d workload
	if warnings, err = c.call(ctx, method, path, body, &d); err != nil {
		return nil, nil, err
	}
	if d.Metadata.UID == "" || d.Spec.Kind() != '{' {
		return nil, nil, errors.New("the reply is not a deployment")
	}
	return &d, warnings, nil
}

// replicaSets returns the revisions that a deployment has kept.
func (c *cluster) replicaSets(ctx context.Context, d *workload) ([]workload, error) {
	// The labels only narrow the search. Ownership decides.
	labels := d.spec().Object("selector").Object("matchLabels")
	var terms []string
	for _, label := range labels {
		terms = append(terms, label.Name+"="+labels.Text(label.Name))
	}
	all, err := list[workload](ctx, c, collection("apps/v1", d.Metadata.Namespace, "replicasets"), url.Values{"labelSelector": {strings.Join(terms, ",")}})
	return slices.DeleteFunc(all, func(set workload) bool {
		return !slices.ContainsFunc(set.Metadata.OwnerReferences, func(o owner) bool { return o.Controller && o.UID == d.Metadata.UID })
	}), err
}
