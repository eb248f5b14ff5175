package relay

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/semaphore"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/protocol"
	"writ.example/writ/internal/mcp/upstream"
	"writ.example/writ/internal/x/await"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/receipt"
)

const (
	// A read trusts a list that is this old, unless the server has announced a change. So does a write to a URL, if an earlier write has been sent on that list.
	readListAge = time.Second
	listTimeout = 20 * time.Second
	// recheckInterval is how often the gateway is asked about tools that a host is missing.
	recheckInterval = 3 * time.Second
	maxProfiles     = 64
)

// A catalog is the server's tools as the session last saw them, for each kind of host.
type catalog struct {
	mu        sync.Mutex
	byProfile map[string]*shelf
	// expired is when the server last announced a change.
	expired    atomic.Pointer[time.Time]
	rechecking atomic.Bool
}

type shelf struct {
	fetching *semaphore.Weighted
	latest   atomic.Pointer[listing]
	// writtenOn is the listing that the last write to a URL was checked against.
	writtenOn atomic.Pointer[listing]
}

// A listing is every page of tools/list at one time. It does not change.
type listing struct {
	*contents
	began time.Time
	// recalled says that it may have come from memory, and not from the server. No call rests on such a one.
	recalled   bool
	lastCursor *string
	product    string
	tools      map[string]tool
	withheld   int
	// edition is the [Directory]'s, when it gave the verdicts.
	edition string
	// unchecked is why the gateway has not given the tools' verdicts.
	unchecked error
}

type tool struct {
	action.Verdict
	definition jsontext.Value
}

func (t tool) isOffered() bool { return !t.Withheld && !t.RuledOut }

func (c *catalog) expire() { c.expired.Store(new(time.Now())) }

func (c *catalog) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byProfile = nil
}

func (c *catalog) shelf(h *host) *shelf {
	key := h.Revision + string(h.capabilities)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byProfile[key] == nil {
		if c.byProfile == nil || len(c.byProfile) == maxProfiles {
			c.byProfile = map[string]*shelf{}
		}
		c.byProfile[key] = &shelf{fetching: semaphore.NewWeighted(1)}
	}
	return c.byProfile[key]
}

// holds reports whether a listing began at since or later, and the server has announced no change after that.
func (c *catalog) holds(l *listing, since time.Time) bool {
	if expired := c.expired.Load(); expired != nil {
		since = laterOf(since, *expired)
	}
	return l != nil && !l.began.Before(since) && l.unchecked == nil
}

// list returns a listing that began at since or later. first is its first page, if the caller has just been given that.
func (s *session) list(ctx context.Context, gate Gate, h *host, since time.Time, first rawjson.Object) (*listing, error) {
	on, mayRecall := s.tools.shelf(h), s.conn.MayRecall(ctx)
	usable := func(l *listing) bool { return first == nil && s.tools.holds(l, since) && (mayRecall || !l.recalled) }
	if l := on.latest.Load(); usable(l) {
		return l, nil
	}
	if err := on.fetching.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer on.fetching.Release(1)
	previous := on.latest.Load()
	if usable(previous) {
		return previous, nil
	}

	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	l := &listing{began: time.Now(), recalled: mayRecall}
	pages, err := s.conn.List(ctx, h.Voice, "tools/list", "tools", first)
	if err != nil {
		return nil, err
	}
	l.contents, l.lastCursor, l.product = s.contentsOf(pages.Items), pages.LastCursor, pages.Product
	unchanged := previous != nil && previous.has(l.items)
	// A host that lists gets today's word of policy.
	if first == nil && unchanged && previous.isComplete() {
		l.tools, l.edition = previous.tools, previous.edition
	} else {
		s.review(ctx, gate, h, l)
	}
	on.latest.Store(l)
	// A child that has just started does not know that its host was shown an older list.
	if first == nil && previous != nil && previous.recalled && !unchanged {
		s.toHost(listChanged)
	}
	return l, nil
}

func (l *listing) isComplete() bool { return l.unchecked == nil && l.withheld == 0 }

// review has the gateway compare a listing with its pins.
func (s *session) review(ctx context.Context, gate Gate, h *host, l *listing) {
	valid, hasBeenReviewed := l.valid, l.tools != nil && l.unchecked == nil
	if d, ok := gate.(Directory); ok {
		l.edition = d.Edition()
	}
	shown := action.Listing{Server: s.target.Server, Profile: h.profile(), Account: s.endpoint.WithLogin(s.target).Account, Old: hasBeenReviewed}
	for _, t := range valid {
		shown.Tools = append(shown.Tools, t.Definition)
	}
	verdicts, err := gate.Pin(ctx, shown)
	if err == nil && len(verdicts) != len(valid) {
		err = errors.New("the gateway's answer does not fit the list")
	}
	l.tools, l.withheld, l.unchecked = make(map[string]tool, len(valid)), 0, err
	for n, t := range valid {
		entry := tool{definition: t.Definition}
		if err == nil {
			entry.Verdict = verdicts[n]
		}
		if l.tools[t.Name] = entry; entry.Withheld {
			l.withheld++
		}
	}
}

// filter returns the definitions that a host may see.
func (l *listing) filter(definitions []jsontext.Value) (kept []jsontext.Value) {
	for _, definition := range definitions {
		name, known := l.names[string(definition)]
		if !known {
			fields, _ := rawjson.ParseObject(definition) // what is no tool has no name
			name = fields.Text("name")
		}
		t, listed := l.tools[name]
		switch {
		case listed && l.unchecked != nil:
			kept = append(kept, placeholder(name))
		case listed && t.isOffered() && (bytes.Equal(definition, t.definition) || hasDigest(definition, t.Digest)):
			kept = append(kept, definition)
		}
	}
	return kept
}

func hasDigest(definition jsontext.Value, want string) bool {
	digest, err := receipt.Digest(definition)
	return err == nil && digest == want
}

// placeholder keeps a tool's name in front of the model, so that a call can tell it what
// is wrong, without showing it a description that nobody has compared with the pin.
func placeholder(name string) jsontext.Value {
	return rawjson.Object{
		{Name: "name", Value: rawjson.Quote(name)},
		{Name: "description", Value: rawjson.Quote("Not available: Writ, which governs this tool, cannot use its gateway. A call says why.")},
		{Name: "inputSchema", Value: jsontext.Value(`{"type":"object"}`)},
	}.JSON()
}

var listChanged = jsonrpc.NewRequest(nil, "notifications/tools/list_changed", nil)

// recheck tells the host when it can have the tools that it is missing. A stateless host lists again by itself.
func (s *session) recheck(gate Gate, h *host, seen *listing) {
	if protocol.IsStateless(h.Revision) || s.host.Load() == nil || !s.tools.rechecking.CompareAndSwap(false, true) {
		return
	}
	go func() {
		for await.Sleep(s.attended, recheckInterval) {
			l, err := s.list(upstream.Browsing(s.attended), gate, h, time.Now(), nil)
			if err == nil && l.unchecked == nil && (seen.unchecked != nil || l.withheld != seen.withheld) {
				s.tools.rechecking.Store(false)
				s.toHost(listChanged)
				return
			}
		}
	}()
}
