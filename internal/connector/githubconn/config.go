package githubconn

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/weburl"
)

// Config is a connector of kind github in writ.yaml.
type Config struct {
	Kind string `yaml:"kind"`
	// URL is the root of the REST API, such as https://github.example.com/api/v3.
	URL              string     `yaml:"url"`
	AllowPlainHTTP   bool       `yaml:"allow_plain_http"`
	Token            string     `yaml:"token"`
	App              *AppConfig `yaml:"app"`
	Repositories     []string   `yaml:"repositories"`
	connector.Common `yaml:",inline"`
}

// AppConfig is one installation of a GitHub App.
type AppConfig struct {
	// ID is the App's client ID, or its number.
	ID             string `yaml:"id"`
	InstallationID string `yaml:"installation_id"`
	PrivateKey     string `yaml:"private_key"`
	PrivateKeyFile string `yaml:"private_key_file"`
}

const publicAPI = "https://api.github.com"

// New checks config and returns its connector. It does not contact GitHub.
// The error is an [invalid.Issues] with the path of the faulty setting.
func New(_ string, config Config, _ map[string]string) (*Connector, error) {
	root, err := weburl.Base(cmp.Or(config.URL, publicAPI), config.AllowPlainHTTP)
	if err != nil {
		return nil, invalid.Under(connector.AdvisePlainHTTP(err), "url")
	}
	if strings.EqualFold(root.Hostname(), "github.com") {
		return nil, invalid.Errorf("url", "must be the API's address; for github.com, leave it out")
	}
	c := &Connector{root: root.String() + "/"}
	if c.times, err = config.Plan(30 * action.Second); err != nil {
		return nil, err
	}
	if c.allowed, err = newAllowlist(config.Repositories); err != nil {
		return nil, invalid.Under(err, "repositories")
	}
	limit := &rateLimit{}
	switch {
	case (config.Token == "") == (config.App == nil):
		return nil, invalid.Errorf("token", "give either token or app")
	case config.App != nil:
		c.credentials, err = newInstallation(config.App, c.root, limit)
		err = invalid.Under(err, "app")
	default:
		c.credentials, err = newUserToken(config.Token)
		err = invalid.Under(err, "token")
	}
	if err != nil {
		return nil, err
	}
	c.api = &client{c.root, c.credentials, limit}
	return c, nil
}

// An allowlist holds "owner/name" and "owner/*".
type allowlist []string

var (
	allowlistEntry = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,99}/(\*|[\w.-]{1,100})$`)
	repositoryName = regexp.MustCompile(`^[\w.-]{1,100}$`)
)

func isRepositoryName(name string) bool {
	return repositoryName.MatchString(name) && strings.Trim(name, ".") != ""
}

func newAllowlist(entries []string) (allowlist, error) {
	if len(entries) == 0 {
		return nil, errors.New("must list what agents may write to, as owner/name or owner/*")
	}
	for n, entry := range entries {
		owner, name, _ := strings.Cut(entry, "/")
		if !allowlistEntry.MatchString(entry) || name != "*" && !isRepositoryName(name) {
			return nil, invalid.Errorf(strconv.Itoa(n), "must be owner/name or owner/*")
		}
		// A repository with two destinations would escape the rules that name one of them.
		for m, other := range entries {
			if m != n && (strings.EqualFold(other, entry) || strings.EqualFold(other, owner+"/*")) {
				return nil, invalid.Errorf(strconv.Itoa(n), "%s is already covered by %s", entry, other)
			}
		}
	}
	return entries, nil
}

func (list allowlist) names(owner, name string) bool { return slices.Contains(list, owner+"/"+name) }

func (list allowlist) allows(owner, name string) bool {
	return isRepositoryName(name) && (list.names(owner, name) || list.names(owner, "*"))
}
