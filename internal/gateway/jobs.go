package gateway

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// maxJobs bounds the writes and lookups under way. Further actions wait in the database.
const maxJobs = 1024

// jobs knows which actions this process is working on. A running action
// that is due and has no job has no sender, which is how one is known lost.
type jobs struct {
	slots *semaphore.Weighted
	mu    sync.Mutex
	byRun map[string]int
	// passedOver holds the actions that were due while they had a job.
	passedOver map[string]bool
	// wake is called when such a job ends.
	wake func()
}

type job struct {
	among *jobs
	runID string
	// sharers counts those who must end it, beside the one who started it.
	sharers atomic.Int32
}

func newJobs(wake func()) *jobs {
	return &jobs{slots: semaphore.NewWeighted(maxJobs), byRun: map[string]int{}, passedOver: map[string]bool{}, wake: wake}
}

// tryStart returns nil if there is no room, or the gateway is stopping.
func (js *jobs) tryStart(runID string) *job {
	if !js.slots.TryAcquire(1) {
		return nil
	}
	js.mu.Lock()
	defer js.mu.Unlock()
	js.byRun[runID]++
	return &job{among: js, runID: runID}
}

// startAlone waits for room. It returns nil if the action has a job already, or ctx ends.
func (js *jobs) startAlone(ctx context.Context, runID string) *job {
	if js.slots.Acquire(ctx, 1) != nil {
		return nil
	}
	js.mu.Lock()
	defer js.mu.Unlock()
	if js.byRun[runID] > 0 {
		js.passedOver[runID] = true
		js.slots.Release(1)
		return nil
	}
	js.byRun[runID] = 1
	return &job{among: js, runID: runID}
}

func (js *jobs) count() int {
	js.mu.Lock()
	defer js.mu.Unlock()
	return len(js.byRun)
}

// drain waits for every job to end, and lets no other start.
func (js *jobs) drain(ctx context.Context) error { return js.slots.Acquire(ctx, maxJobs) }

// share returns the job for one more to end.
func (j *job) share() *job {
	j.sharers.Add(1)
	return j
}

// end may be called on nil.
func (j *job) end() {
	if j == nil || j.sharers.Add(-1) >= 0 {
		return
	}
	j.among.mu.Lock()
	defer j.among.mu.Unlock()
	j.among.slots.Release(1)
	if j.among.byRun[j.runID]--; j.among.byRun[j.runID] > 0 {
		return
	}
	delete(j.among.byRun, j.runID)
	if j.among.passedOver[j.runID] {
		delete(j.among.passedOver, j.runID)
		j.among.wake()
	}
}
