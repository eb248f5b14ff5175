package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// A benchCase is one kind of work, done in a closed loop by several callers.
type benchCase struct {
	name    string
	callers int
	open    opener
}

// An opener returns some work, and what to do after its last run.
type opener = func() (work func() error, done func(), err error)

func simply(work func() error) opener {
	return func() (func() error, func(), error) { return work, func() {}, nil }
}

// printCases measures the cases that are selected, and prints a table of them.
func printCases(cases []benchCase) error {
	fmt.Println("| Work | Callers | Per s | Median ms | 99% ms |\n|---|--:|--:|--:|--:|")
	for _, c := range cases {
		if !selected(c.name, c.callers) {
			continue
		}
		m, err := typical(c.callers, c.open)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		fmt.Printf("| %s | %d | %.0f | %.2f | %.2f |\n", c.name, c.callers, m.rate, milliseconds(m.median), milliseconds(m.tail))
	}
	return nil
}

type measurement struct {
	rate         float64
	median, tail time.Duration
}

// measure returns the runs of each kind of work, after a short one to warm up.
// The kinds take turns, so that a machine whose speed drifts treats them alike.
func measure(callers int, kinds ...opener) ([][]measurement, error) {
	works, all := make([]func() error, len(kinds)), make([][]measurement, len(kinds))
	for n, open := range kinds {
		work, done, err := open()
		if err != nil {
			return nil, err
		}
		defer done()
		if _, err := once(callers, work, *runTime/4); err != nil {
			return nil, err
		}
		works[n] = work
	}
	for range *runs {
		for n, work := range works {
			m, err := once(callers, work, *runTime)
			if err != nil {
				return nil, err
			}
			all[n] = append(all[n], m)
		}
	}
	return all, nil
}

// typical returns the run with the median rate.
func typical(callers int, work opener) (measurement, error) {
	all, err := measure(callers, work)
	if err != nil {
		return measurement{}, err
	}
	return middle(all[0], func(m measurement) float64 { return m.rate }), nil
}

// middle returns the item with the median value.
func middle[T any](items []T, value func(T) float64) T {
	return slices.SortedFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(value(a), value(b)) })[len(items)/2]
}

func once(count int, work func() error, length time.Duration) (measurement, error) {
	times := make([][]time.Duration, count)
	var callers errgroup.Group
	start := time.Now()
	for n := range times {
		callers.Go(func() error {
			for len(times[n]) == 0 || time.Since(start) < length {
				time.Sleep(*pause)
				began := time.Now()
				if err := work(); err != nil {
					return err
				}
				times[n] = append(times[n], time.Since(began))
			}
			return nil
		})
	}
	if err := callers.Wait(); err != nil {
		return measurement{}, err
	}
	elapsed := time.Since(start)
	all := slices.Concat(times...)
	slices.Sort(all)
	return measurement{rate: float64(len(all)) / elapsed.Seconds(), median: all[len(all)/2], tail: all[len(all)*99/100]}, nil
}
