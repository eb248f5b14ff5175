package e2e

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"

	"writ.example/writ/internal/host/hostconfig"
	. "writ.example/writ/internal/writtest/expect"
)

// TestInit runs the transcripts in testdata/init, each with a home of its own. In them $SERVERS is the directory of
// the real servers, and $REMOTE an HTTP server: /mcp wants the key in $KEY, /login a login,
// which anybody gets, /late lists its tools without one, and /sse is of the old kind.
//
//	publish NAME VERSION FILE    put a package with one program into the npm registry
//	publish-privately ...        the same, into the registry at $PRIVATE
//	downloads N                  check how many packages npm has downloaded
//	fill FILE...                 replace @NAME@ in files with that variable
//	swap FILE OLD NEW            edit a file
//	nowhere TEXT                 check that neither the last output nor any file holds a text
//	call SERVER [TOOL ARGS]...   call tools in one session, as the first host with that server would
//	call-and-approve ...         the same, while a person approves the one call that is held
func TestInit(t *testing.T) {
	t.Parallel()
	node(t)
	for _, program := range []string{"npm", "git"} {
		if _, err := exec.LookPath(program); err != nil {
			Missing(t, "install "+program)
		}
	}
	servers, err := filepath.Abs("node/node_modules/@modelcontextprotocol")
	Check(t, err)
	remote := httptest.NewServer(remoteServer("open sesame"))
	t.Cleanup(remote.Close)

	type registryKey struct{}
	type privateKey struct{}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/init",
		Setup: func(env *testscript.Env) error {
			packages, own := &npmRegistry{}, &npmRegistry{}
			server, private := httptest.NewServer(packages), httptest.NewServer(own)
			env.Values[registryKey{}], env.Values[privateKey{}] = packages, own
			for name, value := range map[string]string{
				"PATH": bin + string(filepath.ListSeparator) + os.Getenv("PATH"), "HOME": env.WorkDir,
				"XDG_DATA_HOME": filepath.Join(env.WorkDir, ".data"), "XDG_CONFIG_HOME": filepath.Join(env.WorkDir, ".config"),
				"npm_config_registry": server.URL, "npm_config_update_notifier": "false", "npm_config_audit": "false",
				"npm_config_prefix": filepath.Join(env.WorkDir, ".global"), "PRIVATE": private.URL, "NODE_COMPILE_CACHE": os.Getenv("NODE_COMPILE_CACHE"),
				"DBUS_SESSION_BUS_ADDRESS": "unix:path=" + filepath.Join(env.WorkDir, "no-bus"), // the real desktop is left in peace
				"SERVERS":                  servers, "REMOTE": remote.URL, "KEY": "open sesame",
			} {
				env.Setenv(name, value)
			}
			env.Defer(func() {
				server.Close()
				private.Close()
				_ = command("writ", env.Vars, "stop").Run() // most scripts leave none running
			})
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"publish": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Value(registryKey{}).(*npmRegistry).publish(npmPackage{args[0], args[1], ts.ReadFile(args[2])})
			},
			"publish-privately": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Value(privateKey{}).(*npmRegistry).publish(npmPackage{args[0], args[1], ts.ReadFile(args[2])})
			},
			"downloads": func(ts *testscript.TestScript, _ bool, args []string) {
				if got := fmt.Sprint(ts.Value(registryKey{}).(*npmRegistry).downloaded()); got != args[0] {
					ts.Fatalf("npm has downloaded %s packages", got)
				}
			},
			"fill": func(ts *testscript.TestScript, _ bool, files []string) {
				for _, file := range files {
					text := regexp.MustCompile(`@[A-Z]+@`).ReplaceAllStringFunc(ts.ReadFile(file), func(name string) string { return ts.Getenv(strings.Trim(name, "@")) })
					ts.Check(os.WriteFile(ts.MkAbs(file), []byte(text), 0o600))
				}
			},
			"swap": func(ts *testscript.TestScript, _ bool, args []string) {
				before, after, found := strings.Cut(ts.ReadFile(args[0]), args[1])
				if !found {
					ts.Fatalf("%s is not in the file", args[1])
				}
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(before+args[2]+after), 0o600))
			},
			"nowhere":          nowhere,
			"call":             func(ts *testscript.TestScript, _ bool, args []string) { callAsHost(ts, args, false) },
			"call-and-approve": func(ts *testscript.TestScript, _ bool, args []string) { callAsHost(ts, args, true) },
		},
	})
}

func nowhere(ts *testscript.TestScript, _ bool, args []string) {
	if strings.Contains(ts.ReadFile("stdout")+ts.ReadFile("stderr"), args[0]) {
		ts.Fatalf("it was printed")
	}
	ts.Check(filepath.WalkDir(ts.Getenv("WORK"), func(path string, file fs.DirEntry, err error) error {
		if err == nil && file.Type().IsRegular() && strings.Contains(ts.ReadFile(path), args[0]) {
			return fmt.Errorf("it is in %s", path)
		}
		return err
	}))
}

func callAsHost(ts *testscript.TestScript, args []string, approve bool) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var env []string
	for _, name := range []string{
		"PATH", "HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "DBUS_SESSION_BUS_ADDRESS",
		"npm_config_registry", "npm_config_update_notifier", "npm_config_audit", "npm_config_prefix", "NODE_COMPILE_CACHE",
	} {
		env = append(env, name+"="+ts.Getenv(name))
	}
	x := findEntry(ts, args[0])
	cmd := exec.Command(x.Command, x.Args...)
	if x.Command == "writ" {
		cmd = command("writ", nil, x.Args...)
	}
	cmd.Dir, cmd.Env = x.Dir, slices.Clone(env)
	for name, value := range x.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "host"}, nil).Connect(ctx, &mcp.CommandTransport{Command: cmd}, nil)
	ts.Check(err)
	defer session.Close()

	if approve { // a key stands in for the terminal
		key, err := command("writ", env, "keys", "create", "alice", "--role", "approver").Output()
		ts.Check(err)
		env = append(env, "WRIT_API_KEY="+string(key))
	}
	approved := make(chan error, 1)
	go func() {
		for approve && ctx.Err() == nil {
			waiting, _ := command("writ", env, "approve", "--json").Output()
			if match := regexp.MustCompile(`"runId": "([^"]+)"`).FindSubmatch(waiting); match != nil {
				approved <- command("writ", env, "approve", "--yes", string(match[1])).Run()
				return
			}
		}
		approved <- ctx.Err()
	}()
	for pair := range slices.Chunk(args[1:], 2) {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: pair[0], Arguments: jsontext.Value(pair[1])})
		ts.Check(err)
		text := result.Content[0].(*mcp.TextContent).Text
		if fmt.Fprintln(ts.Stdout(), text); result.IsError {
			ts.Fatalf("%s failed: %s", pair[0], text)
		}
	}
	ts.Check(<-approved)
}

func findEntry(ts *testscript.TestScript, name string) *hostconfig.Expanded {
	m := hostconfig.Machine{OS: runtime.GOOS, Home: ts.Getenv("HOME"), Dir: ts.MkAbs("."), Getenv: ts.Getenv}
	for _, l := range m.Find() {
		file, err := hostconfig.Read(l)
		ts.Check(err)
		for _, e := range file.Entries {
			if e.Name() == name {
				x, err := m.Expand(e, e.Launch)
				ts.Check(err)
				return x
			}
		}
	}
	ts.Check(errors.New("no host has that server"))
	return nil
}

func remoteServer(key string) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "tracker"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "file_bug"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "filed"}}}, nil, nil
	})
	serve := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	old := mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server }, nil)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch given := r.Header.Get("Authorization"); {
		case r.URL.Path == "/sse":
			if r.Method == http.MethodPost && !r.URL.Query().Has("sessionid") {
				http.Error(w, "use GET", http.StatusMethodNotAllowed)
				return
			}
			old.ServeHTTP(w, r)
		case r.URL.Path == "/register" || r.URL.Path == "/token":
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"client_id": "anybody", "access_token": %q, "token_type": "Bearer"}`, key)
		case r.URL.Path == "/authorize":
			http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=any&state="+r.FormValue("state"), http.StatusFound)
		case given != "Bearer "+key && r.URL.Path != "/late":
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "unknown key: "+given, http.StatusUnauthorized)
		default:
			serve.ServeHTTP(w, r)
		}
	})
}

type npmPackage struct{ name, version, program string }

// An npmRegistry serves the packages that a script publishes. The last version is the latest.
type npmRegistry struct {
	mu        sync.Mutex
	packages  []npmPackage
	downloads int
}

func (n *npmRegistry) publish(p npmPackage) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.packages = append(n.packages, p)
}

func (n *npmRegistry) downloaded() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.downloads
}

func (n *npmRegistry) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	n.mu.Lock()
	defer n.mu.Unlock()
	var versions []string
	var latest npmPackage
	for _, p := range n.packages {
		manifest := fmt.Sprintf(`"name": %q, "version": %q, "bin": {"serve": "main.mjs"}`, p.name, p.version)
		switch tarball := fmt.Sprintf("/%s/-/%s.tgz", p.name, p.version); r.URL.Path {
		case tarball:
			n.downloads++
			zipped := gzip.NewWriter(w)
			archive := tar.NewWriter(zipped)
			for name, text := range map[string]string{"package.json": "{" + manifest + "}", "main.mjs": p.program} {
				_ = archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(text))})
				fmt.Fprint(archive, text)
			}
			_ = errors.Join(archive.Close(), zipped.Close()) // npm will say if it is cut short
			return
		case "/" + p.name:
			versions, latest = append(versions, fmt.Sprintf(`%q: {%s, "dist": {"tarball": "http://%s%s"}}`, p.version, manifest, r.Host, tarball)), p
		}
	}
	if versions == nil {
		http.NotFound(w, r)
		return
	}
	fmt.Fprintf(w, `{"name": %q, "dist-tags": {"latest": %q}, "versions": {%s}}`, latest.name, latest.version, strings.Join(versions, ","))
}
