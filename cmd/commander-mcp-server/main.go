// Command commander-mcp-server serves the eight action tools, or the local runtime, over stdio, as a drop-in for Praetor's server.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"writ.example/writ/internal/cli/commander"
	"writ.example/writ/internal/x/heap"
)

func main() {
	// Tuning starts a collection, which should not fall in the handshake.
	time.AfterFunc(100*time.Millisecond, heap.Tune)
	if err := commander.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}
