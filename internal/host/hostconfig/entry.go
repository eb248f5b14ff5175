package hostconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An Entry is one server in a host's file.
type Entry struct {
	Host Host
	// Key leads from the top of the file to the entry. Its last part is the server's name.
	Key []string
	// Project is the directory in which the entry applies, if it is not for all of them.
	Project string
	Launch
	Dir, EnvFile string
	Disabled     bool
	// HostOnly names a setting that would stop working if another program made the connection.
	HostOnly string
	// Err says why the entry could not be read.
	Err error
}

// Name is what the host calls the server.
func (e Entry) Name() string { return e.Key[len(e.Key)-1] }

// A Launch is the part of an entry that says how to reach the server, with placeholders as they are written.
type Launch struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	// The rest is Codex's. Each value is the name of a variable.
	Forward     []string          `json:"env_vars,omitempty"`
	HeadersFrom map[string]string `json:"env_http_headers,omitempty"`
	BearerFrom  string            `json:"bearer_token_env_var,omitempty"`
}

// Equal reports whether two launches say the same.
func (l Launch) Equal(other Launch) bool {
	return l.Type == other.Type && l.Command == other.Command && l.URL == other.URL && l.BearerFrom == other.BearerFrom &&
		slices.Equal(l.Args, other.Args) && slices.Equal(l.Forward, other.Forward) &&
		maps.Equal(l.Env, other.Env) && maps.Equal(l.Headers, other.Headers) && maps.Equal(l.HeadersFrom, other.HeadersFrom)
}

// WithEnv returns a copy of the launch with one more variable.
func (l Launch) WithEnv(name, value string) Launch {
	env := map[string]string{}
	maps.Copy(env, l.Env)
	env[name] = value
	l.Env = env
	return l
}

// hostOnly are settings for a login, a program that makes headers, or a sandbox.
var hostOnly = []string{"oauth", "auth", "oauth_resource", "headersHelper", "http_headers_helper", "sandboxEnabled"}

// decode fills in the entry from its settings, which are JSON whatever the file is.
func (e *Entry) decode(settings jsontext.Value) error {
	var written struct {
		Launch
		HTTPHeaders map[string]string         `json:"http_headers"`
		Dir         string                    `json:"cwd"`
		EnvFile     string                    `json:"envFile"`
		Disabled    bool                      `json:"disabled"`
		Enabled     *bool                     `json:"enabled"`
		Others      map[string]jsontext.Value `json:",embed"`
	}
	if err := json.Unmarshal(settings, &written, json.WithUnmarshalers(json.UnmarshalFunc(decodeText))); err != nil {
		return describeDecodeError(err)
	}
	e.Launch, e.Dir, e.EnvFile = written.Launch, written.Dir, written.EnvFile
	e.Disabled = written.Disabled || written.Enabled != nil && !*written.Enabled
	if e.Host == Codex {
		e.Headers = written.HTTPHeaders
	}
	for _, name := range hostOnly {
		if value, set := written.Others[name]; set && value.Kind() != 'f' && value.Kind() != 'n' {
			e.HostOnly = name
		}
	}
	if (e.Command == "") == (e.URL == "") {
		return errors.New("it needs either a command or a url")
	}
	return nil
}

// decodeText takes what hosts take for text: `"PORT": 3000`, and Codex's `{name = "X"}` for a variable.
func decodeText(value []byte, text *string) error {
	switch jsontext.Value(value).Kind() {
	case '0', 't', 'f':
		*text = string(value)
		return nil
	case '{':
		var variable struct {
			Name string `json:"name"`
		}
		if json.Unmarshal(value, &variable) == nil && variable.Name != "" {
			*text = variable.Name
			return nil
		}
	}
	return json.Unmarshal(value, text)
}

// describeDecodeError names the setting, and leaves out its value, which may be a secret.
func describeDecodeError(err error) error {
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("%s has the wrong type", cmp.Or(strings.TrimPrefix(string(wrong.JSONPointer), "/"), "the entry"))
	}
	if wrong, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("%s: %w", strings.TrimPrefix(string(wrong.JSONPointer), "/"), wrong.Err)
	}
	return err
}
