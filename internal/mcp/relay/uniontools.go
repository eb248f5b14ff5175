package relay

import (
	"context"
	"hash/maphash"
	"time"

	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/upstream"
	"writ.example/writ/internal/x/rawjson"
)

// An offer is enough of what a union lists to tell when that has changed.
type offer struct {
	tools uint64
	// others covers the members that have prompts or resources.
	others uint64
}

var offerSeed = maphash.MakeSeed()

// offer calls each, if set, for every tool that the caller is offered.
func (r *roster) offer(ctx context.Context, d Directory, each func(name string, unnamed []byte)) offer {
	var tools, others maphash.Hash
	tools.SetSeed(offerSeed)
	others.SetSeed(offerSeed)
	for _, definition := range r.connectorTools {
		_, _ = tools.Write(definition) // it cannot fail
	}
	add := func(m *member, own, digest string, unnamed []byte) {
		name := r.nameOf(m.target.Name, own)
		_, _ = tools.WriteString(name)
		_, _ = tools.WriteString(digest)
		if each != nil {
			each(name, unnamed)
		}
	}
	for _, m := range r.members {
		if m.declares("prompts") || m.declares("resources") {
			_, _ = others.WriteString(m.target.ID)
		}
		if l := m.offered(ctx, d, r.edition); l != nil {
			for n, unnamed := range l.unnamed() {
				if t := l.tools[l.valid[n].Name]; t.isOffered() {
					add(m, l.valid[n].Name, t.Digest, unnamed)
				}
			}
		} else if loginAdvice(m.failure()) != nil {
			add(m, connectName, "", ConnectTool(m.target.Name).JSON()[1:])
		}
	}
	return offer{tools.Sum64(), others.Sum64()}
}

// listTools gives all tools on one page, without those of the servers that have none to give just now.
func (v routing) listTools(ctx context.Context) {
	if v.x.Params.Text("cursor") != "" {
		v.x.refuse(jsonrpc.CodeInvalidParams, "this list has only one page")
		return
	}
	v.refresh(ctx, v.x.gate)
	type named struct {
		name    string
		unnamed []byte
	}
	var tools []named
	size := 0
	shown := v.offer(ctx, v.x.gate.(Directory), func(name string, unnamed []byte) {
		tools, size = append(tools, named{name, unnamed}), size+len(`,{"name":"",`)+len(name)+len(unnamed)
	})
	// A list that has come meanwhile has to be announced.
	v.with(func() { v.shown, v.stirred = &shown, true })
	list := rawjson.Array(v.connectorTools...)
	list = append(make([]byte, 0, len(list)+size), list[:len(list)-1]...)
	for _, t := range tools {
		if len(list) > 1 {
			list = append(list, ',')
		}
		list = append(append(append(append(list, `{"name":"`...), t.name...), `",`...), t.unnamed...)
	}
	v.reply(ctx, v.uncached(nil).With("tools", append(list, ']')))
}

// callTool hands a call to its server under the server's own name for the tool, which is what rules see.
func (v routing) callTool(ctx context.Context) {
	name := v.x.Params.Text("name")
	if !v.taken[name] {
		if m, own := v.find(name, func(m *member) []string { return m.toolNames(ctx, v.x.gate) }); m != nil {
			m.hand(ctx, v.x, v.x.WithParam("name", rawjson.Quote(own)), nil)
			return
		}
		// To the caller, a server that it may not use has no tools.
		if server, _ := v.split(name); server != "" && v.x.gate.(Directory).Denies(server) {
			v.x.refuse(jsonrpc.CodeInvalidParams, "unknown tool %.128q", name)
			return
		}
	}
	v.connectors.hand(ctx, v.x, v.x.Message, nil)
}

// toolNames asks the server only if it has never listed, since the call may be after the outcome of a write that keeps it busy.
func (m *member) toolNames(ctx context.Context, gate Gate) (names []string) {
	g, err := m.open(ctx)
	if err != nil {
		return []string{connectName}
	}
	l := m.tools.shelf(g.host).latest.Load()
	if l == nil {
		if l, err = m.list(upstream.Browsing(ctx), gate, g.host, time.Time{}, nil); err != nil {
			return []string{connectName}
		}
	}
	for _, t := range l.valid {
		names = append(names, t.Name)
	}
	return append(names, connectName)
}
