// Package kinds is the one place that knows every kind of connector.
package kinds

import (
	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector/githubconn"
	"writ.example/writ/internal/connector/httpconn"
	"writ.example/writ/internal/connector/kubeconn"
)

// All is what writ.yaml can name.
var All = config.Kinds{
	"github":     config.KindOf(githubconn.New),
	"http":       config.KindOf(httpconn.New),
	"kubernetes": config.KindOf(kubeconn.New),
	"servicenow": config.KindOf(httpconn.NewServiceNow),
}
