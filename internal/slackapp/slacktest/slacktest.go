// Package slacktest is a double of Slack: the methods of its Web API that Writ calls, and Socket Mode.
// It is written from Slack's published reference, shares no code with the client, and fails a test that departs from that.
package slacktest

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/writtest/expect"
)

// What the one app of the one workspace is known by.
const (
	Team     = "T0WORKSPACE"
	Channel  = "C0APPROVALS"
	BotToken = "xoxb-of-the-double"
	AppToken = "xapp-of-the-double"
)

type object = map[string]any

// A Slack is safe for concurrent use.
type Slack struct {
	// URL is that of its Web API.
	URL string
	t   testing.TB

	mu       sync.Mutex
	messages []*Message
	// whispers and dialogs are by user.
	whispers, dialogs map[string][]*Message
	triggers          map[string]trigger
	tickets           map[string]bool
	sockets           []*socket
	acks              map[string]chan struct{}
	sent              int
	fault             func(method string) Fault
}

type trigger struct {
	user    string
	expires time.Time
}

// A Message is one in a channel, one that only its reader sees, or a dialog.
type Message struct {
	Channel, TS, Thread string
	// Text is all that a reader sees of it.
	Text string
	// Markup is the part of it in which Slack looks for mentions and links, and Links are those that it has as elements.
	Markup string
	Links  []string
	// Buttons are by their labels.
	Buttons map[string]object

	blocks []any
	view   object
	// inputs holds the action_id of each block_id.
	inputs map[string]string
}

// A Fault is how a call goes wrong. The zero value is none.
type Fault struct {
	// Status is answered in place of 200, and Error as Slack's own.
	Status int
	Error  string
	// Applied says that the call has had its effect all the same.
	Applied bool
}

// New starts a double, which ends with the test.
func New(t testing.TB) *Slack {
	s := &Slack{
		t: t, whispers: map[string][]*Message{}, dialogs: map[string][]*Message{},
		triggers: map[string]trigger{}, tickets: map[string]bool{}, acks: map[string]chan struct{}{},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/{method}", s.call)
	mux.HandleFunc("GET /link", s.link)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL + "/api"
	return s
}

// Settings returns an entry of notify in writ.yaml.
func (s *Slack) Settings(more ...string) string {
	return fmt.Sprintf("{kind: slack_app, url: %q, channel: %s, bot_token: %s, app_token: %s, %s}", s.URL, Channel, BotToken, AppToken, strings.Join(more, ", "))
}

// SetFault has each call asked about, or with nil, none.
func (s *Slack) SetFault(fault func(method string) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

func (s *Slack) call(w http.ResponseWriter, r *http.Request) {
	args := object{}
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		_ = json.UnmarshalRead(r.Body, &args) // a method without arguments may have no body
	} else if r.ParseForm() == nil {
		for name := range r.PostForm {
			args[name] = r.PostForm.Get(name)
		}
	}
	method := r.PathValue("method")
	token, inHeader := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !inHeader && method != "apps.connections.open" && r.PostForm != nil {
		token = r.PostForm.Get("token")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var fault Fault
	if s.fault != nil {
		fault = s.fault(method)
	}
	answer, refusal := object{}, fault.Error
	if fault == (Fault{}) || fault.Applied {
		answer, refusal = s.answer(method, token, args, r.Host)
	}
	if fault.Status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	if fault.Status != 0 {
		w.WriteHeader(fault.Status)
		return
	}
	if refusal != "" {
		answer = object{"error": refusal}
	}
	answer["ok"] = refusal == ""
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	_ = json.MarshalWrite(w, answer) // the caller may have gone
}

// methods holds the arguments that the reference gives each, less those that would change who a message seems to be from, or whom it calls.
var methods = map[string][]string{
	"apps.connections.open": {},
	"chat.postMessage":      {"channel", "text", "blocks", "thread_ts", "reply_broadcast", "unfurl_links", "unfurl_media"},
	"chat.update":           {"channel", "ts", "text", "blocks"},
	"chat.postEphemeral":    {"channel", "user", "text", "blocks"},
	"views.open":            {"trigger_id", "view"},
}

func (s *Slack) answer(method, token string, args object, host string) (_ object, refusal string) {
	known, exists := methods[method]
	switch {
	case !exists:
		return nil, s.violation("unknown_method", method)
	case token != BotToken && token != AppToken:
		return nil, "invalid_auth"
	case (token == AppToken) != (method == "apps.connections.open"):
		return nil, s.violation("not_allowed_token_type", method)
	}
	for name := range args {
		if name != "token" && !slices.Contains(known, name) {
			return nil, s.violation("invalid_arguments", method+" takes no "+name)
		}
	}
	switch method {
	case "apps.connections.open":
		ticket := rand.Text()
		s.tickets[ticket] = true
		return object{"url": "ws://" + host + "/link?ticket=" + ticket}, ""
	case "views.open":
		return s.openView(text(args, "trigger_id"), args["view"])
	}
	m := &Message{Channel: text(args, "channel"), TS: fmt.Sprintf("1700000000.%06d", len(s.messages)+1), Thread: text(args, "thread_ts"), Markup: text(args, "text")}
	if m.Channel != Channel {
		return nil, "channel_not_found"
	}
	var blocks []any
	if json.Unmarshal([]byte(text(args, "blocks")), &blocks) != nil {
		return nil, s.violation("invalid_blocks_format", text(args, "blocks"))
	}
	if err := m.read(blocks, mostInMessage); err != nil {
		return nil, s.violation("invalid_blocks", err.Error())
	}
	if len(m.Text) > longestMessage {
		return nil, s.violation("msg_blocks_too_long", m.Text)
	}
	switch method {
	case "chat.postEphemeral":
		s.whispers[text(args, "user")] = append(s.whispers[text(args, "user")], m)
		return object{"message_ts": m.TS}, ""
	case "chat.update":
		n := slices.IndexFunc(s.messages, func(old *Message) bool { return old != nil && old.TS == text(args, "ts") })
		if n < 0 {
			return nil, "message_not_found"
		}
		m.TS, m.Thread, s.messages[n] = s.messages[n].TS, s.messages[n].Thread, m
	default:
		s.messages = append(s.messages, m)
	}
	return object{"channel": m.Channel, "ts": m.TS}, ""
}

func (s *Slack) openView(triggerID string, given any) (_ object, refusal string) {
	t, known := s.triggers[triggerID]
	delete(s.triggers, triggerID)
	switch {
	case !known:
		return nil, s.violation("invalid_trigger_id", triggerID)
	case time.Now().After(t.expires):
		return nil, "expired_trigger_id"
	}
	view, _ := given.(object)
	if encoded, inForm := given.(string); inForm {
		_ = json.Unmarshal([]byte(encoded), &view) // what is no object is refused below
	}
	m := &Message{view: view}
	if err := m.readView(); err != nil {
		return nil, s.violation("invalid_arguments", err.Error())
	}
	view["id"] = "V" + rand.Text()[:10]
	s.dialogs[t.user] = append(s.dialogs[t.user], m)
	return object{"view": view}, ""
}

// violation fails the test, and returns the error that Slack would answer.
func (s *Slack) violation(code, why string) string {
	s.t.Errorf("Slack would answer %s: %.2000s", code, why)
	return code
}

func text(o object, name string) string {
	value, _ := o[name].(string)
	return value
}

// Messages returns those in the channel, oldest first, as they are now.
func (s *Slack) Messages() []*Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.messages), func(m *Message) bool { return m == nil })
}

// Delete removes a message, as a workspace's admin can.
func (s *Slack) Delete(m *Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.messages[slices.IndexFunc(s.messages, func(other *Message) bool { return other != nil && other.TS == m.TS })] = nil
}

// Await returns the newest message in the channel that holds every part, once there is one.
func (s *Slack) Await(parts ...string) (found *Message) {
	s.t.Helper()
	expect.Eventually(s.t, fmt.Sprintf("a message says %q", parts), func() bool {
		for _, m := range s.Messages() {
			if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(m.Text+strings.Join(m.Links, " "), part) }) {
				found = m
			}
		}
		return found != nil
	})
	return found
}

func (s *Slack) takeNext(what string, from map[string][]*Message, user string) (next *Message) {
	s.t.Helper()
	expect.Eventually(s.t, user+" is shown "+what, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(from[user]) > 0 {
			next, from[user] = from[user][0], from[user][1:]
		}
		return next != nil
	})
	return next
}
