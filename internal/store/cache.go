package store

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/singleflight"
)

// cache caches what every request reads and few change: keys, kill switches and settings.
// Triggers count each change of those in the table generation, so one small read tells whether the cache still holds.
type cache struct {
	view    atomic.Pointer[view]
	flight  singleflight.Group
	flights atomic.Int64
	// busy says that the last flight was shared.
	busy atomic.Bool
	// reload is called for each new generation, before any request sees it.
	reload atomic.Pointer[func(context.Context) error]
	// loaded is the generation for which that has worked. The flight owns it.
	loaded int64
}

type view struct {
	generation         int64
	lent, killSwitches sync.Map
}

func (s *cache) forget() { s.view.Store(nil) }

// OnChange has reload called whenever keys, switches, pins, servers or settings have changed, in any process.
// It is called before the request that notices goes on, and must read none of those through the cache.
func (s *Store) OnChange(reload func(context.Context) error) { s.cache.reload.Store(&reload) }

// Refresh returns once this process has caught up with every such change that was committed before the call.
func (s *Store) Refresh(ctx context.Context) error {
	_, err := s.refresh(ctx)
	return err
}

// Cache returns a map that is replaced whenever keys or profiles have changed, in any process.
func (s *Store) Cache(ctx context.Context) (*sync.Map, error) {
	current, err := s.refresh(ctx)
	if err != nil {
		return nil, err
	}
	return &current.lent, nil
}

func (s *Store) refresh(ctx context.Context) (*view, error) {
	type result struct {
		flight int64
		view   *view
	}
	// Callers share a read, but only one that began after they came.
	for arrived := s.cache.flights.Load(); ; {
		found, err, shared := s.cache.flight.Do("", func() (any, error) {
			if s.cache.busy.Load() {
				runtime.Gosched() // so that requests which are about to ask can share this read
			}
			flight := s.cache.flights.Add(1)
			current, err := s.currentView(context.WithoutCancel(ctx))
			return result{flight, current}, err
		})
		s.cache.busy.Store(shared)
		if r := found.(result); err != nil || r.flight > arrived {
			return r.view, err
		}
	}
}

func (s *Store) currentView(ctx context.Context) (*view, error) {
	var generation int64
	if _, err := s.reads.One(ctx, `SELECT n FROM generation`, nil, &generation); err != nil {
		return nil, err
	}
	if reload := s.cache.reload.Load(); reload != nil && generation != s.cache.loaded {
		if err := (*reload)(ctx); err != nil {
			return nil, err
		}
		s.cache.loaded = generation
	}
	current := s.cache.view.Load()
	if current == nil || current.generation != generation {
		current = &view{generation: generation}
		s.cache.view.Store(current)
	}
	return current, nil
}

// Setting returns a value that all nodes share, or nil.
func (s *Store) Setting(ctx context.Context, name string) ([]byte, error) {
	return Blob(ctx, s.reads, selectSetting, name)
}

// Setting is [Store.Setting] under the write lock.
func (tx *Tx) Setting(name string) ([]byte, error) {
	return Blob(context.Background(), tx.sql, selectSetting, name)
}

const selectSetting = `SELECT value FROM settings WHERE name = $1`

// SetSetting stores a value, or removes a nil one.
func (tx *Tx) SetSetting(name string, value []byte) {
	tx.Exec(`DELETE FROM settings WHERE name = $1`, name)
	if value != nil {
		tx.Exec(`INSERT INTO settings (name, value) VALUES ($1, $2)`, name, value)
	}
}
