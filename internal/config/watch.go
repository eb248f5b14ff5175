package config

import (
	"context"
	"errors"
	"io/fs"
	"time"
)

// Reading the file notices every way of replacing it: editors' renames, and Kubernetes' swapped links.
const watchInterval = 250 * time.Millisecond

// Watch follows the file at path until ctx ends; inForce is the Digest of its
// current content. It calls apply with each new configuration until that
// succeeds, and broken once with the reason that a content cannot be used.
func Watch(ctx context.Context, path, inForce string, kinds Kinds, apply func(*Config) error, broken func(error)) {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	handled, seen := inForce, inForce
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		text, err := read(path)
		current := digest(text)
		// Having no file is the same as having an empty one, until there has been one.
		if err != nil && (!errors.Is(err, fs.ErrNotExist) || handled != current) {
			current = err.Error()
		}
		// A file that is being saved may be empty or half written, and valid all the same.
		// It counts once two reads agree.
		stable := current == seen
		seen = current
		if !stable || current == handled {
			continue
		}
		var c *Config
		if err == nil {
			c, err = Parse(path, text, kinds)
		}
		if err != nil {
			broken(err)
		} else if apply(c) != nil {
			continue
		}
		handled = current
	}
}
