// Package config reads writ.yaml into a policy and connectors. Every error gives the file and line.
package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/adrg/xdg"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/connector/mcpconn"
	"writ.example/writ/internal/gateway/limit"
	"writ.example/writ/internal/identity/sso"
	"writ.example/writ/internal/mcp/spawn"
	"writ.example/writ/internal/notify"
	"writ.example/writ/internal/policy"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/textfile"
	"writ.example/writ/internal/x/yamlfile"
)

// FileName is what the configuration is called.
const FileName = "writ.yaml"

// A Config is a checked configuration. It does not change once it is made.
type Config struct {
	Policy     *policy.Policy
	Connectors *connector.Set
	// Servers holds the settings of MCP servers, by name.
	Servers   map[string]*mcpconn.Settings
	Discovery mcpconn.DiscoveryConfig
	// DiscoveryNetworks is Discovery.Allow, parsed.
	DiscoveryNetworks []netip.Prefix
	// Skills is the directory of skill files, or empty.
	Skills string
	// URL is the address at which people reach the gateway, without a final slash, or empty.
	URL string
	// OIDC is nil unless a sign-on provider is set.
	OIDC *sso.Settings
	// Channels are where approvers are told, by name.
	Channels notify.Channels
	// Retention is how long arguments and results are kept. Zero is for ever.
	Retention action.Duration
	Limits    limit.Config
	// MetricsToken, if set, opens /metrics and nothing else.
	MetricsToken string
	mode         action.Mode
	// Wiring is a hash of the connectors and servers, with their variables filled in.
	Wiring string
	// Digest is a hash of the file, before variables are filled in.
	Digest string
}

// Server returns the settings for the MCP server of that name.
func (c *Config) Server(name string) *mcpconn.Settings {
	return cmp.Or(c.Servers[name], mcpconn.DefaultSettings)
}

// Mode says whether decisions about a destination are obeyed.
func (c *Config) Mode(destination string) action.Mode {
	if name, ok := strings.CutPrefix(destination, action.ServerScheme); ok {
		return cmp.Or(c.Server(name).Mode, c.mode)
	}
	return c.mode
}

type file struct {
	Mode   action.Mode `yaml:"mode"`
	Policy struct {
		Rules []policy.Rule `yaml:"rules"`
	} `yaml:"policy"`
	Connectors map[string]map[string]any `yaml:"connectors"`
	Servers    map[string]mcpconn.Config `yaml:"servers"`
	Discovery  mcpconn.DiscoveryConfig   `yaml:"discovery"`
	Skills     string                    `yaml:"skills"`
	URL        string                    `yaml:"url"`
	OIDC       *sso.Settings             `yaml:"oidc"`
	Notify     notify.Channels           `yaml:"notify"`
	Retention  string                    `yaml:"retention"`
	Limits     limit.Config              `yaml:"limits"`
	Metrics    metrics                   `yaml:"metrics"`
}

// UserPath is where a user's own configuration lives.
func UserPath() string { return filepath.Join(xdg.ConfigHome, "writ", FileName) }

// DefaultPath is writ.yaml in the working directory if there is one, else [UserPath].
func DefaultPath() string {
	if _, err := os.Lstat(FileName); errors.Is(err, fs.ErrNotExist) {
		return UserPath()
	}
	return FileName
}

// Load reads the file at path. If it is missing, the error wraps [fs.ErrNotExist].
func Load(path string, kinds Kinds) (*Config, error) {
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text, kinds)
}

// maxFileBytes is room for tens of thousands of rules.
const maxFileBytes = 8 << 20

func read(path string) ([]byte, error) { return textfile.Read(path, maxFileBytes) }

// Parse reads a configuration from text. path is used in errors.
func Parse(path string, text []byte, kinds Kinds) (_ *Config, err error) {
	defer yamlfile.Recover(path, &err)
	doc, err := parseDocument(path, text)
	if err != nil {
		return nil, err
	}
	keepSpelling(doc.Root, false)
	if err := doc.expandVariables(); err != nil {
		return nil, err
	}
	var f file
	if err := doc.decode(&f); err != nil {
		return nil, err
	}
	c := &Config{Connectors: &connector.Set{}, Servers: map[string]*mcpconn.Settings{}, Discovery: f.Discovery, mode: f.Mode, Digest: digest(text)}
	if c.Skills = f.Skills; f.Skills != "" && !filepath.IsAbs(f.Skills) {
		c.Skills = filepath.Join(filepath.Dir(path), f.Skills)
	}
	if err := c.build(&f, doc, kinds); err != nil {
		return nil, doc.Locate(err)
	}
	return c, nil
}

func (c *Config) build(f *file, doc *document, kinds Kinds) (err error) {
	if err := f.Mode.Validate(); err != nil {
		return invalid.Under(err, "mode")
	}
	if c.Policy, err = policy.Compile(f.Policy.Rules); err != nil {
		return invalid.Under(err, "policy", "rules")
	}
	c.Limits, c.MetricsToken = f.Limits, f.Metrics.Token
	if err := cmp.Or(invalid.Under(f.Limits.Validate(), "limits"), invalid.Under(f.Metrics.validate(), "metrics")); err != nil {
		return err
	}
	if err := c.addPeoplesSide(f); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(f.Connectors)) {
		if err := c.addConnector(doc, kinds, name, f.Connectors[name]); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.Servers)) {
		if c.Servers[name], err = mcpconn.NewSettings(name, f.Servers[name], doc.variables); err != nil {
			return invalid.Under(err, "servers", name)
		}
		if err := c.Servers[name].Check(spawn.FromEnvironment()); err != nil {
			return invalid.Under(err, "servers", name, "command")
		}
	}
	if c.Wiring, err = action.DigestOf([]any{f.Connectors, f.Servers}); err != nil {
		return invalid.Under(err, "connectors")
	}
	c.DiscoveryNetworks, err = f.Discovery.Networks()
	return invalid.Under(err, "discovery")
}

func digest(text []byte) string { return fmt.Sprintf("%x", sha256.Sum256(text)) }
