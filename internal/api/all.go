package api

import (
	"errors"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/gateway"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/mcp/relay"
	"writ.example/writ/internal/mcp/typedtools"
)

// allTools serves every hosted server and connector that the caller may use, as one server.
func (a *API) allTools() func(*request, []byte) error {
	a.fronts.all = relay.ForAll(a.log, &typedtools.Source{}).NewHTTPFront()
	return func(r *request, body []byte) error {
		if err := gateway.Permit(r.caller, identity.ScopePropose); err != nil {
			return err
		}
		visit := a.visitOf(r, body)
		visit.Gate = directory{visit.Gate, a, r.caller}
		a.fronts.all.Serve(r.response, r.Request, visit)
		return nil
	}
}

// A directory is a [relay.Directory].
type directory struct {
	relay.Gate
	api    *API
	caller identity.Caller
}

func (d directory) Edition() string { return d.api.hosting.Edition(d.caller) }

func (d directory) Servers() (usable []*relay.Relay, names []string) {
	hosts, names := d.api.hosting.Usable(d.caller)
	for _, host := range hosts {
		usable = append(usable, d.api.fronts.of(host).Relay())
	}
	return usable, names
}

func (d directory) Denies(server string) bool {
	_, err := d.api.hosting.Host(d.caller, server)
	refusal, refused := errors.AsType[*action.Error](err)
	return refused && refusal.Code == action.CodeDenied
}
