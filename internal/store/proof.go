package store

import (
	"context"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"writ.example/writ/internal/evidence/signing"
	"writ.example/writ/receipt"
)

// Inclusion returns the proof for an entry, from the stored hashes. It signs a checkpoint if none covers the entry yet.
func (s *Store) Inclusion(ctx context.Context, index int64, key *signing.Key) (*receipt.Inclusion, error) {
	size, signed, err := readCheckpoint(ctx, s.reads)
	if err == nil && size <= index {
		if err = s.Seal(key); err == nil {
			size, signed, err = readCheckpoint(ctx, s.reads)
		}
	}
	if err != nil {
		return nil, err
	}
	proof := &receipt.Inclusion{Index: index, Checkpoint: signed}
	entry, err := Blob(ctx, s.reads, `SELECT entry FROM log WHERE idx = $1`, index)
	if err != nil {
		return nil, err
	}
	if entry == nil || size <= index {
		return nil, fmt.Errorf("%w: entry %d is missing", ErrTampered, index)
	}
	proof.Entry = entryText(entry)
	proof.Hashes, err = tlog.ProveRecord(size, index, tlog.HashReaderFunc(func(places []int64) ([]tlog.Hash, error) {
		hashes := make([]tlog.Hash, len(places))
		for n, place := range places {
			level, number := tlog.SplitStoredHashIndex(place)
			var err error
			if hashes[n], err = storedHash(ctx, s.reads, level, (number+1)<<level-1); err != nil {
				return nil, err
			}
		}
		return hashes, nil
	}))
	return proof, err
}

// storedHash returns the root of the subtree of 2^level entries that ends with the given one, which stores it.
func storedHash(ctx context.Context, on *SQL, level int, last int64) (hash tlog.Hash, _ error) {
	var hashes []byte
	if _, err := on.One(ctx, `SELECT hashes FROM log WHERE idx = $1`, []any{last}, &hashes); err != nil {
		return hash, err
	}
	if len(hashes) < (level+1)*tlog.HashSize {
		return hash, fmt.Errorf("%w: entry %d is missing", ErrTampered, last)
	}
	copy(hash[:], hashes[level*tlog.HashSize:])
	return hash, nil
}
