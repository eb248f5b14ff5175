package gateway

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector/mcpconn"
	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/mcp/upstream"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/x/invalid"
)

// Server returns a hosted server for the relay.
func (g *Gateway) Server(caller identity.Caller, name string) (*mcpconn.Host, error) {
	if err := Permit(caller, identity.ScopePropose); err != nil {
		return nil, err
	}
	if host := g.servers.Host(caller.Tenant, name); host != nil {
		return host, nil
	}
	return nil, action.Errorf(action.CodeServerNotFound, "this gateway hosts no server named %.128q", name)
}

// Servers lists the hosted servers, and the definitions of any server's tools that wait for a person.
func (g *Gateway) Servers(ctx context.Context, caller identity.Caller) (hosted []action.Server, _ []action.ToolChange, _ error) {
	if err := Permit(caller, identity.ScopeRead); err != nil {
		return nil, nil, err
	}
	for _, host := range g.servers.Hosts(caller.Tenant) {
		hosted = append(hosted, host.Server)
	}
	changes, err := g.pins.Changes(ctx, caller.Tenant)
	return hosted, changes, err
}

// AcceptTool pins a changed or added definition, which the caller names by its digest.
func (g *Gateway) AcceptTool(caller identity.Caller, serverID, tool, digest string) error {
	if err := Permit(caller, identity.ScopeApprove); err != nil {
		return err
	}
	return g.pins.Accept(caller.Tenant, caller.Principal, serverID, tool, digest)
}

// Catalog lists what can be proposed. A hosted server that cannot be reached is left out.
func (g *Gateway) Catalog(ctx context.Context, caller identity.Caller) ([]action.Operation, error) {
	if err := Permit(caller, identity.ScopeRead); err != nil {
		return nil, err
	}
	c, hosts := g.config.Load(), g.servers.Hosts(caller.Tenant)
	lists := make([][]action.Operation, len(hosts))
	var listing sync.WaitGroup
	for n, host := range hosts {
		listing.Go(func() {
			var err error
			if lists[n], err = (mcpconn.Connector{Settings: c.Server(host.Server.Name), Pins: g.pins, Host: host}).Operations(ctx, caller.Tenant); err != nil {
				g.log.Warn("a server is left out of the catalog", "error", err)
			}
		})
	}
	listing.Wait()
	return append(c.Connectors.Operations(), slices.Concat(lists...)...), nil
}

// Operations lists what the connectors offer. Unlike [Gateway.Catalog] it asks no server.
func (g *Gateway) Operations() []action.Operation { return g.config.Load().Connectors.Operations() }

// Discover connects to a server that an admin names, lists all that it offers, and disconnects.
func (g *Gateway) Discover(ctx context.Context, caller identity.Caller, name string, spec mcpconn.Config) (*upstream.Description, error) {
	if err := Permit(caller, identity.ScopeMCPAdmin); err != nil {
		return nil, err
	}
	settings, err := g.discoverable(name, spec)
	if err != nil {
		return nil, err
	}
	options := g.discovery
	options.Log = g.log.With("server", name)
	description, err := settings.Describe(ctx, options)
	if errors.Is(err, mcpconn.ErrPrivateAddress) {
		return nil, invalid.Under(err, "url")
	}
	if err != nil {
		return nil, action.Errorf(action.CodeServerUnavailable, "%v", err)
	}
	return description, nil
}

func (g *Gateway) discoverable(name string, spec mcpconn.Config) (*mcpconn.Settings, error) {
	if spec.URL == "" && spec.Command == "" {
		return nil, invalid.Errorf("url", "give a url or a command")
	}
	spec.AllowPlainHTTP = g.config.Load().Discovery.AllowPlainHTTP
	settings, err := mcpconn.NewSettings(name, spec, nil)
	if err != nil {
		return nil, err
	}
	return settings, invalid.Under(settings.Check(g.discovery.Guard), "command")
}

// Connect is Discover, and then hosts the server for the caller's tenant, also after a restart.
func (g *Gateway) Connect(ctx context.Context, caller identity.Caller, name string, spec mcpconn.Config) (*upstream.Description, error) {
	if err := Permit(caller, identity.ScopeMCPAdmin); err != nil {
		return nil, err
	}
	if g.config.Load().Server(name).IsHosted() {
		return nil, invalid.Errorf("name", "writ.yaml has a server of that name")
	}
	description, err := g.Discover(ctx, caller, name, spec)
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	return description, g.setConnected(caller, store.ConnectedServer{Tenant: caller.Tenant, Name: name, Spec: encoded}, evidence.ServerConnected)
}

// Disconnect removes a server that Connect added. It is no error if there is none.
func (g *Gateway) Disconnect(caller identity.Caller, name string) error {
	var check action.Checker
	check.Length("name", name, 1, 128)
	if err := cmp.Or(Permit(caller, identity.ScopeMCPAdmin), check.Err()); err != nil {
		return err
	}
	return g.setConnected(caller, store.ConnectedServer{Tenant: caller.Tenant, Name: name}, evidence.ServerRemoved)
}

func (g *Gateway) setConnected(caller identity.Caller, server store.ConnectedServer, event evidence.Event) error {
	err := g.store.Update(func(tx *store.Tx) error {
		tx.SetConnectedServer(server)
		_, err := tx.Log(evidence.Entry{Event: event, Tenant: caller.Tenant, Actor: caller.Principal, Detail: map[string]string{"server": server.Name}})
		return err
	})
	if err != nil {
		return err
	}
	return g.CatchUp(context.Background())
}

func (g *Gateway) host(server store.ConnectedServer) error {
	var spec mcpconn.Config
	if err := json.Unmarshal(server.Spec, &spec); err != nil {
		return err
	}
	settings, err := g.discoverable(server.Name, spec)
	if err == nil {
		g.servers.Set(server.Tenant, server.Name, settings, g.discovery)
	}
	return err
}

// hostConnected hosts just the servers that are connected. One that today's guards refuse does not stop the others.
func (g *Gateway) hostConnected(ctx context.Context) error {
	servers, err := g.store.ConnectedServers(ctx)
	if err != nil {
		return err
	}
	hosted := map[[2]string]string{}
	for _, server := range servers {
		key := [2]string{server.Tenant, server.Name}
		if hosted[key] = string(server.Spec); g.connected[key] == hosted[key] {
			continue
		}
		if err := g.host(server); err != nil {
			g.log.Error("a connected server is not hosted", "server", server.Name, "error", err)
			g.servers.Set(server.Tenant, server.Name, nil, g.discovery)
			delete(hosted, key)
		}
	}
	for key := range g.connected {
		if hosted[key] == "" {
			g.servers.Set(key[0], key[1], nil, g.discovery)
		}
	}
	g.connected = hosted
	return nil
}
