package receipt_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"writ.example/writ/internal/identity"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
)

// pageLines returns the page that follows an index, as the lines of a feed.
func pageLines(t *testing.T, admin *Caller, after int64, limit int) (page receipt.Page, text string) {
	admin.Do("GET", fmt.Sprintf("/v1/log?after=%d&limit=%d", after, limit), nil).Want(200).Decode(&page)
	lines, err := page.Lines()
	Check(t, err)
	return page, string(bytes.Join(lines, []byte("\n"))) + "\n"
}

func TestAFeedMayRepeatItselfButLackNothing(t *testing.T) {
	t.Parallel()
	g := New(t, "")
	admin := g.NewCaller("acme", "root", identity.Admin)
	for n := range 6 {
		g.NewCaller("other", fmt.Sprint("theirs", n), identity.Agent)
		g.NewCaller("acme", fmt.Sprint("ours", n), identity.Agent)
	}
	one, first := pageLines(t, admin, receipt.BeforeFirst, 3)
	two, second := pageLines(t, admin, one.Next, 2)
	_, third := pageLines(t, admin, two.Next, 100)
	_, longerSecond := pageLines(t, admin, one.Next, 100)
	_, localPage := pageLines(t, g.Admin, two.Next, 100)
	lines := strings.SplitAfter(first, "\n")

	for name, text := range map[string]string{
		"in order":                   first + second + third,
		"with a page twice":          first + second + second + third + first,
		"with a page sent in part":   lines[0] + first + second + third,
		"with a page that has grown": first + second + longerSecond,
	} {
		feed, err := receipt.VerifyFeed(strings.NewReader(text), g.Keys())
		Check(t, err)
		Equal(t, "the feed "+name, fmt.Sprint(feed.TenantID, feed.After, feed.Next, feed.Entries), "acme-1 17 7")
	}
	for want, text := range map[string]string{
		"entries from 10 to 13 are missing": first + third,
		"one is missing, added or altered":  lines[0] + lines[2] + lines[3],
		"entry 7 has been altered":          strings.Replace(first, "ours0", "yours", 1),
		"no proof follows entry 5":          lines[0] + lines[1],
		"not all of one tenant":             first + second + localPage,
		"holds no page":                     "[]",
		"unreadable":                        strings.Replace(first, `"entry":`, `"Entry":{},"entry":`, 1),
		"no entry, proof or page":           first + "{}",
	} {
		_, err := receipt.VerifyFeed(strings.NewReader(text), g.Keys())
		Fails(t, err, want)
	}

	// Whoever keeps a page knows the hash that would stand for one of its entries.
	hidden := one
	hidden.Entries = one.Entries[:2]
	hidden.Proof.Hashes = slices.Insert(slices.Clone(one.Proof.Hashes), 4, one.Entries[2].Hash)
	_, err := hidden.Verify(g.Keys())
	Fails(t, err, "one is missing")
	for _, hashes := range [][]int{{1, 0}, {0}, {0, 1, 1}} {
		wrong := one
		wrong.Proof.Hashes = nil
		for _, n := range hashes {
			wrong.Proof.Hashes = append(wrong.Proof.Hashes, one.Proof.Hashes[n])
		}
		wrong.Proof.Hashes = append(wrong.Proof.Hashes, one.Proof.Hashes[2:]...)
		_, err = wrong.Verify(g.Keys())
		Fails(t, err, "do not match the signed checkpoint")
	}
}

func TestAFeedIsOfOneHistory(t *testing.T) {
	t.Parallel()
	g, another := New(t, ""), New(t, "")
	keys := receipt.Keys{g.Signer.ID(): g.Keys()[g.Signer.ID()], another.Signer.ID(): another.Keys()[another.Signer.ID()]}
	checkpointOf := func(page receipt.Page) receipt.Checkpoint {
		proven, err := page.Verify(keys)
		Check(t, err)
		return proven.Checkpoint
	}
	early, first := pageLines(t, g.Admin, receipt.BeforeFirst, 100)
	foreign, _ := pageLines(t, another.Admin, receipt.BeforeFirst, 100)
	g.NewCaller("local", "later", identity.Agent)
	another.NewCaller("local", "later", identity.Agent)
	late, second := pageLines(t, g.Admin, early.Next, 100)
	_, forked := pageLines(t, another.Admin, early.Next, 100)

	_, err := receipt.VerifyFeed(strings.NewReader(second), keys, checkpointOf(early))
	Check(t, err)
	_, err = receipt.VerifyFeed(strings.NewReader(first+forked), keys)
	Fails(t, err, "rewritten or restored")
	_, err = receipt.VerifyFeed(strings.NewReader(second), keys, checkpointOf(foreign))
	Fails(t, err, "has been rewritten")
	_, err = receipt.VerifyFeed(strings.NewReader(first), keys, checkpointOf(late))
	Fails(t, err, "has been cut")
	_, err = receipt.VerifyFeed(strings.NewReader(first), another.Keys())
	Fails(t, err, "not in the key set")
}
