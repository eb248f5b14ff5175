// Package simulation_test runs random histories of hosts, servers, people and faults against the
// real gateway, relay and store, on a clock that it steps. A model that shares no code with
// them knows what each caller meant and what each target holds, and checks the promises.
//
//	go test ./internal/simulation -histories 100000 -timeout 0
//	go test ./internal/simulation -for 1m -seed 7
//
// A history is fixed by its seed, but goroutines that wake together may run in either order.
package simulation_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	histories = flag.Int("histories", 300, "how many histories to run")
	duration  = flag.Duration("for", 0, "run histories for this long, in place of a number")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history")
)

func TestHistoriesKeepThePromises(t *testing.T) {
	s := newStage(t)
	if testing.Short() {
		*histories = min(*histories, 60)
	}
	began, ran := time.Now(), 0
	for ; *duration == 0 && ran < *histories || time.Since(began) < *duration; ran++ {
		seed := *firstSeed + uint64(ran)
		history := generate(seed)
		if broken, trace := s.play(t, history); broken != "" {
			history, broken, trace = s.shrink(t, history, broken, trace)
			t.Fatalf("seed %d: %s\nafter %d steps:\n%s", seed, broken, len(history), strings.Join(trace, "\n"))
		}
	}
	t.Logf("%d histories in %s; they came to: %v", ran, time.Since(began).Round(time.Second), s.seen)
	// A simulation that no longer reaches a case would pass whatever the code did there.
	for _, outcome := range []string{"own result", "marked result", "ALREADY_DONE", "OUTCOME_UNKNOWN", "AWAITING_APPROVAL", "STILL_RUNNING", "ACTION_REJECTED", "undo", "confirmed double"} {
		if ran >= 300 && s.seen[outcome] == 0 {
			t.Errorf("no history came to %s", outcome)
		}
	}
}

// shrink takes out steps for as long as the same promise is broken without them.
func (s *stage) shrink(t *testing.T, history []step, broken string, trace []string) ([]step, string, []string) {
	promise, _, _ := strings.Cut(broken, ":")
	for shorter := true; shorter; {
		shorter = false
		for n := range slices.Backward(history) {
			without := slices.Delete(slices.Clone(history), n, n+1)
			if still, itsTrace := s.play(t, without); strings.HasPrefix(still, promise) {
				history, broken, trace, shorter = without, still, itsTrace, true
			}
		}
	}
	return history, broken, trace
}

// A step is one thing that happens, and the pause after it. Its numbers pick among whatever there is by then, so any step can be left out.
type step struct {
	do         func(*world, step)
	a, b, c, d int
	pause      time.Duration
}

func pick[T any](n int, among []T) T { return among[n%len(among)] }

var deeds = []struct {
	weight int
	do     func(*world, step)
}{
	{22, (*world).mean}, {3, (*world).meanInParallel}, {12, (*world).retry}, {4, (*world).cancel}, {6, (*world).restart},
	{9, (*world).approve}, {2, (*world).withdraw}, {3, (*world).resolve}, {8, (*world).undo}, {1, (*world).approveAsAgent},
	{9, (*world).upsetServer}, {3, (*world).upsetCommit}, {3, (*world).upsetNetwork}, {3, (*world).comeBackLater},
}

var pauses = []time.Duration{
	2 * time.Millisecond, 2 * time.Millisecond, 20 * time.Millisecond, 20 * time.Millisecond, 300 * time.Millisecond,
	300 * time.Millisecond, 2 * time.Second, 6 * time.Second, 12 * time.Second,
}

// generate keeps each history to a few kinds of call, and leaves some deeds out, so that what is left meets often.
func generate(seed uint64) (history []step) {
	random := rand.New(rand.NewPCG(seed, 0))
	var urn []func(*world, step)
	for n, deed := range deeds {
		if n == 0 || random.IntN(4) > 0 {
			urn = append(urn, slices.Repeat([]func(*world, step){deed.do}, deed.weight)...)
		}
	}
	first, kinds, hosts := random.IntN(len(writes)), 1+random.IntN(3), 1+random.IntN(3)
	firstHost := random.IntN(3)
	for range 6 + random.IntN(20) {
		history = append(history, step{
			do: pick(random.Int(), urn), a: firstHost + random.IntN(hosts), b: first + random.IntN(kinds),
			c: random.IntN(1 << 20), d: random.IntN(1 << 20), pause: pick(random.Int(), pauses),
		})
	}
	return history
}
