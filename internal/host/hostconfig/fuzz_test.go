package hostconfig_test

import (
	stdjson "encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"writ.example/writ/internal/host/hostconfig"
)

// besideTheEntry is what the libraries read in a file, less the entry's launch.
func besideTheEntry(t *testing.T, file *hostconfig.File, key []string) string {
	_, text := hostconfig.Split(file.Text())
	var all map[string]any
	var err error
	if file.Host == hostconfig.Codex {
		err = toml.Unmarshal([]byte(text), &all)
	} else {
		standard, _ := hujson.Standardize([]byte(text + "\n"))
		dec := stdjson.NewDecoder(strings.NewReader(string(standard)))
		dec.UseNumber()
		err = dec.Decode(&all)
	}
	if err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	entry := all
	for _, name := range key {
		entry, _ = entry[name].(map[string]any)
	}
	for _, name := range []string{"type", "command", "args", "env", "url", "headers", "http_headers", "env_vars", "env_http_headers", "bearer_token_env_var"} {
		delete(entry, name)
	}
	rest, _ := stdjson.Marshal(all)
	return string(rest)
}

func FuzzEditChangesOneEntryAlone(f *testing.F) {
	f.Add("{\"n\":9007199254740993, // note1\r\n\"servers\":{\"a\":{\"command\":\"x\",\"args\":[\"y\", /* note2 */],\"cwd\":\".\"},\"b\":{\"url\":\"u\",\n\"headers\":{\"K\":\"v\" // note3\n},},}}", false)
	f.Add("n = 1 # note1\n[mcp_servers.a]\ncommand = 'x'\nargs = [\n 'y', # note2\n]\nenv.K = '''v'''\n[mcp_servers.b]\nurl = \"u\"\ncwd = '.'\n[mcp_servers.b.http_headers] # note3\nK = \"v\"\n", true)
	f.Add(`mcp_servers = { a = { url = "u", http_headers.K = "v", n = 1 }, b.command = "x" }`, true)
	notes := regexp.MustCompile(`(?:^|\s)(?:#|//|/\*) note\d`)
	f.Fuzz(func(t *testing.T, text string, isTOML bool) {
		before := hostconfig.File{Location: hostconfig.Location{Host: hostconfig.VSCode}}
		if isTOML {
			before.Host = hostconfig.Codex
		}
		if before.SetText([]byte(text)) != nil {
			return
		}
		for n, e := range before.Entries {
			after, to := before, hostconfig.Launch{Command: "writ", Args: append([]string{"wrap", e.Command + e.URL}, e.Args...), Env: e.Env}.WithEnv("A", "1")
			if err := after.Change(e.Key, e.Launch, to); err != nil {
				if string(after.Text()) != text {
					t.Fatalf("%v, and yet it is now %s", err, after.Text())
				}
				continue
			}
			if len(after.Entries) != len(before.Entries) || !reflect.DeepEqual(after.Entries[n].Args, to.Args) ||
				besideTheEntry(t, &after, e.Key) != besideTheEntry(t, &before, e.Key) {
				t.Fatalf("changing %s gave %s", e.Name(), after.Text())
			}
			// A note within a string is no comment, and may go with its setting.
			for _, note := range notes.FindAllStringIndex(text, -1) {
				quoted := strings.Count(text[:note[0]], `"`)%2 == 1 || strings.Count(text[:note[0]], `'`)%2 == 1 || strings.Contains(text, `\`)
				if !quoted && !strings.Contains(string(after.Text()), text[note[1]-5:note[1]]) {
					t.Fatalf("a comment is lost in %s", after.Text())
				}
			}
		}
	})
}

func TestDeepFileIsRefused(t *testing.T) {
	file, brackets := hostconfig.File{Location: hostconfig.Location{Host: hostconfig.Cursor}}, strings.Repeat("[", 2000)
	if err := file.SetText([]byte(`{"a":` + brackets)); err == nil || !strings.Contains(err.Error(), "nested more than") {
		t.Errorf("got %v", err)
	}
	if err := file.SetText([]byte(`{"a":"\"` + brackets + `"} /*` + brackets + `*/ //` + brackets)); err != nil {
		t.Errorf("brackets in a string and in comments: %v", err)
	}
}
