package store

import (
	"maps"
	"slices"
	"sync"

	"writ.example/writ/internal/action"
)

// A Watcher follows the committed changes of one action.
type Watcher struct {
	// C holds the newest version not yet received. It may lack arguments, and is shared: do not change it.
	// nil says only that something has changed, perhaps on another node: look again.
	C     chan *action.Action
	runID string
	among *watchers
}

type watchers struct {
	mu    sync.Mutex
	byRun map[string][]*Watcher
}

// Watch follows an action from now on. The action need not exist yet.
// Given a target's runner in place of a runId, it follows the actions that have an errand for it.
func (s *Store) Watch(runID string) *Watcher {
	w := &Watcher{C: make(chan *action.Action, 1), runID: runID, among: &s.watchers}
	s.watchers.mu.Lock()
	defer s.watchers.mu.Unlock()
	if s.watchers.byRun == nil {
		s.watchers.byRun = map[string][]*Watcher{}
	}
	s.watchers.byRun[runID] = append(s.watchers.byRun[runID], w)
	return w
}

// Close stops following.
func (w *Watcher) Close() {
	w.among.mu.Lock()
	defer w.among.mu.Unlock()
	if rest := slices.DeleteFunc(w.among.byRun[w.runID], func(other *Watcher) bool { return other == w }); len(rest) > 0 {
		w.among.byRun[w.runID] = rest
	} else {
		delete(w.among.byRun, w.runID)
	}
}

// InboxKey is the key under which a tenant's actions are followed if they need a person, or once did.
func InboxKey(tenant string) string { return "inbox:" + tenant }

// Announce wakes the watchers of a key, on every node, after the commit. They receive nil.
func (tx *Tx) Announce(key string) {
	tx.stage(func() { tx.announced, tx.changed = append(tx.announced, key), append(tx.changed, key) })
}

// Wake has the watchers of a key, in this process, look again.
func (s *Store) Wake(key string) { s.watchers.send(nil, key) }

// listKeys returns the keys, beside its runId, under which an action is followed.
func listKeys(a *action.Action) (keys []string) {
	if a.HasErrand() {
		keys = append(keys, a.Target.Runner)
	}
	if a.Asked {
		keys = append(keys, InboxKey(a.Tenant))
	}
	return keys
}

// publish tells this process of a batch that is on disk.
func (b *batch) publish() {
	for _, call := range b.afterwards {
		call()
	}
	ws := &b.store.watchers
	for _, a := range b.saved {
		ws.send(a, a.RunID)
		ws.send(a, listKeys(a)...)
	}
	ws.send(nil, b.announced...)
}

func (ws *watchers) send(a *action.Action, keys ...string) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, key := range keys {
		for _, w := range ws.byRun[key] {
			next := a
			select {
			case unread := <-w.C:
				if unread == nil {
					next = nil // what it stands for may be newer than a
				}
			default:
			}
			w.C <- next // cannot block: only this sends, and it has just made room
		}
	}
}

// wakeAll is for when changes may have been missed.
func (ws *watchers) wakeAll() {
	ws.mu.Lock()
	keys := slices.Collect(maps.Keys(ws.byRun))
	ws.mu.Unlock()
	ws.send(nil, keys...)
}
