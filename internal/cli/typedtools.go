package cli

import (
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"writ.example/writ/internal/api/client"
	"writ.example/writ/internal/mcp/relay"
	"writ.example/writ/internal/mcp/typedtools"
	"writ.example/writ/internal/mcp/upstream"
)

// serveWithTypedTools serves a server's tools, and the connectors' operations beside them.
func serveWithTypedTools(cmd *cobra.Command, server *mcp.Server, c *client.Client, wait time.Duration) error {
	set := typedtools.New(server, c.Operations, upstream.Options{Log: newLogger(cmd)})
	leave, abort := relay.Signals(cmd.Context())
	return set.Relay.ServeStdio(leave, abort, set.Gate(client.Gate{Client: c}), wait, cmd.InOrStdin(), cmd.OutOrStdout())
}
