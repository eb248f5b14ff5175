package setup

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/semver"

	"writ.example/writ/internal/mcp/spawn"
)

// packagesDir holds a directory for each version of each package, so that an update never changes what an entry runs.
const packagesDir = "npm-packages"

const installTime = 10 * time.Minute

// dir is where one version of the package is installed.
func (r request) dir(version string) string {
	return filepath.Join(r.root, strings.ReplaceAll(r.name, "/", "+")+"@"+version)
}

var pinnedScript = regexp.MustCompile(`[/\\]` + packagesDir + `[/\\]([^/\\]+)[/\\]node_modules[/\\]`)

// pinnedIn reads package and version back from the path of a script.
func pinnedIn(script string) (request, bool) {
	match := pinnedScript.FindStringSubmatch(script)
	if match == nil {
		return request{}, false
	}
	spec := match[1]
	if strings.HasPrefix(spec, "@") {
		spec = strings.Replace(spec, "+", "/", 1)
	}
	r, err := parseSpec(spec)
	return r, err == nil
}

// present returns the version that an earlier run installed for the request, or "".
func (r request) present() string {
	if exists(r.dir(r.version)) {
		return r.version
	}
	newest := ""
	dirs, _ := os.ReadDir(r.root) // missing until the first install
	for _, dir := range dirs {
		version, same := strings.CutPrefix(dir.Name(), filepath.Base(r.dir("")))
		if same && r.version == "latest" && semver.Prerelease("v"+version) == "" && semver.Compare("v"+version, "v"+newest) > 0 {
			newest = version
		}
	}
	return newest
}

// install fetches a package with npm, and returns its version. npm gives the program, environment and project.
func (s *Setup) install(ctx context.Context, r request, npm spawn.Command) (string, error) {
	if version := s.installed[r]; version != "" {
		return version, nil
	}
	s.user.Tell("Installing " + r.String())
	if err := os.MkdirAll(r.root, 0o700); err != nil {
		return "", err
	}
	// A directory gets its name only when it is complete.
	work, err := os.MkdirTemp(r.root, ".install-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	// The project's settings may tie a scope to a private registry, as they would for npx.
	settings, _ := os.ReadFile(filepath.Join(npm.Dir, ".npmrc"))
	if err := errors.Join(
		os.WriteFile(filepath.Join(r.root, ".gitignore"), []byte("*\n"), 0o600),
		os.WriteFile(filepath.Join(work, "package.json"), []byte("{}\n"), 0o600),
		os.WriteFile(filepath.Join(work, ".npmrc"), settings, 0o600),
	); err != nil {
		return "", err
	}

	npm.Dir, npm.Inherit = work, true
	npm.Args = []string{"install", "--save-exact", "--global=false", "--prefer-online", "--no-audit", "--no-fund", "--loglevel=error", r.String()}
	if r.registry != "" {
		npm.Args = append(npm.Args, "--registry="+r.registry)
	}
	ctx, cancel := context.WithTimeout(ctx, installTime)
	defer cancel()
	if err := run(ctx, npm); err != nil {
		return "", fmt.Errorf("npm could not install %s: %w", r, err)
	}
	m, err := readManifest(work, r.name)
	if err = cmp.Or(err, os.Remove(filepath.Join(work, ".npmrc"))); err != nil {
		return "", err
	}
	if err := os.Rename(work, r.dir(m.Version)); err != nil && !exists(r.dir(m.Version)) {
		return "", err
	}
	s.installed[r] = m.Version
	return m.Version, nil
}

// A manifest is a package.json.
type manifest struct {
	Version string         `json:"version"`
	Bin     jsontext.Value `json:"bin"` // a path, or paths by name
}

func readManifest(project, name string) (m manifest, err error) {
	text, err := os.ReadFile(filepath.Join(project, "node_modules", name, "package.json"))
	if err == nil {
		err = json.Unmarshal(text, &m, jsontext.AllowDuplicateNames(true))
	}
	if err == nil && !semver.IsValid("v"+m.Version) {
		err = fmt.Errorf("%s has no valid version", name)
	}
	return m, err
}

// script returns the file that npx would run.
func (c npxCall) script(version string) (string, error) {
	m, err := readManifest(c.dir(version), c.name)
	if err != nil {
		return "", err
	}
	var file string
	var bins map[string]string
	if json.Unmarshal(m.Bin, &bins) != nil && json.Unmarshal(m.Bin, &file) == nil {
		bins = map[string]string{path.Base(c.name): file}
	}
	file = bins[cmp.Or(c.bin, path.Base(c.name))]
	if files := slices.Compact(slices.Sorted(maps.Values(bins))); c.bin == "" && len(files) == 1 {
		file = files[0]
	}
	for _, candidate := range bins {
		if strings.HasSuffix(filepath.ToSlash(c.former), path.Join("node_modules", c.name, candidate)) {
			file = candidate
		}
	}
	if !filepath.IsLocal(file) {
		return "", fmt.Errorf("%s has no program called %s", c.name, cmp.Or(c.bin, path.Base(c.name)))
	}
	script := filepath.Join(c.dir(version), "node_modules", c.name, file)
	if !isNodeScript(script) {
		return "", fmt.Errorf("the program of %s is not a Node.js script; point the entry at %s, and run this again", c.name, script)
	}
	return script, nil
}

func isNodeScript(script string) bool {
	f, err := os.Open(script)
	if err != nil {
		return false
	}
	defer f.Close()
	first, _, _ := bufio.NewReader(f).ReadLine()
	if strings.HasPrefix(string(first), "#!") {
		return strings.Contains(string(first), "node")
	}
	return slices.Contains([]string{".js", ".mjs", ".cjs"}, filepath.Ext(script))
}
