package direct

import (
	"slices"
	"sync"
	"time"
)

// A pool holds idle connections, up to size for each origin.
type pool struct {
	size int

	mu sync.Mutex
	// byOrigin has the one that was used last at the end.
	byOrigin map[origin][]*conn
}

// take returns an open connection that has been idle for less than oldest, or nil.
func (p *pool) take(to origin, oldest time.Duration) *conn {
	for {
		c := p.takeNewest(to, oldest)
		if c == nil || isQuiet(c.socket) {
			return c
		}
		c.close()
	}
}

func (p *pool) takeNewest(to origin, oldest time.Duration) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.byOrigin[to]
	if len(idle) == 0 {
		return nil
	}
	// The wall clock counts, since the other one stops while a laptop sleeps.
	c := idle[len(idle)-1]
	if age := time.Since(c.idleSince); age < 0 || age >= oldest {
		return nil
	}
	c.expiry.Stop()
	p.byOrigin[to] = slices.Delete(idle, len(idle)-1, len(idle))
	return c
}

func (p *pool) put(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byOrigin == nil {
		p.byOrigin = map[origin][]*conn{}
	}
	idle := p.byOrigin[c.origin]
	if idle = append(idle, c); len(idle) > p.size {
		idle[0].close()
		idle = slices.Delete(idle, 0, 1)
	}
	p.byOrigin[c.origin], c.idleSince = idle, time.Now().Round(0)
	if c.expiry == nil {
		c.expiry = time.AfterFunc(longestIdle, func() { p.expire(c) })
	} else {
		c.expiry.Reset(longestIdle)
	}
}

// expire closes a connection, unless it has just been taken.
func (p *pool) expire(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.byOrigin[c.origin]
	if at := slices.Index(idle, c); at >= 0 {
		c.close()
		idle = slices.Delete(idle, at, at+1)
	}
	if p.byOrigin[c.origin] = idle; len(idle) == 0 {
		delete(p.byOrigin, c.origin)
	}
}
