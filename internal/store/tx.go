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
	liveKeys     map[string]bool
	// running holds the actions that this process has begun to send, since each is edited again soon.
	running map[string]*action.Action
}

func newMemo() *memo {
	return &memo{liveKeys: map[string]bool{}, killSwitches: map[string][]action.KillSwitch{}, running: map[string]*action.Action{}}
}

// A batch is one SQL transaction.
type batch struct {
	*memo
	store *Store
	sql   *statements
	tree  receipt.Tree
	// actions holds those that have been prefetched or saved, by runId. nil says that there is none.
	actions map[string]*action.Action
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

func (tx *Tx) stageSQL(query string, args ...any) {
	tx.checkText(args...)
	tx.stage(func() { tx.sql.exec(query, args...) })
}

func (tx *Tx) checkText(args ...any) {
	if !allText(args) {
		tx.fault = invalid.Errorf("", "a name or text holds a NUL character or invalid UTF-8, which cannot be stored")
	}
}

// fail dooms the batch, unless err is nil.
func (b *batch) fail(err error) { b.sql.pending.err = cmp.Or(b.sql.pending.err, err) }
