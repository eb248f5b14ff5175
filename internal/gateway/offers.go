package gateway

import (
	"context"
	"slices"
	"strings"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector/mcpconn"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/mcp/protocol"
	"writ.example/writ/internal/policy"
)

// An Offer is an operation, and what can be said of it before its arguments are known.
type Offer struct {
	action.Operation
	readOnly bool
	// Unreachable is set on a tool that is known only from its pin, since its server does not answer.
	Unreachable bool
	// Stopped says that a kill switch stops it.
	Stopped bool
	// HasRule says that a rule may apply to it, and RuledOut that one denies it whatever its arguments.
	HasRule, RuledOut bool
}

// Config returns the configuration that is in force.
func (g *Gateway) Config() *config.Config { return g.config.Load() }

// Offers is [Gateway.Catalog] as it stands for one caller, who would make the claims in an envelope.
func (g *Gateway) Offers(ctx context.Context, caller identity.Caller, claims action.Envelope) (offers []Offer, _ error) {
	operations, err := g.Catalog(ctx, caller)
	if err != nil {
		return nil, err
	}
	for _, op := range operations {
		offers = append(offers, Offer{Operation: op})
	}
	c := g.config.Load()
	for _, host := range g.servers.Hosts(caller.Tenant) {
		if offers, err = g.addPinned(ctx, c, caller.Tenant, host, offers); err != nil {
			return nil, err
		}
	}
	switches, err := g.store.KillSwitches(ctx, caller.Tenant)
	for n := range offers {
		o := &offers[n]
		// With no arguments at all, a rule that depends on them gives an error instead of an answer.
		claims.EffectType, claims.Destination, claims.Tool, claims.Args = o.EffectType, o.Destination, o.Tool, nil
		o.Stopped = (&action.Action{Tenant: caller.Tenant, Envelope: claims}).StoppedBy(switches) != nil
		_, verdicts := c.Policy.Explain(policy.Facts{Principal: caller.Principal, Profile: caller.Profile, Tenant: caller.Tenant, Envelope: claims, ReadOnly: o.readOnly, Now: time.Now()})
		// A destination with {placeholders} stands for many, of which a rule may deny only some.
		binding := c.Mode(o.Destination) != action.Observe && !strings.Contains(o.Destination, "{")
		for _, verdict := range verdicts {
			o.HasRule = o.HasRule || verdict.Matched || verdict.Error != ""
			o.RuledOut = o.RuledOut || binding && verdict.Matched && !verdict.Capped && verdict.Effect == action.Deny
		}
	}
	return offers, err
}

// addPinned marks a hosted server's reads, and adds its tools if the catalog had to leave them out.
func (g *Gateway) addPinned(ctx context.Context, c *config.Config, tenant string, host *mcpconn.Host, offers []Offer) ([]Offer, error) {
	destination, settings := action.ServerScheme+host.Server.Name, c.Server(host.Server.Name)
	listed := slices.ContainsFunc(offers, func(o Offer) bool { return o.Destination == destination })
	pins, _, err := g.store.Pins(ctx, tenant, host.Server.ID, "")
	for _, pin := range pins {
		tool, err := protocol.ParseTool(pin.Definition)
		if err != nil || pin.Withheld {
			continue
		}
		n := slices.IndexFunc(offers, func(o Offer) bool { return o.Destination == destination && o.Tool == tool.Name })
		if n < 0 && !listed {
			n, offers = len(offers), append(offers, Offer{Unreachable: true, Operation: settings.Recipes[tool.Name].Operation(host.Server.Name, tool)})
		}
		if n >= 0 {
			offers[n].readOnly = settings.IsRead(tool.Name, tool.ReadOnly)
		}
	}
	return offers, err
}
