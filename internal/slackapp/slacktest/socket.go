package slacktest

import (
	"crypto/rand"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/gorilla/websocket"

	"writ.example/writ/internal/writtest/expect"
)

// This file is Socket Mode, and the people whose clicks go over it.

const (
	mostSockets = 10
	pingEvery   = 5 * time.Second
	// triggerLife is three seconds at Slack. A test on a busy machine gets longer.
	triggerLife = expect.Patience
)

// A socket is written to only under the double's lock.
type socket struct{ *websocket.Conn }

func (s *Slack) link(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	ticket := r.URL.Query().Get("ticket")
	admitted := s.tickets[ticket] && len(s.sockets) < mostSockets
	delete(s.tickets, ticket)
	s.mu.Unlock()
	if !admitted {
		http.Error(w, "the ticket has been used, or the app has too many connections", http.StatusForbidden)
		return
	}
	conn, err := (&websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	own := &socket{conn}
	s.mu.Lock()
	s.sockets = append(s.sockets, own)
	err = conn.WriteJSON(object{"type": "hello", "num_connections": len(s.sockets), "connection_info": object{"app_id": "A0WRIT"}})
	s.mu.Unlock()
	go func() {
		for conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(pingEvery)) == nil {
			time.Sleep(pingEvery)
		}
	}()
	for err == nil {
		var ack struct {
			ID string `json:"envelope_id"`
		}
		err = conn.ReadJSON(&ack)
		s.mu.Lock()
		if waiting := s.acks[ack.ID]; waiting != nil {
			close(waiting)
			delete(s.acks, ack.ID)
		}
		if err != nil {
			s.sockets = slices.DeleteFunc(s.sockets, func(other *socket) bool { return other == own })
		}
		s.mu.Unlock()
	}
}

// AwaitSockets waits until the app has just that many connections.
func (s *Slack) AwaitSockets(n int) {
	s.t.Helper()
	expect.Eventually(s.t, "the app's connections are as many as expected", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.sockets) == n
	})
}

// Refresh ends every connection, as Slack does every few hours.
func (s *Slack) Refresh() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.sockets {
		_ = conn.WriteJSON(object{"type": "disconnect", "reason": "refresh_requested", "debug_info": object{"host": "double"}}) // it may have gone
	}
	s.sockets = nil
}

// deliver gives a payload to the app's connections in turn, and waits until that one has acknowledged it.
func (s *Slack) deliver(user User, payload object) {
	s.t.Helper()
	id, acknowledged := rand.Text(), make(chan struct{})
	maps.Copy(payload, object{
		"user": object{"id": user.ID, "username": "somebody", "team_id": user.Team}, "team": object{"id": Team, "domain": "double"},
		"api_app_id": "A0WRIT", "trigger_id": id, "is_enterprise_install": false, "enterprise": nil,
	})
	envelope := object{"type": "interactive", "envelope_id": id, "accepts_response_payload": payload["view"] != nil, "payload": payload}
	expect.Eventually(s.t, "the app is connected", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.acks[id], s.triggers[id] = acknowledged, trigger{user.ID, time.Now().Add(triggerLife)}
		s.sent++
		return len(s.sockets) > 0 && s.sockets[s.sent%len(s.sockets)].WriteJSON(envelope) == nil
	})
	select {
	case <-acknowledged:
	case <-time.After(expect.Patience):
		s.t.Fatal("the app has not acknowledged an envelope")
	}
}

// A User is a person in the channel.
type User struct {
	slack    *Slack
	Team, ID string
}

// User returns a member of the workspace.
func (s *Slack) User(id string) User { return User{s, Team, id} }

// Press presses a button of a message as it was read, which may be out of date by now.
func (u User) Press(m *Message, label string) {
	u.slack.t.Helper()
	if m.Buttons[label] == nil {
		u.slack.t.Fatalf("there is no button %q, but %q, under: %s", label, slices.Collect(maps.Keys(m.Buttons)), m.Text)
	}
	u.slack.deliver(u, object{
		"type": "block_actions", "actions": []any{m.Buttons[label]}, "channel": object{"id": m.Channel, "name": "approvals"}, "state": object{"values": object{}},
		"container": object{"type": "message", "message_ts": m.TS, "channel_id": m.Channel, "is_ephemeral": false},
		"message":   object{"type": "message", "ts": m.TS, "text": m.Markup, "blocks": m.blocks},
	})
}

// Submit submits a dialog, with the same text in each of its fields.
func (u User) Submit(dialog *Message, typed string) {
	u.slack.t.Helper()
	values, view := object{}, maps.Clone(dialog.view)
	for block, field := range dialog.inputs {
		values[block] = object{field: object{"type": "plain_text_input", "value": typed}}
	}
	view["state"] = object{"values": values}
	u.slack.deliver(u, object{"type": "view_submission", "view": view, "response_urls": []any{}})
}

// Dialog returns the next that is opened for the user.
func (u User) Dialog() *Message {
	u.slack.t.Helper()
	return u.slack.takeNext("a dialog", u.slack.dialogs, u.ID)
}

// Told returns the text of the next message that only the user sees.
func (u User) Told() string {
	u.slack.t.Helper()
	return u.slack.takeNext("a message of their own", u.slack.whispers, u.ID).Text
}
