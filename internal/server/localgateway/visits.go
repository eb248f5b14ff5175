package localgateway

import (
	"net/http"
	"sync"
	"time"

	"writ.example/writ/internal/server/datadir"
)

// CountVisitors makes the callers of a handler count as clients of the gateway on dir,
// while they are being served and for linger afterwards. A browser cannot hold the lock itself.
func CountVisitors(dir datadir.Dir, linger time.Duration, next http.Handler) http.Handler {
	var mu sync.Mutex
	present, visits := lock(dir, clientsLock), 0
	// If the lock fails, the gateway may leave early, and the next client starts it again.
	count := func(change int) {
		mu.Lock()
		defer mu.Unlock()
		if visits += change; visits > 0 {
			_ = present.RLock()
		} else {
			_ = present.Unlock()
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		count(+1)
		defer time.AfterFunc(linger, func() { count(-1) })
		next.ServeHTTP(w, r)
	})
}
