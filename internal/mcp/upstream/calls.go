package upstream

import (
	"bytes"
	"crypto/rand"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/protocol"
)

// A call is a request under way.
type call struct {
	Request
	// sent is the request as the server gets it.
	sent *jsonrpc.Message
	// token is the host's progress token, and sentToken the server's.
	token, sentToken jsontext.Value
	response         chan *jsonrpc.Message
}

// calls matches a server's messages to requests. The server sees the host's own
// id and progress token, unless it could take one for another call's: then it
// gets a stand-in, and the host gets its own back.
type calls struct {
	mu            sync.Mutex
	byID, byToken map[string]*call
	// abandoned holds the ids that may still get a late response, which must not settle another call.
	abandoned map[string]bool
}

// maxAbandoned bounds that memory. Past it, every id gets a stand-in.
const maxAbandoned = 4096

var (
	idPrefix = `"writ-` + rand.Text()[:10] + "-"
	lastID   atomic.Int64
)

// NewID returns an id that no host uses.
func NewID() jsontext.Value {
	return jsontext.Value(idPrefix + strconv.FormatInt(lastID.Add(1), 10) + `"`)
}

// survives reports whether every JSON library writes an id back just as it read it.
func survives(id jsontext.Value) bool {
	if n, err := strconv.ParseInt(string(id), 10, 53); err == nil {
		return strconv.FormatInt(n, 10) == string(id)
	}
	return id.Kind() == '"' && !bytes.ContainsFunc(id, func(r rune) bool { return r > '~' || strings.ContainsRune(`\/<>&'+`, r) })
}

func (cs *calls) open(r Request) *call {
	c := &call{Request: r, sent: r.Message, token: r.Meta.Get("progressToken"), response: make(chan *jsonrpc.Message, 1)}
	id := r.ID
	c.sentToken = c.token

	cs.mu.Lock()
	if cs.byID == nil {
		cs.byID, cs.byToken, cs.abandoned = map[string]*call{}, map[string]*call{}, map[string]bool{}
	}
	if !survives(id) || cs.byID[string(id)] != nil || cs.abandoned[string(id)] || len(cs.abandoned) >= maxAbandoned {
		id = NewID()
	}
	cs.byID[string(id)] = c
	if c.token != nil {
		if !survives(c.token) || cs.byToken[string(c.token)] != nil {
			c.sentToken = NewID()
		}
		cs.byToken[string(c.sentToken)] = c
	}
	cs.mu.Unlock()

	if !bytes.Equal(id, r.ID) {
		c.sent = c.sent.With("id", id)
	}
	if !bytes.Equal(c.sentToken, c.token) {
		c.sent = c.sent.WithMeta("progressToken", c.sentToken)
	}
	return c
}

func (cs *calls) close(c *call, abandoned bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	delete(cs.byID, string(c.sent.ID))
	delete(cs.byToken, string(c.sentToken))
	if abandoned && len(cs.abandoned) < maxAbandoned {
		cs.abandoned[string(c.sent.ID)] = true
	}
}

// answer gives a response to its call. A nil response says that it could not be read.
func (cs *calls) answer(id jsontext.Value, response *jsonrpc.Message) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c := cs.byID[string(id)]; c != nil && len(c.response) == 0 {
		c.response <- response
	}
}

// identify returns the call that a server's notification names, and the notification in the host's terms.
func (cs *calls) identify(m *jsonrpc.Message) (*jsonrpc.Message, *call) {
	subscription := m.Meta.Get(protocol.MetaSubscription)
	cs.mu.Lock()
	progressing, listening := cs.byToken[string(m.Params.Get("progressToken"))], cs.byID[string(subscription)]
	cs.mu.Unlock()
	switch {
	case progressing != nil && !bytes.Equal(progressing.token, progressing.sentToken):
		return m.WithParam("progressToken", progressing.token), progressing
	case progressing != nil:
		return m, progressing
	case listening != nil && !bytes.Equal(listening.ID, subscription):
		return m.WithMeta(protocol.MetaSubscription, listening.ID), listening
	default:
		return m, listening
	}
}
