package pins

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"sync"

	"writ.example/writ/internal/action"
)

// maxReviewed bounds the verdicts that are kept. Past it, they are dropped.
const maxReviewed = 100_000

// reviews holds the verdicts on the listings that have been seen, since most come again unchanged.
type reviews struct {
	mu        sync.Mutex
	byListing map[listingKey]review
	verdicts  int
}

type listingKey struct {
	tenant, serverID, audience string
	old                        bool
	tools                      [sha256.Size]byte
}

type review struct {
	verdicts []action.Verdict
	names    []string
}

func keyOf(tenant string, listing action.Listing) listingKey {
	key, hash := listingKey{tenant: tenant, serverID: listing.Server.ID, audience: listing.Audience(), old: listing.Old}, sha256.New()
	for _, definition := range listing.Tools {
		hash.Write(binary.AppendUvarint(nil, uint64(len(definition))))
		hash.Write(definition)
	}
	hash.Sum(key.tools[:0])
	return key
}

// Review gives the verdict on each tool of a listing, and its name, in order. ReadOnly is the server's claim. The names must not be changed.
func (p *Pins) Review(ctx context.Context, tenant string, listing action.Listing) (_ []action.Verdict, names []string, err error) {
	// The cache is taken before the store is read, so that a review which a change overtakes goes into one that has been replaced.
	cache, key := p.reviews.Load(), keyOf(tenant, listing)
	cache.mu.Lock()
	r, known := cache.byListing[key]
	cache.mu.Unlock()
	if !known {
		if r.verdicts, r.names, err = p.review(ctx, tenant, listing); err != nil {
			return nil, nil, err
		}
		cache.keep(key, r)
	}
	return slices.Clone(r.verdicts), r.names, nil
}

func (c *reviews) keep(key listingKey, r review) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.verdicts += len(r.verdicts) + 1; c.verdicts > maxReviewed {
		c.byListing, c.verdicts = map[listingKey]review{}, len(r.verdicts)
	}
	c.byListing[key] = r
}
