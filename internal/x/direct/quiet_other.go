//go:build !unix

package direct

import "net"

// Here only a goroutine that keeps reading would notice a close, so every request is left to net/http.
const canSeeClose = false

func isQuiet(net.Conn) bool { return false }
