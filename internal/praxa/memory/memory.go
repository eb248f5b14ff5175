// Package memory keeps what agents may recall: entries by compartment, purpose and class.
//
// An entry belongs to the principal who wrote it, unless an admin wrote it for the whole tenant.
package memory

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/gateway"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/words"
	"writ.example/writ/toolset/aura"
)

// The limits on what is written.
const (
	MaxContentBytes = 64 << 10
	MaxDimensions   = 4096
	// MaxBatch is the most entries in one request.
	MaxBatch = 1000
)

// A Memory is safe for concurrent use.
type Memory struct{ Store *store.Store }

// An Entry is something to remember.
type Entry struct {
	Compartment string `json:"compartment"`
	Class       string `json:"class"`
	// Purpose, if set, is the only one for which the entry is returned.
	Purpose   string    `json:"purpose,omitzero"`
	Content   string    `json:"content"`
	Embedding Embedding `json:"embedding,omitempty"`
}

// Validate checks the entry's bounds.
func (e *Entry) Validate() error {
	var check action.Checker
	check.Length("compartment", e.Compartment, 1, 128)
	check.That("class", slices.Contains(aura.MemoryClasses(), e.Class), "must be one of "+strings.Join(aura.MemoryClasses(), ", "))
	check.Length("purpose", e.Purpose, 0, 256)
	check.That("purpose", e.Purpose == "" || foldPurpose(e.Purpose) != "", "is blank; leave it out to allow any purpose")
	check.That("content", strings.TrimSpace(e.Content) != "", "is required")
	check.That("content", len(e.Content) <= MaxContentBytes, fmt.Sprintf("is over the limit of %d KiB", MaxContentBytes>>10))
	check.That("content", !strings.Contains(e.Content+e.Compartment+e.Purpose, "\x00"), "an entry must not hold the character NUL")
	checkEmbedding(&check, "embedding", e.Embedding)
	return check.Err()
}

// foldPurpose makes purposes equal that differ only in case, spacing and Unicode form.
func foldPurpose(purpose string) string {
	return strings.ToLower(strings.Join(strings.Fields(words.Searchable(purpose)), " "))
}

// An Addition is a request to remember entries.
type Addition struct {
	Entries Entries `json:"entries"`
	// Shared makes them the whole tenant's, which takes an admin.
	Shared bool `json:"shared,omitzero"`
}

// Added is the answer to an [Addition].
type Added struct {
	// EntryIDs are in the order of the entries. New counts those that were not there before.
	EntryIDs []string `json:"entryIds"`
	New      int      `json:"added"`
}

// ownerOf returns whose entries a caller writes. An admin cannot query, so has none of its own.
func ownerOf(caller identity.Caller, shared bool) (string, error) {
	if shared || caller.Has(identity.ScopeMCPAdmin) {
		return "", gateway.Permit(caller, identity.ScopeMCPAdmin)
	}
	return caller.Principal, gateway.Permit(caller, identity.ScopeMissionsWrite)
}

// Add stores all the entries or none. An entry's id comes from its content, so adding it again changes only its embedding.
func (m Memory) Add(caller identity.Caller, addition Addition) (added Added, err error) {
	owner, err := ownerOf(caller, addition.Shared)
	if err != nil {
		return added, err
	}
	if len(addition.Entries) == 0 || len(addition.Entries) > MaxBatch {
		return added, invalid.Errorf("entries", "must hold 1 to %d entries", MaxBatch)
	}
	for n := range addition.Entries {
		if err := addition.Entries[n].Validate(); err != nil {
			return added, invalid.Under(err, "entries", strconv.Itoa(n))
		}
	}
	err = m.Store.Update(func(tx *store.Tx) (err error) {
		added, err = put(tx, caller, owner, addition.Entries, contentID)
		return err
	})
	return added, err
}

// RememberMission stores a valid entry that sums up a mission of the caller's, as part of another update.
// Retention removes it with the mission.
func RememberMission(tx *store.Tx, caller identity.Caller, runID string, entry Entry) error {
	_, err := put(tx, caller, caller.Principal, []Entry{entry}, func(Shelf, string) string { return summaryID(runID) })
	return err
}

func contentID(shelf Shelf, content string) string {
	return "mem_" + action.Sum(shelf.Tenant, shelf.Compartment, shelf.Owner, shelf.Purpose, shelf.Class, content)[:32]
}

func put(tx *store.Tx, author identity.Caller, owner string, entries []Entry, idOf func(Shelf, string) string) (added Added, err error) {
	seen := map[string]bool{}
	for _, e := range entries {
		shelf := Shelf{Tenant: author.Tenant, Compartment: e.Compartment, Owner: owner, Purpose: foldPurpose(e.Purpose), Class: e.Class}
		id := idOf(shelf, e.Content)
		if added.EntryIDs = append(added.EntryIDs, id); seen[id] {
			continue
		}
		seen[id] = true
		stored := row{ID: id, Author: author.Principal, Content: e.Content, CreatedAt: tx.Now(), Vector: pack(e.Embedding)}
		if searchable := words.Searchable(e.Content); searchable != e.Content {
			stored.Searchable = searchable
		}
		isNew, err := addRow(tx, shelf, stored)
		if err != nil {
			return added, err
		}
		if isNew {
			added.New++
		}
	}
	return added, record(tx, evidence.MemoryAdded, author, owner, added.New, added.EntryIDs...)
}

// A Forgetting names entries, or a compartment.
type Forgetting struct {
	EntryIDs    IDs    `json:"entryIds,omitempty"`
	Compartment string `json:"compartment,omitzero"`
	Shared      bool   `json:"shared,omitzero"`
}

// Forgotten is the answer to a [Forgetting].
type Forgotten struct {
	Count int `json:"forgotten"`
}

// Forget removes entries that the caller could have written. Any other is as if it did not exist.
func (m Memory) Forget(caller identity.Caller, f Forgetting) (total Forgotten, err error) {
	var check action.Checker
	check.That("entryIds", (len(f.EntryIDs) == 0) != (f.Compartment == ""), "give either entryIds or a compartment")
	check.That("entryIds", len(f.EntryIDs) <= MaxBatch, "may hold at most "+strconv.Itoa(MaxBatch)+" ids")
	owner, err := ownerOf(caller, f.Shared)
	if err = cmp.Or(err, check.Err()); err != nil {
		return total, err
	}
	// commit reports whether it has removed anything. named is what the log's entry is about.
	commit := func(named []string, remove func(*store.Tx) (int, error)) bool {
		before := total.Count
		err = m.Store.Update(func(tx *store.Tx) error {
			removed, err := remove(tx)
			if err != nil || removed == 0 {
				return err
			}
			total.Count += removed
			return record(tx, evidence.MemoryForgotten, caller, owner, removed, named...)
		})
		return total.Count > before
	}
	for ids := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(f.EntryIDs))), forgetStep) {
		if commit(ids, func(tx *store.Tx) (int, error) { return forgetEach(tx, caller.Tenant, owner, ids) }); err != nil {
			return total, err
		}
	}
	for more := f.Compartment != ""; more && err == nil; {
		more = commit([]string{f.Compartment}, func(tx *store.Tx) (int, error) {
			return forgetCompartment(tx, caller.Tenant, owner, f.Compartment, forgetStep)
		})
	}
	return total, err
}

// forgetStep is the most entries that one commit removes. Taking their words out of the index is slow, and holds up every write.
const forgetStep = 50

func forgetEach(tx *store.Tx, tenant, owner string, ids []string) (removed int, err error) {
	for _, id := range ids {
		found, err := forgetEntry(tx, tenant, owner, id)
		if err != nil {
			return 0, err
		}
		if found {
			removed++
		}
	}
	return removed, nil
}

// record logs a change by its size and a digest of the ids, and never its content.
func record(tx *store.Tx, event evidence.Event, actor identity.Caller, owner string, count int, ids ...string) error {
	_, err := tx.Log(evidence.Entry{Event: event, Tenant: actor.Tenant, Actor: actor.Principal, Detail: struct {
		Count  int    `json:"count"`
		Shared bool   `json:"shared"`
		Digest string `json:"digest"`
	}{count, owner == "", action.Sum(ids...)}})
	return err
}
