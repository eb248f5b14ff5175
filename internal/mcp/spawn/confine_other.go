//go:build !linux

package spawn

import "errors"

// CanConfine returns why this system cannot confine a [Job], or nil.
func CanConfine() error { return errors.New("commands can be confined only on Linux") }

func confined(c Command, _ []string) (Command, error) { return c, CanConfine() }
