package relay_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/client"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/mcp/relay"
	"writ.example/writ/internal/mcp/spawn"
	"writ.example/writ/internal/mcp/upstream"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
	"writ.example/writ/toolset"
)

func TestMain(m *testing.M) {
	mcptest.Main()
	os.Exit(m.Run())
}

// serverName has a space and a slash, as hosts' names may.
const serverName = "team docs/2"

const allowAll = `policy: {rules: [{name: all, when: "true", effect: allow}]}` + "\n"

// A rig is a gateway and a scripted server, with the relay in one of its four placements.
type rig struct {
	*Gateway
	t             *testing.T
	server        *mcptest.Server
	hosted, child bool
	// wait is how long a write may keep the next host waiting.
	wait time.Duration
	// account is that of the next wrapped server.
	account string
	// down makes the gateway unreachable for a wrapped relay.
	down sync.RWMutex
}

func everywhere(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	for _, placement := range []string{"wrapped child", "wrapped url", "hosted child", "hosted url"} {
		t.Run(placement, func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, placement))
		})
	}
}

func newRig(t *testing.T, placement string) *rig {
	server := mcptest.NewServer(t)
	return &rig{
		Gateway: New(t, ""), t: t, server: server, wait: Patience,
		hosted: strings.Contains(placement, "hosted"), child: strings.Contains(placement, "child"),
	}
}

// configure puts rules in force, and settings for the server, which are members of a YAML flow mapping.
func (r *rig) configure(rules string, settings ...string) {
	r.t.Helper()
	if command := r.server.Command; r.hosted && r.child {
		settings = append(settings, fmt.Sprintf("command: %q, args: [%q, %q]", command[0], command[1], command[2]))
	} else if r.hosted {
		settings = append(settings, fmt.Sprintf("url: %q", r.server.URL))
	}
	r.WriteConfig(fmt.Sprintf("%sservers:\n  %q: {%s}\n", rules, serverName, strings.Join(settings, ", ")))
	r.restartGateway() // quicker than waiting for the reload
}

func (r *rig) path() string { return "/mcp/servers/" + url.PathEscape(serverName) }

// Send lets a wrapped relay follow the gateway across restarts.
func (r *rig) Send(ctx context.Context, request toolset.Request) (toolset.Response, error) {
	if !r.down.TryRLock() {
		return toolset.Response{}, toolset.ErrUnreachable
	}
	gateway, err := toolset.NewClient(r.URL, toolset.ClientOptions{APIKey: r.Agent.Key, Transport: http.DefaultTransport})
	r.down.RUnlock()
	if err != nil {
		return toolset.Response{}, err
	}
	return gateway.Send(ctx, request)
}

func (r *rig) restartGateway() {
	r.down.Lock()
	defer r.down.Unlock()
	r.Stop()
	r.Start()
}

// dial returns a new host that has said nothing yet.
func (r *rig) dial() *mcptest.Host {
	if r.hosted {
		return mcptest.NewHTTPHost(r.t, r.URL+r.path()+"?wait="+r.wait.String(), r.Agent.Key)
	}
	endpoint := upstream.Endpoint{URL: r.server.URL}
	if r.child {
		endpoint = upstream.Endpoint{Command: spawn.Command{Path: r.server.Command[0], Args: r.server.Command[1:]}}
	}
	target := endpoint.Target(serverName)
	target.Account = r.account
	log := slog.New(slog.NewTextHandler(&r.Log, nil)).With("server", serverName)
	wrap := relay.ForServer(target, endpoint, upstream.Options{Guard: spawn.FromEnvironment(), Log: log}, false)
	in, toRelay := io.Pipe()
	fromRelay, out := io.Pipe()
	ended, wait := make(chan struct{}), r.wait
	go func() {
		defer close(ended)
		defer out.Close()
		_ = wrap.ServeStdio(r.t.Context(), r.t.Context(), client.Gate{Client: &client.Client{Gateway: r}}, wait, in, out)
	}()
	r.t.Cleanup(func() { <-ended })
	return mcptest.NewStdioHost(r.t, toRelay, fromRelay)
}

func (r *rig) connect() *mcptest.Host { return r.dial().Greet("{}") }

func (r *rig) stateless() *mcptest.Host {
	h := r.dial()
	h.Stateless = true
	return h
}

// impatient returns a host whose writes are answered at once if they have to wait.
func (r *rig) impatient() *mcptest.Host {
	defer func(wait time.Duration) { r.wait = wait }(r.wait)
	r.wait = time.Millisecond
	return r.connect()
}

func (r *rig) actions() []*wire.Action {
	var list wire.List
	r.Alice.Do("GET", "/v1/actions", nil).Want(200).Decode(&list)
	return list.Actions
}

// newest waits until the newest action is in a state.
func (r *rig) newest(state action.State) (a *wire.Action) {
	r.t.Helper()
	Eventually(r.t, "the newest action is "+string(state), func() bool {
		if all := r.actions(); len(all) > 0 {
			a = all[0]
		}
		return a != nil && a.State == state
	})
	return a
}

func (r *rig) approve(a *wire.Action) {
	r.t.Helper()
	r.Alice.Do("POST", "/v1/actions/"+a.RunID+"/approve", a.Binding()).Want(200)
}

func (r *rig) wantCalls(tool string, n int) {
	r.t.Helper()
	Equal(r.t, "the calls of "+tool, len(r.server.Received(tool)), n)
}

// stall has the server hold each call of a tool until release is called.
func (r *rig) stall(tool string) (arrived func() *mcptest.Request, release func()) {
	calls, released := make(chan *mcptest.Request, 16), make(chan struct{})
	r.server.On(tool, func(call *mcptest.Request) {
		calls <- call
		<-released
		call.Text("finished")
	})
	release = sync.OnceFunc(func() { close(released) })
	r.t.Cleanup(release)
	return func() *mcptest.Request { return <-calls }, release
}

func text(response string) string { return Field(response, "result.content.0.text") }

// refused checks that a response is an isError result that holds the parts, and does not say how to approve.
func refused(t *testing.T, response string, parts ...string) {
	t.Helper()
	Equal(t, "isError of "+response, Field(response, "result.isError"), "true")
	Contains(t, text(response), parts...)
	Lacks(t, response, "writ approve", "/approve", "structuredContent")
}
