package httpconn

import (
	"cmp"
	_ "embed"
	"fmt"
	"regexp"

	"github.com/goccy/go-yaml"

	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/x/invalid"
)

//go:embed servicenow.yaml
var serviceNowYAML []byte

// ServiceNowConfig is a connector of kind servicenow in writ.yaml.
type ServiceNowConfig struct {
	Kind     string `yaml:"kind"`
	Instance string `yaml:"instance"`
	// URL is for an instance that is not at service-now.com.
	URL             string `yaml:"url"`
	AllowPlainHTTP  bool   `yaml:"allow_plain_http"`
	BasicAuth       `yaml:",inline"`
	connector.Times `yaml:",inline"`
}

var instanceForm = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)

// NewServiceNow is [New] with the operations of servicenow.yaml.
func NewServiceNow(name string, settings ServiceNowConfig, variables map[string]string) (*Connector, error) {
	if !instanceForm.MatchString(settings.Instance) {
		return nil, invalid.Errorf("instance", "must be the NAME of NAME.service-now.com: lowercase letters, digits and -")
	}
	if err := settings.check(); err != nil {
		return nil, err
	}
	if settings.Password == "" {
		return nil, invalid.Errorf("password", "is required")
	}
	var shipped struct {
		Connectors map[string]Config `yaml:"connectors"`
	}
	if err := yaml.UnmarshalWithOptions(serviceNowYAML, &shipped, yaml.DisallowUnknownField()); err != nil {
		return nil, fmt.Errorf("read the shipped configuration: %w", err)
	}
	return New(name, Config{
		URL: cmp.Or(settings.URL, "https://"+settings.Instance+".service-now.com"), AllowPlainHTTP: settings.AllowPlainHTTP,
		Destination: "servicenow://" + settings.Instance + "/incident",
		BasicAuth:   &settings.BasicAuth, Times: settings.Times,
		Operations: shipped.Connectors["servicenow"].Operations,
	}, variables)
}
