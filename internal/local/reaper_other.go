//go:build !linux

package local

import "writ.example/writ/internal/mcp/spawn"

func reaped(c spawn.Command) (spawn.Command, error) { return c, nil }
