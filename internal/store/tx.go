package store

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/receipt"
)

// A memo is what the writer knows of the database. It stays true until another process writes.
type memo struct {
	lastSeq      int64
	killSwitches map[string][]action.KillSwitch
	notes        map[any]any
	// running holds the actions that this process has begun to send, since each is edited again soon.
	running map[string]*action.Action
	// lockers is nil until it has been read.
	lockers *[]*action.Action
	touches map[string]Touch
}

func newMemo() *memo {
	return &memo{touches: map[string]Touch{}, notes: map[any]any{}, killSwitches: map[string][]action.KillSwitch{}, running: map[string]*action.Action{}}
}

// A batch is one SQL transaction.
type batch struct {
	*memo
	store *Store
	sql   *SQL
	tree  receipt.Tree
	// actions holds those that have been prefetched or saved, by runId. nil says that there is none.
	actions map[string]*action.Action
	// calls holds the runIds of the tool calls that have been saved, by fingerprint.
	calls   map[string][]string
	tallies map[tallyKey]action.Tally

	// The rest is for once the batch is on disk. announced holds the keys of watchers, and changed those of other processes' too.
	saved              []*action.Action
	announced, changed []string
	afterwards         []func()
}

// A Tx is one update's view of the database. Its reads see every earlier
// update. Its writes are held back until its function returns nil, which lets
// one update fail without a savepoint and without harm to the others.
type Tx struct {
	*batch
	now     action.Time
	writes  []func()
	entries int64
	// fault is a write that the database would refuse, and with it the whole batch.
	fault error
}

// Now is the time of this update.
func (tx *Tx) Now() action.Time { return tx.now }

func (tx *Tx) run(change func(*Tx) error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic in an update: %v\n%s", p, debug.Stack())
		}
	}()
	if err := change(tx); err != nil {
		return err
	}
	return tx.fault
}

// stage holds a write back. If it has to read and cannot, the whole batch fails.
func (tx *Tx) stage(write func()) { tx.writes = append(tx.writes, write) }

// AfterCommit has the writer call a function once the update is on disk. It must be quick.
func (tx *Tx) AfterCommit(call func()) {
	tx.stage(func() { tx.afterwards = append(tx.afterwards, call) })
}

// SQL reads under the write lock.
func (tx *Tx) SQL() *SQL { return tx.sql }

// Memo holds what a package has read under the write lock. It is emptied once another process has written.
func (tx *Tx) Memo() map[any]any { return tx.notes }

// Then holds back writes that depend on reads, which must see the update's earlier writes. An error fails the whole batch.
func (tx *Tx) Then(write func(exec func(query string, args ...any)) error) {
	tx.stage(func() { tx.fail(write(tx.sql.exec)) })
}

// Exec holds a statement back until the update's function has returned nil.
func (tx *Tx) Exec(query string, args ...any) {
	tx.CheckText(args...)
	tx.stage(func() { tx.sql.exec(query, args...) })
}

// CheckText fails the update, and no other, if a text is one that a database cannot hold.
func (tx *Tx) CheckText(args ...any) {
	if !allText(args) {
		tx.fault = invalid.Errorf("", "a name or text holds a NUL character or invalid UTF-8, which cannot be stored")
	}
}

// fail dooms the batch, unless err is nil.
func (b *batch) fail(err error) { b.sql.pending.err = cmp.Or(b.sql.pending.err, err) }
