package hosting

import (
	"cmp"
	"context"
	"sync"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector/mcpconn"
	"writ.example/writ/internal/gateway"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/mcp/oauth"
	"writ.example/writ/internal/mcp/upstream"
	"writ.example/writ/internal/x/await"
	"writ.example/writ/internal/x/clip"
)

const (
	// findingAge is how long a request's end stands for a server's health.
	findingAge = 2 * time.Second
	// checkWait is how long a person waits for probes. One that takes longer goes on, for up to probeTimeout.
	checkWait    = 5 * time.Second
	probeTimeout = 20 * time.Second
	// maxStarting bounds the children that probes have at once.
	maxStarting = 4
)

// Check asks the caller's servers whether they work, so that [Servers.List] can say. It starts a command only if that has failed, or has never run.
func (s *Servers) Check(ctx context.Context, caller identity.Caller) {
	if gateway.Permit(caller, identity.ScopeRead) != nil {
		return
	}
	var probes sync.WaitGroup
	for _, host := range s.hostsFor(s.config(), caller) {
		last, pool := host.Options.Health.Last(), host.Options.Pool
		if time.Since(last.At) < findingAge || pool != nil && last.Trouble == "" && pool.HasWorked() {
			continue
		}
		probes.Go(func() {
			_, _, _ = s.probes.Do(host.Target.ID, func() (any, error) { s.probe(host); return nil, nil }) // what it finds is in the host's health
		})
	}
	ctx, cancel := context.WithTimeout(ctx, checkWait)
	defer cancel()
	await.Group(ctx, &probes)
}

func (s *Servers) probe(host *mcpconn.Host) {
	if host.Options.Pool != nil {
		if s.starting.Acquire(host.Retired, 1) != nil {
			return
		}
		defer s.starting.Release(1)
	}
	ctx, cancel := context.WithTimeout(host.Retired, probeTimeout)
	defer cancel()
	defer time.AfterFunc(checkWait-time.Second, func() { host.Options.Health.Found("it is slow to answer, or does not") }).Stop()
	if server, wantsLogin := host.Endpoint.Credential.(*oauth.Server); wantsLogin {
		var trouble string
		if err := server.Probe(ctx); err != nil {
			trouble = clip.Text(host.Options.Secrets.Scrub(err.Error()), 300)
		}
		host.Options.Health.Found(trouble)
	} else if client, err := upstream.Connect(ctx, host.Endpoint, host.Options); err == nil {
		defer client.Close()
		_, _ = client.Ask(ctx, client.Voice, "tools/list", nil) // the handshake may have come from memory
	}
}

// describe returns a server with its health.
func describe(host *mcpconn.Host) action.HostedServer {
	listed, last, pool := host.Describe(), host.Options.Health.Last(), host.Options.Pool
	listed.Trouble = cmp.Or(listed.Trouble, last.Trouble)
	if !last.At.IsZero() {
		listed.SeenAt = action.Time(last.At.UnixMilli())
	}
	if pool != nil {
		listed.Processes, listed.Shared = pool.Running(), pool.Shared
	}
	switch {
	case listed.Trouble != "":
		listed.Status = action.ServerFailing
	case pool != nil && listed.Processes == 0 && pool.HasWorked():
		listed.Status = action.ServerIdle
	case last.At.IsZero():
		listed.Status = action.ServerUnknown
	default:
		listed.Status = action.ServerUp
	}
	return listed
}
