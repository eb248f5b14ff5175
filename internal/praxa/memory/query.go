package memory

import (
	"cmp"
	"context"
	"math"
	"slices"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/words"
)

const (
	defaultLimit = 10
	// maxWords bounds the cost of a long queryText. Its first words count.
	maxWords = 32
	// bytesPerToken stands in for a tokenizer, since the gateway does not know the model.
	bytesPerToken = 4
)

// A Query is the body of /v8/memory/query, within the bounds of its schema.
type Query struct {
	Compartment      string    `json:"compartment"`
	Purpose          string    `json:"purpose"`
	Classes          []string  `json:"classes"`
	Text             string    `json:"queryText"`
	Embedding        []float64 `json:"queryEmbedding"`
	Limit            int       `json:"limit"`
	MaxContextBytes  int       `json:"maxContextBytes"`
	MaxContextTokens int       `json:"maxContextTokens"`
}

// A Result is the best entries, best first.
type Result struct {
	Entries           []Recalled `json:"entries"`
	TotalContextBytes int        `json:"totalContextBytes"`
	// Truncated says that more entries match than the limits let in.
	Truncated bool `json:"truncated"`
}

// Recalled is an entry that matches a query.
type Recalled struct {
	ID        string      `json:"entryId"`
	Class     string      `json:"class"`
	Content   string      `json:"content"`
	Score     float64     `json:"score"`
	CreatedAt action.Time `json:"createdAt"`
	Author    string      `json:"author"`
}

// Query searches the caller's own entries and its tenant's shared ones.
func (m Memory) Query(ctx context.Context, caller identity.Caller, q Query) (*Result, error) {
	var check action.Checker
	if checkEmbedding(&check, "queryEmbedding", q.Embedding); check.Err() != nil {
		return nil, check.Err()
	}
	shelves, err := readableShelves(ctx, m.Store, caller.Tenant, q.Compartment, caller.Principal, foldPurpose(q.Purpose))
	if err != nil {
		return nil, err
	}
	shelves = slices.DeleteFunc(shelves, func(s Shelf) bool { return !slices.Contains(q.Classes, s.Class) })

	limit := cmp.Or(q.Limit, defaultLimit)
	var hits []Hit
	if q.Embedding != nil {
		hits, err = m.nearest(ctx, shelves, unit(q.Embedding), limit+1)
	} else if terms := words.Telling(q.Text); len(terms) > 0 {
		hits, err = searchWords(ctx, m.Store, shelves, terms[:min(len(terms), maxWords)], limit+1)
	}
	if err != nil {
		return nil, err
	}

	room := min(cmp.Or(q.MaxContextBytes, math.MaxInt), cmp.Or(q.MaxContextTokens*bytesPerToken, math.MaxInt))
	result := &Result{Truncated: len(hits) > limit}
	for _, hit := range best(hits, limit) {
		entry, found, err := readRow(ctx, m.Store, hit.Seq)
		switch {
		case err != nil:
			return nil, err
		case !found:
		case result.TotalContextBytes+len(entry.Content) > room:
			result.Truncated = true // an entry is never cut, since half of it may mean the opposite
		default:
			shelf := shelves[slices.IndexFunc(shelves, func(s Shelf) bool { return s.Holds(hit.Seq) })]
			result.Entries = append(result.Entries, Recalled{entry.ID, shelf.Class, entry.Content, hit.Score, entry.CreatedAt, entry.Author})
			result.TotalContextBytes += len(entry.Content)
		}
	}
	return result, nil
}

// nearest compares every embedding on the shelves, so it misses none.
func (m Memory) nearest(ctx context.Context, shelves []Shelf, query []float32, limit int) (hits []Hit, err error) {
	others := 0
	for _, shelf := range shelves {
		err := eachVector(ctx, m.Store, shelf, func(seq int64, vector []byte) {
			score, ok := cosine(query, vector)
			if !ok {
				others++
			} else if len(hits) < limit || score >= hits[limit-1].Score {
				hits = best(append(hits, Hit{Seq: seq, Score: score}), limit)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	if hits == nil && others > 0 {
		return nil, invalid.Errorf("queryEmbedding", "has %d numbers, and no entry's embedding has that many; use the model that made them", len(query))
	}
	return hits, nil
}

// best sorts hits and keeps the first. Of equal ones, the newer wins.
func best(hits []Hit, limit int) []Hit {
	slices.SortFunc(hits, func(a, b Hit) int { return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(b.Seq, a.Seq)) })
	return hits[:min(len(hits), limit)]
}
