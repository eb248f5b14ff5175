package server

import (
	"context"
	"errors"
	"fmt"

	"writ.example/writ/internal/console"
	"writ.example/writ/internal/mcp/logins"
	"writ.example/writ/internal/server/datadir"
	"writ.example/writ/internal/x/seal"
)

// startLogins gives the hosted servers people's logins. It refuses to start a node that could keep none for a server that wants them.
func (s *Server) startLogins(ctx context.Context, o Options) error {
	keys, missing := datadir.Home{Dir: o.Data, Database: o.Database}.EncryptionKeys(o.EncryptionKey)
	if missing != nil && !errors.Is(missing, datadir.ErrNoEncryptionKey) {
		return missing
	}
	for name, settings := range s.Config.Servers {
		if settings.OAuth != nil && missing != nil {
			return fmt.Errorf("servers.%s.oauth: %w", name, missing)
		}
	}
	s.Logins = logins.New(logins.Services{
		Store: s.Store, Hosts: s.Servers.Hosts, Log: o.Log,
		Keys: func() (*seal.Keys, error) { return keys, missing },
		Page: func() string { return s.PublicURL() + console.ConnectPath },
	})
	s.Servers.Logins = s.Logins
	// The node starts all the same, since the key may be lost for good.
	if unreadable, err := s.Logins.CountUnreadable(ctx); err != nil {
		return err
	} else if unreadable > 0 {
		o.Log.Error("some logins were encrypted with another key; give this node that one with --encryption-key, or those people have to connect again", "logins", unreadable)
	}
	// With the data directory's own key, a backup alone would no longer bring connected servers back.
	if o.EncryptionKey == "" {
		return nil
	}
	return s.Servers.EncryptWith(ctx, keys)
}
