package hosting

import (
	"fmt"

	"writ.example/writ/internal/connector/mcpconn"
	"writ.example/writ/internal/identity"
)

// Usable returns the hosted servers that the caller may use, and the names of all its tenant's. Leaving one out is no denial, and is not logged.
func (s *Servers) Usable(caller identity.Caller) (usable []*mcpconn.Host, names []string) {
	c := s.config()
	for _, host := range s.registry.Hosts(caller.Tenant) {
		names = append(names, host.Target.Name)
		if !rulesOutServer(c, caller, host) {
			usable = append(usable, s.Logins.OfPerson(host, caller.Tenant, caller.Owner))
		}
	}
	return usable, names
}

// Edition returns a text that changes whenever the caller may have got other servers, or other verdicts on their tools.
func (s *Servers) Edition(caller identity.Caller) string {
	if c := s.config(); s.counted.Load() != c {
		s.changes.Add(1) // it is in force a moment before CatchUp is called
		s.counted.Store(c)
	}
	return fmt.Sprintf("%d %t %q %q", s.changes.Load(), caller.Oversees(), caller.Owner, caller.Groups)
}
