// Package pins remembers the tool definitions that each MCP server showed first,
// and withholds any that it changes or adds until a person accepts them.
package pins

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/mcp/protocol"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/internal/x/schemas"
	"writ.example/writ/receipt"
)

// Pins is safe for concurrent use.
type Pins struct {
	store *store.Store
	// trusted caches pinned definitions, by [key]. Only Accept takes a pin away.
	trusted sync.Map
	// reviews is replaced whenever a verdict may have changed. Only the removal of a pin does that.
	reviews atomic.Pointer[reviews]
}

type key struct{ tenant, serverID, tool, digest string }

// New returns the pins in a store.
func New(s *store.Store) *Pins {
	p := &Pins{store: s}
	p.Forget()
	return p
}

func (p *Pins) review(ctx context.Context, tenant string, listing action.Listing) (_ []action.Verdict, names []string, _ error) {
	if len(listing.Tools) > action.MaxTools {
		return nil, nil, invalid.Errorf("tools", "a server may list at most %d tools", action.MaxTools)
	}
	shown, verdicts := make([]action.Pin, len(listing.Tools)), make([]action.Verdict, len(listing.Tools))
	taken := map[string]bool{}
	for n, definition := range listing.Tools {
		tool, err := protocol.ParseTool(definition)
		if err == nil && taken[tool.Name] {
			err = invalid.Errorf("name", "another tool has it")
		}
		if err != nil {
			return nil, nil, invalid.Under(err, "tools", strconv.Itoa(n))
		}
		taken[tool.Name], names = true, append(names, tool.Name)
		shown[n] = newPin(listing.Server, tool)
		shown[n].ShownTo = listing.Audience()
		verdicts[n] = action.Verdict{Digest: shown[n].Digest, ReadOnly: tool.ReadOnly}
	}

	// Most listings bring nothing new, and need no write.
	known, profileSeen, err := p.store.Pins(ctx, tenant, listing.Server.ID, listing.Profile)
	hasNews := len(compare(shown, known, profileSeen)) > 0 || len(reverted(listing, shown, known)) > 0
	if err == nil && (hasNews && !listing.Old || !profileSeen) {
		err = p.store.Update(func(tx *store.Tx) error { return p.record(tx, tenant, listing, shown) })
	}
	for n := range verdicts {
		verdicts[n].Withheld = shown[n].Withheld
	}
	return verdicts, names, err
}

func newPin(server action.Server, tool protocol.Tool) action.Pin {
	// ParseTool has checked the JSON, so these cannot fail.
	fields, _ := rawjson.ParseObject(tool.Definition)
	digest, _ := receipt.Digest(tool.Definition)
	schema, _ := receipt.Digest(fields.Get("inputSchema"))
	core := action.Sum(tool.Description, schema, strconv.FormatBool(tool.ReadOnly))
	return action.Pin{Server: server, Tool: tool.Name, Digest: digest, Core: core, Definition: tool.Definition}
}

// compare sets Withheld on each shown definition, and returns those that are not known yet.
//
// A server may list more tools, or more detail, to a more capable host. So the first
// list for each profile is trusted too, unless it contradicts what is known of a tool.
func compare(shown, known []action.Pin, profileSeen bool) (unknown []action.Pin) {
	byTool := map[string][]action.Pin{}
	for _, pin := range known {
		byTool[pin.Tool] = append(byTool[pin.Tool], pin)
	}
	for n := range shown {
		pin, versions := &shown[n], byTool[shown[n].Tool]
		if same := slices.IndexFunc(versions, func(v action.Pin) bool { return v.Digest == pin.Digest }); same >= 0 {
			pin.Withheld = versions[same].Withheld
			continue
		}
		agrees := len(versions) == 0 || slices.ContainsFunc(versions, func(v action.Pin) bool { return !v.Withheld && v.Core == pin.Core })
		pin.Withheld = profileSeen || !agrees
		unknown = append(unknown, *pin)
	}
	return unknown
}

// reverted returns the withheld definitions that a listing no longer has, although the same audience was shown them.
func reverted(listing action.Listing, shown, known []action.Pin) []action.Pin {
	audience := listing.Audience()
	return slices.DeleteFunc(slices.Clone(known), func(old action.Pin) bool {
		return !old.Withheld || old.ShownTo != audience && old.ShownTo != "" ||
			slices.ContainsFunc(shown, func(pin action.Pin) bool { return pin.Tool == old.Tool && pin.Withheld })
	})
}

func (p *Pins) record(tx *store.Tx, tenant string, listing action.Listing, shown []action.Pin) error {
	known, profileSeen, err := tx.Pins(tenant, listing.Server.ID, listing.Profile)
	if err != nil {
		return err
	}
	if !profileSeen {
		tx.AddProfile(tenant, listing.Server.ID, listing.Profile)
	}
	for _, pin := range compare(shown, known, profileSeen) {
		event := evidence.ToolPinned
		if pin.Withheld {
			event = evidence.ToolWithheld
			// A person is asked about the newest change only.
			removeIf(tx, tenant, known, func(old action.Pin) bool { return old.Tool == pin.Tool && old.Withheld })
			// If the earlier listing comes again, it has to be reviewed again. A removal is what tells other nodes.
			tx.RemovePin(tenant, pin)
			tx.AfterCommit(p.Forget)
		}
		tx.AddPin(tenant, pin)
		if err := logPin(tx, event, tenant, "", pin); err != nil {
			return err
		}
	}
	for _, pin := range reverted(listing, shown, known) {
		tx.RemovePin(tenant, pin)
		tx.AfterCommit(p.Forget)
		if err := logPin(tx, evidence.ToolReverted, tenant, "", pin); err != nil {
			return err
		}
	}
	return nil
}

func removeIf(tx *store.Tx, tenant string, pins []action.Pin, remove func(action.Pin) bool) {
	for _, pin := range pins {
		if remove(pin) {
			tx.RemovePin(tenant, pin)
		}
	}
}

func logPin(tx *store.Tx, event evidence.Event, tenant, actor string, pin action.Pin) error {
	detail := map[string]string{"server": pin.Server.Name, "serverId": pin.Server.ID, "tool": pin.Tool, "definitionDigest": pin.Digest}
	_, err := tx.Log(evidence.Entry{Event: event, Tenant: tenant, Actor: actor, Detail: detail})
	return err
}

// Changes lists the definitions that wait for a person.
func (p *Pins) Changes(ctx context.Context, tenant string) ([]action.ToolChange, error) {
	withheld, err := p.store.WithheldPins(ctx, tenant)
	changes := make([]action.ToolChange, len(withheld))
	for n, pin := range withheld {
		versions, err := p.store.ToolPins(ctx, tenant, pin.Server.ID, pin.Tool)
		if err != nil {
			return nil, err
		}
		changes[n].Pin = pin
		if pinned := slices.IndexFunc(versions, func(v action.Pin) bool { return !v.Withheld }); pinned >= 0 {
			changes[n].Pinned = versions[pinned].Definition
		}
	}
	return changes, err
}

// Forget empties the caches, after another node may have taken a pin away.
func (p *Pins) Forget() {
	p.trusted.Clear()
	p.reviews.Store(&reviews{byListing: map[listingKey]review{}})
}

// Accept pins a withheld definition, in place of those that it contradicts.
func (p *Pins) Accept(tenant, actor, serverID, tool, digest string) error {
	return p.decide(tenant, serverID, tool, digest, func(tx *store.Tx, pin action.Pin, known []action.Pin) error {
		removeIf(tx, tenant, known, func(old action.Pin) bool { return old.Tool == tool && (old.Withheld || old.Core != pin.Core) })
		pin.Withheld, pin.DeclinedBy, pin.SeenAt = false, "", 0
		tx.AddPin(tenant, pin)
		return logPin(tx, evidence.ToolAccepted, tenant, actor, pin)
	})
}

// Decline leaves a definition withheld, and asks nobody about it again. It can still be accepted.
func (p *Pins) Decline(tenant, actor, serverID, tool, digest string) error {
	return p.decide(tenant, serverID, tool, digest, func(tx *store.Tx, pin action.Pin, _ []action.Pin) error {
		tx.RemovePin(tenant, pin)
		pin.DeclinedBy = actor
		tx.AddPin(tenant, pin)
		return logPin(tx, evidence.ToolDeclined, tenant, actor, pin)
	})
}

func (p *Pins) decide(tenant, serverID, tool, digest string, change func(_ *store.Tx, withheld action.Pin, known []action.Pin) error) error {
	defer p.Forget()
	return p.store.Update(func(tx *store.Tx) error {
		known, _, err := tx.Pins(tenant, serverID, "")
		if err != nil {
			return err
		}
		n := slices.IndexFunc(known, func(pin action.Pin) bool { return pin.Tool == tool && pin.Digest == digest && pin.Withheld })
		if n < 0 {
			return action.Errorf(action.CodeChangeNotFound, "no such definition is waiting; it may have changed again")
		}
		return change(tx, known[n], known)
	})
}

// A Trusted tool is one whose definition is pinned.
type Trusted struct {
	protocol.Tool
	// Schema returns nil for one that Writ cannot compile. The server is then the only compare of arguments.
	Schema func() *schemas.Schema
}

// Trusted returns a tool by the digest of its definition, or refuses if that is not pinned.
func (p *Pins) Trusted(ctx context.Context, tenant, serverID, name, digest string) (*Trusted, error) {
	k := key{tenant, serverID, name, digest}
	if tool, ok := p.trusted.Load(k); ok {
		return tool.(*Trusted), nil
	}
	versions, err := p.store.ToolPins(ctx, tenant, serverID, name)
	if err != nil {
		return nil, err
	}
	n := slices.IndexFunc(versions, func(v action.Pin) bool { return v.Digest == digest && !v.Withheld })
	if n < 0 {
		return nil, action.Withheld(name)
	}
	tool, err := protocol.ParseTool(versions[n].Definition)
	if err != nil {
		return nil, err
	}
	trusted := &Trusted{Tool: tool, Schema: sync.OnceValue(func() *schemas.Schema {
		fields, _ := rawjson.ParseObject(tool.Definition)
		schema, _ := schemas.Compile(fields.Get("inputSchema"))
		return schema
	})}
	p.trusted.Store(k, trusted)
	return trusted, nil
}
