package store

import (
	"context"
	"database/sql"
)

// A ConnectedServer is an MCP server that an admin added over HTTP.
type ConnectedServer struct {
	Tenant, Name string
	// Spec is JSON, and may hold the server's credentials.
	Spec []byte
}

// ConnectedServers returns those of all tenants.
func (s *Store) ConnectedServers(ctx context.Context) (servers []ConnectedServer, err error) {
	err = s.reads.Each(ctx, `SELECT tenant, name, spec FROM connected_servers`, nil, func(rows *sql.Rows) error {
		var server ConnectedServer
		err := rows.Scan(&server.Tenant, &server.Name, &server.Spec)
		servers = append(servers, server)
		return err
	})
	return servers, err
}

// SetConnectedServer adds or replaces a server. With a nil Spec it removes it.
func (tx *Tx) SetConnectedServer(server ConnectedServer) {
	tx.Exec(`DELETE FROM connected_servers WHERE tenant = $1 AND name = $2`, server.Tenant, server.Name)
	if server.Spec != nil {
		tx.Exec(`INSERT INTO connected_servers (tenant, name, spec) VALUES ($1, $2, $3)`, server.Tenant, server.Name, server.Spec)
	}
}
