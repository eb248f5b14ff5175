package kubeconn

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"writ.example/writ/internal/x/clip"
)

// A gitOpsTool is known by its field manager, or by the label or annotation that it puts on what it applies.
type gitOpsTool struct{ name, manager, mark string }

var gitOpsTools = []gitOpsTool{
	{"Argo CD", "argocd-controller", "argocd.argoproj.io/tracking-id"},
	{"A Flux Kustomization", "kustomize-controller", "kustomize.toolkit.fluxcd.io/name"},
	{"A Flux HelmRelease", "helm-controller", "helm.toolkit.fluxcd.io/name"},
}

// warnings says why a change might not last, or not take effect.
func (c *Connector) warnings(ctx context.Context, t *target, d *workload) []string {
	warnings := reverters(t, d)
	if t.Tool == scaleTool {
		return append(warnings, c.autoscalers(ctx, t)...)
	}
	if d.spec().Get("paused").Kind() == 't' {
		warnings = append(warnings, "the deployment is paused: its pods will not change until it is resumed")
	}
	return warnings
}

// reverters names those who keep the deployment in line with a source of their own.
func reverters(t *target, d *workload) (warnings []string) {
	field := strings.ReplaceAll(t.Change.Path[1:], "/", ".")
	var managers, owners []string
	for _, entry := range d.Metadata.ManagedFields {
		if managers = append(managers, entry.Manager); !entry.owns(t.Change.Ownership) {
			continue
		}
		owners = append(owners, entry.Manager)
		if entry.Operation == "Apply" && !slices.ContainsFunc(gitOpsTools, func(tool gitOpsTool) bool { return tool.manager == entry.Manager }) {
			warnings = append(warnings, fmt.Sprintf("%q owns %s by server-side apply: its next apply will conflict with this change, or revert it", entry.Manager, field))
		}
	}
	for _, tool := range gitOpsTools {
		switch {
		case slices.Contains(owners, tool.manager):
			warnings = append(warnings, fmt.Sprintf("%s owns %s, and would revert this change when it next syncs; change its source too", tool.name, field))
		// Whoever changes a field takes it over, so a tool may still set one that it does not own.
		case slices.Contains(managers, tool.manager), d.Metadata.Labels[tool.mark] != "", d.Metadata.Annotations[tool.mark] != "":
			warnings = append(warnings, fmt.Sprintf("%s manages this deployment, and would revert this change if its source sets %s", tool.name, field))
		}
	}
	for _, o := range d.Metadata.OwnerReferences {
		if o.Controller {
			warnings = append(warnings, fmt.Sprintf("%s %s controls this deployment, and its operator may revert this change", o.Kind, o.Name))
		}
	}
	return warnings
}

func (m managedFields) owns(field []string) bool {
	fields := m.Fields
	for _, name := range field {
		fields = open(fields).Get(name)
	}
	return fields != nil
}

type autoscaler struct {
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		Target struct {
			Kind string `json:"kind"`
			Name string `json:"name"`
		} `json:"scaleTargetRef"`
		Min int32 `json:"minReplicas"`
		Max int32 `json:"maxReplicas"`
	} `json:"spec"`
}

// autoscalers asks for them, since one shows in managedFields only after it has scaled.
func (c *Connector) autoscalers(ctx context.Context, t *target) (warnings []string) {
	all, err := list[autoscaler](ctx, c.cluster, collection("autoscaling/v2", t.Deployment.Namespace, "horizontalpodautoscalers"), url.Values{})
	if err != nil {
		return []string{"an autoscaler may revert this change; they could not be listed: " + clip.Text(err.Error(), 300)}
	}
	for _, a := range all {
		switch {
		case a.Spec.Target.Kind != "Deployment" || a.Spec.Target.Name != t.Deployment.Name:
		case *t.Args.Replicas == 0 && a.Spec.Min > 0:
			warnings = append(warnings, fmt.Sprintf("HorizontalPodAutoscaler %s owns spec.replicas, and stops scaling for as long as that is 0", a.Metadata.Name))
		default:
			warnings = append(warnings, fmt.Sprintf("HorizontalPodAutoscaler %s owns spec.replicas, and would revert this change to its own choice of %d to %d", a.Metadata.Name, a.Spec.Min, a.Spec.Max))
		}
	}
	return warnings
}
